// The operations that an instruction set's vector of doubles must have, shown on one lane.
#pragma once

#include "base/support.hpp"

namespace {

// One lane, for the ends of rows and for arithmetic that must stay in order.
struct OneDouble {
  using Vec = double;
  static constexpr int kLanes = 1;
  template <class T>
  static Vec load(const T* values) {
    return *values;
  }
  // Lane i of `first` and `second` gets rows[i][j] and rows[i][j + 1].
  static void load_two_columns(const double* const* rows, int64_t j, Vec& first, Vec& second) {
    first = rows[0][j], second = rows[0][j + 1];
  }
  static void store(double* values, Vec a) { *values = a; }
  static Vec all(double value) { return value; }
  static Vec add(Vec a, Vec b) { return a + b; }
  static Vec sub(Vec a, Vec b) { return a - b; }
  static Vec mul(Vec a, Vec b) { return a * b; }
  static Vec min(Vec a, Vec b) { return lesser(a, b); }
  static Vec max(Vec a, Vec b) { return greater(a, b); }
  // `a` where it is above 0; otherwise, NaN included, 0.
  static Vec positive_part(Vec a) { return a > 0 ? a : 0; }
  static Vec one_if_unequal(Vec a, Vec b) { return a != b; }
  static Vec abs(Vec a) { return fabs(a); }
  static Vec root(Vec a) { return sqrt(a); }
  static double sum(Vec a) { return a; }
  static unsigned at_most(Vec a, Vec b) { return a <= b; }
};

}  // namespace
