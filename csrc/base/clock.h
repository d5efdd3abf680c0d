#pragma once

#include <chrono>

// A monotonic clock.
inline double fnn_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}
