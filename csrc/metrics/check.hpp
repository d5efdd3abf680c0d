// Single passes over a matrix: for values that have no distances, and for the rows' norms.
#pragma once

#include "base/memory.hpp"
#include "metrics/measure.hpp"

namespace {

struct Findings {
  unsigned unusable = 0, tiny = 0;

  template <class D, class T>
  FNN_INLINE void inspect(const fnn_pass& pass, const T* values, int64_t count) {
    if (count < D::kLanes) return inspect_vectors<OneDouble>(pass, values, count);
    inspect_vectors<D>(pass, values, count);
    inspect_vectors<D>(pass, values + count - D::kLanes, D::kLanes);  // overlaps those before
  }

 private:
  // Leaves out the values that do not fill a vector.
  template <class D, class T>
  FNN_INLINE void inspect_vectors(const fnn_pass& pass, const T* values, int64_t count) {
    constexpr unsigned kEveryLane = (1u << D::kLanes) - 1;
    const auto largest = D::all(pass.largest), least = D::all(pass.tiny), zero = D::all(0);
    for (int64_t j = 0; j + D::kLanes <= count; j += D::kLanes) {
      const auto size = D::abs(D::load(values + j));
      // NaN fails every comparison.
      const unsigned bounded = D::at_most(size, largest);
      const unsigned ordinary = bounded & (D::at_most(least, size) | D::at_most(size, zero));
      if (FNN_RARELY(ordinary != kEveryLane)) {
        unusable |= ~bounded & (pass.allow_nan ? D::at_most(zero, size) : kEveryLane);
        tiny |= bounded & ~ordinary;
      }
    }
  }
};

template <class D>
bool check_values(void* context, int64_t task) {
  const fnn_pass pass = *static_cast<fnn_pass*>(context);
  const fnn_rows& rows = pass.rows;
  const int64_t first = task * pass.block, count = lesser(pass.block, rows.count - first);
  Findings findings;
  const auto inspect_stored = [&](auto type) {
    using T = decltype(type);
    const bool one_run = rows.stride == rows.width * int64_t(sizeof(T));
    for (int64_t row = first; row < first + (one_run ? 1 : count); ++row) {
      findings.inspect<D>(pass, plain_row<T>(rows, row), rows.width * (one_run ? count : 1));
    }
  };
  if (rows.type == FNN_FLOAT64) inspect_stored(double());
  if (rows.type == FNN_FLOAT32) inspect_stored(float());
  for (int64_t row = first; rows.type == FNN_FLOAT16 && row < first + count; ++row) {
    double room[256];
    for (int64_t j = 0; j < rows.width; j += 256) {
      const Range piece{j, lesser(j + 256, rows.width)};
      findings.inspect<D>(pass, read_row(rows, row, piece, room), piece.size());
    }
  }
  pass.findings[task] = findings.unusable ? FNN_UNUSABLE : findings.tiny ? FNN_TINY : 0;
  return true;
}

template <class D>
bool compute_norms(void* context, int64_t task) {
  constexpr int kCount = kSideBySide<D>;
  const fnn_pass& pass = *static_cast<fnn_pass*>(context);
  const int64_t end = lesser((task + 1) * pass.block, pass.rows.count);
  Buffer<double> origin(pass.rows.width);
  if (!origin) return false;
  memset(origin, 0, size_t(pass.rows.width) * sizeof(double));
  for (int64_t first = task * pass.block; first < end; first += kCount) {
    int64_t numbers[kCount];
    double squares[kCount] = {};
    for (int i = 0; i < kCount; ++i) numbers[i] = lesser(first + i, end - 1);
    fold_rows<D, kCount>(SquaredEuclidean(), origin, pass.rows, numbers, kInfinity, squares);
    for (int i = 0; i < kCount; ++i) pass.norms[numbers[i]] = sqrt(squares[i]);
  }
  return true;
}

}  // namespace
