// src/fastnn/_learn/loops.py documents each function. Its NumPy version does the same arithmetic in
// the same order, so any change here must be made there too.
#pragma once

#include <cstdint>

namespace fastnn::learn {

// A C-contiguous matrix.
template <class T>
struct Matrix {
  T* values;
  int64_t rows, columns;

  T* operator[](int64_t row) const { return values + row * columns; }
};
using Doubles = Matrix<const double>;
using Floats = Matrix<const float>;
using Integers = Matrix<const int64_t>;

// In the order of `KERNELS` in loops.py.
enum Kernel { kUniform, kDistance, kTriangular, kTriweight, kShepard };

// Outputs that hold sums must start at zero.
void product(Doubles left, Doubles right, double* out);
void interpolate(Doubles rows, Doubles knots, Doubles heights, Doubles slopes, double* out);

void weighted_distances(Floats rows, Floats queries, Integers neighbours, const float* weights,
                        float* out);
void summed_differences(Floats rows, Floats queries, Integers neighbours, Floats factors,
                        float* sums);

// `weights` is room for k values, and `totals` holds a zero for each class.
void means(Doubles distances, Doubles targets, int64_t k, int kernel, double* weights, double* out);
void tally(Doubles distances, Integers codes, const int64_t* asked, const double* class_weights,
           int64_t k, int kernel, double* weights, double* totals, int64_t* winners, double* shares,
           double* squares);

}  // namespace fastnn::learn
