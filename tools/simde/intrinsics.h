// AVX-512 and VNNI intrinsics for a CPU with AVX2: SIMDe's, and the few that its 0.7.4 lacks.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#ifndef _mm512_cvtps_pd
inline __m512d _mm512_cvtps_pd_by_lane(__m256 a) {
  return __m512d{a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]};
}
#define _mm512_cvtps_pd _mm512_cvtps_pd_by_lane
#endif

#ifndef _mm512_cvtepi32_pd
#define _mm512_cvtepi32_pd(a) __builtin_convertvector(__v8si(a), __m512d)
#endif

#ifndef _mm512_reduce_add_pd
inline double _mm512_reduce_add_pd_by_lane(__m512d a) {
  return ((a[0] + a[4]) + (a[2] + a[6])) + ((a[1] + a[5]) + (a[3] + a[7]));
}
#define _mm512_reduce_add_pd _mm512_reduce_add_pd_by_lane
#endif

// The two encodings of VNNI compute the same.
#undef _mm256_dpbusd_avx_epi32
#undef _mm256_dpwssd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32

// SIMDe 0.7.4 declares this alias with the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
