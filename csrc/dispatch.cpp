// Picks the kernel tables that this CPU can run. Compiled without instruction set flags.
#include "fastnn.h"

#ifdef FASTNN_X86
#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif
#endif

extern "C" const fnn_kernels fnn_avx512_vnni, fnn_avx512, fnn_avx2, fnn_neon, fnn_portable;

namespace {

#ifdef FASTNN_X86
struct Cpuid {
  unsigned eax, ebx, ecx, edx;
};

Cpuid cpuid(unsigned leaf) {
#ifdef _MSC_VER
  int words[4];
  __cpuidex(words, int(leaf), 0);
  return {unsigned(words[0]), unsigned(words[1]), unsigned(words[2]), unsigned(words[3])};
#else
  Cpuid words;
  __cpuid_count(leaf, 0, words.eax, words.ebx, words.ecx, words.edx);
  return words;
#endif
}

// The register files that the operating system saves across context switches.
unsigned xcr0() {
#ifdef _MSC_VER
  return unsigned(_xgetbv(0));
#else
  unsigned low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

bool has_all(unsigned word, unsigned bits) { return (word & bits) == bits; }

int add_x86(const fnn_kernels** tables) {
  constexpr unsigned kFma = 1u << 12, kOsXsave = 1u << 27, kAvx = 1u << 28;
  constexpr unsigned kBmi1 = 1u << 3, kAvx2 = 1u << 5, kBmi2 = 1u << 8, kVnni = 1u << 11;
  constexpr unsigned kAvx512FDqCdBwVl = 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;
  constexpr unsigned kYmmState = 0x06, kZmmState = 0xe6;
  if (cpuid(0).eax < 7 || !has_all(cpuid(1).ecx, kFma | kOsXsave | kAvx)) return 0;
  const Cpuid features = cpuid(7);
  if (!has_all(xcr0(), kYmmState) || !has_all(features.ebx, kAvx2 | kBmi1 | kBmi2)) return 0;
  int count = 0;
  if (has_all(xcr0(), kZmmState) && has_all(features.ebx, kAvx512FDqCdBwVl)) {
    if (has_all(features.ecx, kVnni)) tables[count++] = &fnn_avx512_vnni;
    tables[count++] = &fnn_avx512;
  }
  tables[count++] = &fnn_avx2;
  return count;
}
#endif

}  // namespace

const fnn_kernels* fnn_supported(int rank) {
  const fnn_kernels* tables[4];
  int count = 0;
#if defined(FASTNN_X86)
  count = add_x86(tables);
#elif defined(FASTNN_ARM64)
  tables[count++] = &fnn_neon;  // every AArch64 CPU has it
#endif
  tables[count++] = &fnn_portable;
  return rank < count ? tables[rank] : nullptr;
}
