// For `tools/emulate.sh macos`: runs dispatch.cpp's macOS branch on x86-64 Linux, against a CPUID
// and a sysctl that are simulated. XCR0 is the host's. Without AVX-512 there, it lacks that state
// just as it does on a Mac before a thread's first AVX-512 instruction.
#include <cpuid.h>
#include <stdio.h>
#include <string.h>

#include "fastnn.h"

namespace {

struct Mac {
  int offers_avx512;
  const char* darwin;
  bool should_use_it;
};
constexpr Mac kMacs[] = {{1, "21.3.0", true},
                         {1, "24.0.0", true},
                         {1, "21.2.0", false},
                         {1, "20.6.0", false},
                         {0, "24.0.0", false}};
Mac mac;

int sysctlbyname(const char* name, void* value, size_t* size, void*, size_t) {
  if (!strcmp(name, "hw.optional.avx512f")) return memcpy(value, &mac.offers_avx512, *size), 0;
  if (!strcmp(name, "kern.osrelease"))
    return strncpy(static_cast<char*>(value), mac.darwin, *size), 0;
  return -1;
}

}  // namespace

// A CPU with every feature.
#undef __cpuid_count
#define __cpuid_count(leaf, subleaf, a, b, c, d) (a = b = c = d = ~0u)
#define __APPLE__
#define FASTNN_X86
#include "isa/dispatch.cpp"

extern "C" const fnn_kernels fnn_avx512_vnni{}, fnn_avx512{}, fnn_avx2{}, fnn_portable{};

int main() {
  int wrong = 0;
  for (const Mac& next : kMacs) {
    mac = next;
    const unsigned features = detect_features();
    const bool uses_it = (features & kSkylake) == kSkylake;
    printf("Darwin %s, avx512f %d: %s\n", mac.darwin, mac.offers_avx512,
           uses_it ? "avx512" : "avx2");
    wrong += uses_it != mac.should_use_it || (features & kHaswell) != kHaswell;
  }
  return wrong;
}
