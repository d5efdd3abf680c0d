// The passes that standardise columns. Each adds a block's rows in their order, as NumPy does, so
// the bits depend on neither the backend nor the threads.
#pragma once

#include "base/memory.hpp"
#include "base/rows.hpp"

namespace {

template <class Action>
FNN_INLINE bool for_rows_of_block(const fnn_columns& work, int64_t task, Action action) {
  Buffer<double> room(work.rows.width);
  const int64_t end = lesser((task + 1) * work.block, work.rows.count);
  for (int64_t row = task * work.block; room && row < end; ++row) {
    action(row, read_row(work.rows, row, room));
  }
  return room;
}

// Writes the block's FNN_COLUMN_SUMS sums of each column. NaN counts as a deviation of 0.
inline bool sum_columns(void* context, int64_t task) {
  const fnn_columns work = *static_cast<fnn_columns*>(context);
  const int64_t width = work.rows.width;
  Buffer<double> sums(FNN_COLUMN_SUMS * width);  // a private copy avoids false sharing
  if (!sums) return false;
  memset(sums, 0, size_t(FNN_COLUMN_SUMS * width) * sizeof(double));
  const auto add = [width](const double* __restrict values, const double* __restrict mean,
                           double* __restrict linear, double* __restrict absolute,
                           double* __restrict squares, double* __restrict measured) {
    for (int64_t j = 0; j < width; ++j) {
      const double value = values[j], deviation = value == value ? value - mean[j] : 0;
      linear[j] += deviation, absolute[j] += fabs(deviation), squares[j] += deviation * deviation;
      measured[j] = (value != 0) & (value != 1) & (value == value) ? 1 : measured[j];
    }
  };
  const bool is_done = for_rows_of_block(work, task, [&](int64_t, const double* values) {
    add(values, work.mean, sums, sums + width, sums + 2 * width, sums + 3 * width);
  });
  memcpy(work.output + task * FNN_COLUMN_SUMS * width, sums,
         size_t(FNN_COLUMN_SUMS * width) * sizeof(double));
  return is_done;
}

inline bool standardise(void* context, int64_t task) {
  const fnn_columns work = *static_cast<fnn_columns*>(context);
  const int64_t width = work.rows.width;
  return for_rows_of_block(work, task, [&](int64_t row, const double* values) {
    double* __restrict scaled = work.output + row * width;
    for (int64_t j = 0; j < width; ++j) scaled[j] = (values[j] - work.mean[j]) / work.deviation[j];
  });
}

}  // namespace
