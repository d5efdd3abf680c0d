// The instruction sets, and which of them this CPU and operating system can run. This file is
// compiled without instruction set flags.
#include "../fastnn.h"

#ifdef FASTNN_X86
#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif
#ifdef FASTNN_AMX
#include <sys/syscall.h>
#include <unistd.h>
#endif
#ifdef __APPLE__
#include <stdio.h>
#include <sys/sysctl.h>
#endif
#elif defined(FASTNN_ARM64) && defined(_WIN32)
#include <windows.h>
#elif defined(FASTNN_ARM64) && defined(__linux__)
#include <sys/auxv.h>
#endif

extern "C" const fnn_kernels fnn_amx, fnn_avx512_vnni, fnn_avx512, fnn_avx_vnni, fnn_avx2,
    fnn_neon_dotprod, fnn_neon, fnn_portable;

namespace {

// clang-format off
enum Feature : unsigned {
  POPCNT = 1 << 0, FMA = 1 << 1, AVX = 1 << 2, AVX2 = 1 << 3, BMI1 = 1 << 4, BMI2 = 1 << 5,
  AVX_VNNI = 1 << 6, AVX512F = 1 << 7, AVX512CD = 1 << 8, AVX512DQ = 1 << 9, AVX512BW = 1 << 10,
  AVX512VL = 1 << 11, AVX512_VNNI = 1 << 12, AMX_TILE = 1 << 13, AMX_INT8 = 1 << 14,
  DOTPROD = 1 << 15,
};
// clang-format on

struct InstructionSet {
  const fnn_kernels* kernels;
  unsigned needs;  // all that its compiler flags in CMakeLists.txt allow
};

[[maybe_unused]] constexpr unsigned kHaswell = POPCNT | FMA | AVX | AVX2 | BMI1 | BMI2;
[[maybe_unused]] constexpr unsigned kSkylake =
    kHaswell | AVX512F | AVX512CD | AVX512DQ | AVX512BW | AVX512VL;

// Fastest first.
constexpr InstructionSet kInstructionSets[] = {
#if defined(FASTNN_X86)
#ifdef FASTNN_AMX
    {&fnn_amx, kSkylake | AVX512_VNNI | AMX_TILE | AMX_INT8},
#endif
    {&fnn_avx512_vnni, kSkylake | AVX512_VNNI},
    {&fnn_avx512, kSkylake},
#ifdef FASTNN_AVX_VNNI
    {&fnn_avx_vnni, kHaswell | AVX_VNNI},
#endif
    {&fnn_avx2, kHaswell},
#elif defined(FASTNN_ARM64)
    {&fnn_neon_dotprod, DOTPROD},
    {&fnn_neon, 0},
#endif
    {&fnn_portable, 0},
};

#ifdef FASTNN_AMX
// The arguments of Linux's arch_prctl that concern the matrix registers.
constexpr int64_t kGetSupportedState = 0x1021, kRequestState = 0x1023, kTileData = 18;
#endif

#if defined(FASTNN_X86)

enum Register { EAX, EBX, ECX, EDX };
enum Width { kScalar, k256Bits, k512Bits };

// Where CPUID reports each feature, and the registers that the operating system must save for it.
constexpr struct {
  Feature feature;
  unsigned leaf, subleaf;
  Register word;
  int bit;
  Width width;
} kCpuidBits[] = {
    {POPCNT, 1, 0, ECX, 23, kScalar},       {FMA, 1, 0, ECX, 12, k256Bits},
    {AVX, 1, 0, ECX, 28, k256Bits},         {AVX2, 7, 0, EBX, 5, k256Bits},
    {BMI1, 7, 0, EBX, 3, kScalar},          {BMI2, 7, 0, EBX, 8, kScalar},
    {AVX_VNNI, 7, 1, EAX, 4, k256Bits},     {AVX512F, 7, 0, EBX, 16, k512Bits},
    {AVX512CD, 7, 0, EBX, 28, k512Bits},    {AVX512DQ, 7, 0, EBX, 17, k512Bits},
    {AVX512BW, 7, 0, EBX, 30, k512Bits},    {AVX512VL, 7, 0, EBX, 31, k512Bits},
    {AVX512_VNNI, 7, 0, ECX, 11, k512Bits}, {AMX_TILE, 7, 0, EDX, 24, k512Bits},
    {AMX_INT8, 7, 0, EDX, 25, k512Bits},
};

unsigned cpuid(unsigned leaf, unsigned subleaf, Register word) {
#ifdef _MSC_VER
  int words[4];
  __cpuidex(words, int(leaf), int(subleaf));
#else
  unsigned words[4];
  __cpuid_count(leaf, subleaf, words[EAX], words[EBX], words[ECX], words[EDX]);
#endif
  return unsigned(words[word]);
}

unsigned xcr0() {
#if defined(_MSC_VER) && !defined(__clang__)
  return unsigned(_xgetbv(0));
#else
  unsigned low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

bool saves_512_bits() {
#ifdef __APPLE__
  // macOS turns this state on at a thread's first AVX-512 instruction, so XCR0 does not show it.
  // Before Darwin 21.3 (macOS 12.2), a signal could corrupt the mask registers.
  int offered = 0, major = 0, minor = 0;
  char release[64] = "";
  size_t size = sizeof offered, length = sizeof release - 1;
  return sysctlbyname("hw.optional.avx512f", &offered, &size, nullptr, 0) == 0 && offered &&
         sysctlbyname("kern.osrelease", release, &length, nullptr, 0) == 0 &&
         sscanf(release, "%d.%d", &major, &minor) == 2 && 100 * major + minor >= 2103;
#else
  constexpr unsigned kMaskAndZmmState = 0xe0;
  return (xcr0() & kMaskAndZmmState) == kMaskAndZmmState;
#endif
}

Width widest_saved_registers() {
  constexpr unsigned kOsXsave = 1u << 27, kXmmAndYmmState = 0x06;
  if (!(cpuid(1, 0, ECX) & kOsXsave) || (xcr0() & kXmmAndYmmState) != kXmmAndYmmState) {
    return kScalar;
  }
  return saves_512_bits() ? k512Bits : k256Bits;
}

unsigned detect_features() {
  const Width widest = widest_saved_registers();
  const unsigned last_leaf = cpuid(0, 0, EAX);
  unsigned features = 0;
  for (const auto& entry : kCpuidBits) {
    if (entry.width > widest || entry.leaf > last_leaf) continue;
    if (entry.subleaf && entry.subleaf > cpuid(entry.leaf, 0, EAX)) continue;
    if (cpuid(entry.leaf, entry.subleaf, entry.word) >> entry.bit & 1) features |= entry.feature;
  }
#ifdef FASTNN_AMX
  // Linux cannot save the matrix registers before version 5.16.
  uint64_t supported = 0;
  if (features & AMX_TILE) syscall(SYS_arch_prctl, kGetSupportedState, &supported);
  if (!(supported >> kTileData & 1)) features &= ~AMX_TILE;
#endif
  return features;
}

#elif defined(FASTNN_ARM64)

bool has_dot_product() {
#if defined(__APPLE__)
  return true;  // every Mac with an Arm CPU has it, and macOS 11 has no sysctl to ask
#elif defined(_WIN32)
  constexpr DWORD kArmV82DpInstructionsAvailable = 43;  // older SDKs lack the name
  return IsProcessorFeaturePresent(kArmV82DpInstructionsAvailable);
#elif defined(__linux__)
  constexpr unsigned kHwcapAsimdDp = 1u << 20;
  return getauxval(AT_HWCAP) & kHwcapAsimdDp;
#else
  return false;
#endif
}

unsigned detect_features() { return has_dot_product() ? unsigned(DOTPROD) : 0; }

#else

unsigned detect_features() { return 0; }

#endif

}  // namespace

const fnn_kernels* fnn_supported(int rank) {
  static const unsigned features = detect_features();  // CPUID is slow in a virtual machine
  for (const InstructionSet& set : kInstructionSets) {
    if ((set.needs & ~features) == 0 && rank-- == 0) return set.kernels;
  }
  return nullptr;
}

bool fnn_enable([[maybe_unused]] const fnn_kernels* kernels) {
#ifdef FASTNN_AMX
  if (kernels == &fnn_amx) {
    static const bool is_permitted = syscall(SYS_arch_prctl, kRequestState, kTileData) == 0;
    return is_permitted;
  }
#endif
  return true;
}
