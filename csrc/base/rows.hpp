// Reading dense rows. Everything but the tree sees them as doubles, through `read_row`.
#pragma once

#include "base/support.hpp"

namespace {

struct Float16 {
  uint16_t bits;

  // Uses only integers and normal floats, so that it is exact and compilers vectorise it.
  FNN_INLINE operator double() const {
    constexpr int32_t kRebias = (127 - 15) << 23;
    const int32_t size = bits & 0x7fff;
    const float subnormal = float(size) * 0x1p-24f;
    const int32_t normal = (size << 13) + kRebias + (size >= 0x7c00 ? kRebias : 0);
    const uint32_t magnitude = size < 0x400 ? read_as<uint32_t>(&subnormal) : uint32_t(normal);
    const uint32_t single = magnitude | uint32_t(bits & 0x8000) << 16;
    return read_as<float>(&single);
  }
};

// Calls `action` with a value of the rows' element type.
template <class Action>
FNN_INLINE auto with_type(const fnn_rows& rows, Action action) {
  if (rows.type == FNN_FLOAT64) return action(double());
  if (rows.type == FNN_FLOAT32) return action(float());
  if (rows.type == FNN_FLOAT16) return action(Float16());
  if (rows.type == FNN_UINT8) return action(uint8_t());
  return action(int8_t());
}

FNN_INLINE int64_t stored_number(const fnn_rows& rows, int64_t row) {
  return rows.numbers ? rows.numbers[row] : row;
}

// A row as it is stored, by its stored number.
template <class T>
FNN_INLINE const T* plain_row(const fnn_rows& rows, int64_t number) {
  return reinterpret_cast<const T*>(rows.data + number * rows.stride);
}

FNN_INLINE int64_t row_bytes(const fnn_rows& rows) {
  constexpr int64_t kItemBytes[] = {8, 4, 2, 1, 1};
  return rows.width * kItemBytes[rows.type];
}

FNN_INLINE void prefetch_row(const fnn_rows& rows, int64_t row) {
  prefetch_bytes(plain_row<char>(rows, stored_number(rows, row)), row_bytes(rows));
}

FNN_NOINLINE inline void convert_row(const fnn_rows& rows, int64_t number, Range features,
                                     double* __restrict point) {
  const int64_t count = features.size();
  with_type(rows, [&](auto type) {
    const auto* __restrict values = plain_row<decltype(type)>(rows, number) + features.begin;
    if (rows.norms) {
      const double norm = rows.norms[number];
      for (int64_t j = 0; j < count; ++j) point[j] = double(values[j]) / norm;
    } else {
      for (int64_t j = 0; j < count; ++j) point[j] = double(values[j]);
    }
  });
}

FNN_INLINE bool is_read_in_place(const fnn_rows& rows) {
  return rows.type == FNN_FLOAT64 && !rows.norms;
}

// Returns some features of a row: in place if they are doubles, or else converted into `room`.
FNN_INLINE const double* read_row(const fnn_rows& rows, int64_t row, Range features, double* room) {
  const int64_t number = stored_number(rows, row);
  if (is_read_in_place(rows)) return plain_row<double>(rows, number) + features.begin;
  convert_row(rows, number, features, room);
  return room;
}

FNN_INLINE const double* read_row(const fnn_rows& rows, int64_t row, double* room) {
  return read_row(rows, row, {0, rows.width}, room);
}

}  // namespace
