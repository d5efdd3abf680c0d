// Sorting a list of neighbours by (key, row), or by row.
#pragma once

#include "base/memory.hpp"
#include "collect/keyed_rows.hpp"

namespace {

template <class D, bool kByRow>
class NeighborSort {
 public:
  // Leaves the result in `sorted`, and overwrites `items`.
  static void sort(fnn_neighbor* items, fnn_neighbor* sorted, int64_t count) {
    if (count <= kMaxRanked || !bucket_sort(items, sorted, count)) {
      merge_sort(items, sorted, count, true);
    }
  }

 private:
  static constexpr int64_t kMaxRanked = 12 * D::kLanes, kMaxBuckets = 1 << 16, kCrowded = 24;

  static double value_of(const fnn_neighbor& item) { return kByRow ? double(item.row) : item.key; }
  static bool precedes(const fnn_neighbor& a, const fnn_neighbor& b) {
    return kByRow ? a.row < b.row : before(a.key, a.row, b.key, b.row);
  }

  // Each step from a value to its bucket is monotonic, so only the order within a bucket is left to
  // find. Returns false, having done nothing, if the values span no finite range or memory is
  // short.
  static bool bucket_sort(fnn_neighbor* items, fnn_neighbor* sorted, int64_t count) {
    double low = kInfinity, high = -kInfinity;
    for (int64_t i = 0; i < count; ++i) {
      low = lesser(low, value_of(items[i])), high = greater(high, value_of(items[i]));
    }
    // Keys crowd towards the radius, so there are more buckets than items.
    const int64_t buckets = lesser(3 * count, kMaxBuckets);
    const double scale = double(buckets - 1) / (high - low);
    Buffer<uint32_t> ends(buckets + 1);
    if (!(scale > 0 && scale < kInfinity) || count > UINT32_MAX || !ends) return false;
    const auto bucket_of = [=](const fnn_neighbor& item) {
      return int64_t((value_of(item) - low) * scale);
    };
    memset(ends, 0, size_t(buckets + 1) * sizeof(uint32_t));
    for (int64_t i = 0; i < count; ++i) ++ends[bucket_of(items[i]) + 1];
    uint32_t largest = 0, total = 0;
    for (int64_t b = 0; b <= buckets; ++b) {
      largest = greater(largest, ends[b]), ends[b] = total += ends[b];
    }
    for (int64_t i = 0; i < count; ++i) sorted[ends[bucket_of(items[i])]++] = items[i];
    for (int64_t b = 0, begin = 0; largest > kCrowded && b < buckets; begin = ends[b++]) {
      if (ends[b] - begin > kCrowded) merge_sort(sorted + begin, items, ends[b] - begin, false);
    }
    for (int64_t i = 1; i < count; ++i) {
      const fnn_neighbor item = sorted[i];
      int64_t place = i;
      for (; place > 0 && precedes(item, sorted[place - 1]); --place)
        sorted[place] = sorted[place - 1];
      sorted[place] = item;
    }
    return true;
  }

  // Leaves its result in `other` if `into_other`, or else in `items`. Both are overwritten.
  static void merge_sort(fnn_neighbor* items, fnn_neighbor* other, int64_t count, bool into_other) {
    fnn_neighbor *from = into_other ? items : other, *to = into_other ? other : items;
    if (count <= kMaxRanked) {
      KeyedRows pairs;
      fnn_neighbor copy[kMaxRanked];
      int16_t order[kMaxRanked];
      for (int64_t i = 0; i < count; ++i) {
        copy[i] = items[i];
        pairs.add(value_of(items[i]), items[i].row);
      }
      pairs.sort<D>(order);
      for (int64_t i = 0; i < count; ++i) to[i] = copy[order[i]];
      return;
    }
    const int64_t half = count / 2;
    merge_sort(items, other, half, !into_other);
    merge_sort(items + half, other + half, count - half, !into_other);
    // From both ends at once: neither end can exhaust a half in `half` steps, and the two chains of
    // loads overlap.
    int64_t left = 0, right = half, last_left = half - 1, last_right = count - 1;
    for (int64_t step = 0; step < half; ++step) {
      const bool right_first = precedes(from[right], from[left]);
      to[step] = from[right_first ? right : left];
      right += right_first, left += !right_first;
      const bool left_last = precedes(from[last_right], from[last_left]);
      to[count - 1 - step] = from[left_last ? last_left : last_right];
      last_left -= left_last, last_right -= !left_last;
    }
    if (count % 2) to[half] = from[left <= last_left ? left : right];
  }
};

}  // namespace
