// The floating-point mode of a thread. Keys and error bounds assume the default one: rounding to
// nearest, subnormal numbers kept, and no traps. Other libraries change it, as PyTorch's
// set_flush_denormal does, and a new thread inherits the mode of the thread that started it.
#pragma once

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>

// All arithmetic here is SSE or AVX, whose control register is far cheaper to set than <cfenv> is.
using fnn_float_mode = unsigned;
inline fnn_float_mode fnn_enter_default_float_mode() {
  constexpr unsigned kDefault = 0x1f80, kStatusFlags = 0x3f;
  const unsigned previous = _mm_getcsr();
  if ((previous & ~kStatusFlags) != kDefault) _mm_setcsr(kDefault);
  return previous;
}
inline void fnn_restore_float_mode(fnn_float_mode mode) { _mm_setcsr(mode); }

#else
#include <cfenv>

using fnn_float_mode = std::fenv_t;
inline fnn_float_mode fnn_enter_default_float_mode() {
  std::fenv_t previous;
  std::fegetenv(&previous);
  std::fesetenv(FE_DFL_ENV);
  return previous;
}
inline void fnn_restore_float_mode(fnn_float_mode mode) { std::fesetenv(&mode); }

#endif
