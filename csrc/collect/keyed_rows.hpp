// The tie rule, and measured rows on their way to a collector.
#pragma once

#include "base/support.hpp"

namespace {

FNN_INLINE bool before(double key, int64_t row, double other_key, int64_t other_row) {
  return (key < other_key) | ((key == other_key) & (row < other_row));
}

// Rows are doubles so that they compare in the same vectors as keys.
struct KeyedRows {
  static constexpr int kCapacity = 256;
  alignas(kCacheLine) double keys[kCapacity + 16], rows[kCapacity + 16];
  int count = 0;

  // Always writes the pair, and counts it only if it is wanted. That is cheaper than a branch.
  FNN_INLINE void add(double key, int64_t row, bool wanted = true) {
    keys[count] = key, rows[count] = double(row);
    count += wanted;
  }

  template <class D>
  static bool sorts_quickly(int64_t count) {
    return D::kLanes > 1 && count <= 32 * D::kLanes;
  }

  // Writes the pairs' places in (key, row) order.
  template <class D>
  FNN_INLINE void sort(int16_t* order) {
    for (int i = count; i < count + 2 * D::kLanes; ++i) keys[i] = rows[i] = kInfinity;
    if (!rank<D, false>(order)) rank<D, true>(order);
  }

 private:
  // Sorts without a branch: a pair's place is the number of pairs before it. Comparing keys alone
  // is three times faster, and returns false if a tie spoilt the result.
  template <class D, bool kCompareRows>
  FNN_INLINE bool rank(int16_t* order) const {
    const int total = count;
    int ranks = 0;
    for (int i = 0; i < total; ++i) {
      const auto key = D::all(keys[i]), row = D::all(rows[i]);
      int rank = 0;
      for (int j = 0; j < total; j += 2 * D::kLanes) {
        FNN_UNROLL
        for (int at = j; at < j + 2 * D::kLanes; at += D::kLanes) {
          const auto others = D::load(keys + at);
          unsigned later = D::at_most(key, others);
          if (kCompareRows) later &= ~D::at_most(others, key) | D::at_most(row, D::load(rows + at));
          rank += D::kLanes - count_bits(later);
        }
      }
      order[rank] = int16_t(i);
      ranks += rank;
    }
    return ranks == total * (total - 1) / 2;
  }
};

}  // namespace
