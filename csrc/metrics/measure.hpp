// Folding a metric over many pairs at once.
#pragma once

#include "base/doubles.hpp"
#include "base/rows.hpp"
#include "collect/task.hpp"
#include "metrics/metrics.hpp"

namespace {

// The totals from one point to kVectors * D::kLanes others, whose feature j starts at
// columns[j * stride].
template <class D, int kVectors, class Metric, class C>
FNN_INLINE void fold_columns(const Metric& metric, const double* point, const C* columns,
                             int64_t stride, int64_t width, typename D::Vec* totals) {
  FNN_UNROLL
  for (int v = 0; v < kVectors; ++v) totals[v] = D::all(0);
  for (int64_t j = 0; j < width; ++j, columns += stride) {
    const auto value = D::all(point[j]);
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      totals[v] = metric.template step<D>(totals[v], D::load(columns + v * D::kLanes), value);
    }
  }
}

// The totals from one point to kCount rows that may lie anywhere. If the metric grows, the fold may
// stop once all are beyond `reach`.
template <class D, int kCount, class Metric>
FNN_INLINE void fold_rows(const Metric& metric, const double* point, const fnn_rows& rows,
                          const int64_t* numbers, double reach, double* totals) {
  constexpr int kVectors = kCount / D::kLanes;
  constexpr int64_t kPiece = 256;  // features converted at a time
  alignas(kCacheLine) double room[kCount][kPiece + 8];
  typename D::Vec sums[kVectors];
  FNN_UNROLL
  for (int v = 0; v < kVectors; ++v) sums[v] = D::all(0);
  for (int64_t first = 0; first < rows.width; first += kPiece, point += kPiece) {
    const int64_t width = lesser(kPiece, rows.width - first);
    const double* values[kCount];
    FNN_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const bool is_repeat = i && numbers[i] == numbers[i - 1];
      values[i] =
          is_repeat ? values[i - 1] : read_row(rows, numbers[i], {first, first + width}, room[i]);
    }
    for (int64_t j = 0; j + 1 < width; j += 2) {
      const auto one = D::all(point[j]), other = D::all(point[j + 1]);
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        typename D::Vec ones, others;
        D::load_two_columns(values + v * D::kLanes, j, ones, others);
        sums[v] = metric.template step<D>(sums[v], ones, one);
        sums[v] = metric.template step<D>(sums[v], others, other);
      }
    }
    unsigned near = 0;
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) D::store(totals + v * D::kLanes, sums[v]);
    if (width % 2) {
      for (int i = 0; i < kCount; ++i) {
        totals[i] =
            metric.template step<OneDouble>(totals[i], values[i][width - 1], point[width - 1]);
      }
    }
    if (first + kPiece >= rows.width) return;
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) near |= D::at_most(sums[v], D::all(reach));
    if (Metric::kGrows && !near) return;
  }
}

// Enough sums run side by side to hide their latency.
template <class D>
constexpr int kSideBySide = D::kLanes >= 4 ? 8 : 4;

// Offers the `count` rows in `chosen`, or from `first_row` on if that is null. A metric that is not
// exact needs `room` for one row.
template <class D, class Metric>
FNN_NOINLINE void measure_rows(const Metric& metric, const double* point, const fnn_rows& rows,
                               const int32_t* chosen, int64_t first_row, int64_t count,
                               Filter filter, int64_t k, Collector& collector, double* room) {
  constexpr int kCount = kSideBySide<D>, kFew = greater(D::kLanes, kCount / 2);
  const int64_t most_waiting = k ? lesser<int64_t>(2 * k + 24, KeyedRows::kCapacity - kCount) : 128;
  if (Metric::kExact && chosen && count == 1) {  // vectors would only add the cost of filling them
    const int64_t number = chosen[0];
    double key = 0;
    fold_rows<OneDouble, 1>(metric, point, rows, &number, kInfinity, &key);
    if (filter.passes(number)) collector.offer(key, number);
    return;
  }
  KeyedRows pairs;
  double reach = metric.reach(collector.threshold());
  for (int64_t first = 0; first < count; first += kCount) {
    const int size = int(lesser<int64_t>(kCount, count - first));
    int64_t numbers[kCount];
    double totals[kCount];
    FNN_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const int64_t place = first + lesser(i, size - 1);
      numbers[i] = chosen ? chosen[place] : first_row + place;
    }
    for (int64_t next = first + kCount; chosen && next < lesser(first + 2 * kCount, count);
         ++next) {
      prefetch_row(rows, chosen[next]);
    }
    if (kFew < kCount && size <= kFew) {
      fold_rows<D, kFew>(metric, point, rows, numbers, reach, totals);
    } else {
      fold_rows<D, kCount>(metric, point, rows, numbers, reach, totals);
    }
    for (int i = 0; i < size; ++i) {
      double key = totals[i];
      if (!Metric::kExact) {
        if (key > reach) continue;
        key = metric.key(key, point, read_row(rows, numbers[i], room), rows.width);
      }
      const bool is_near = key <= collector.threshold(), passes = filter.passes(numbers[i]);
      pairs.add(key, numbers[i], is_near & passes);
    }
    if (pairs.count > most_waiting) {
      collector.offer_all<D>(pairs);
      reach = metric.reach(collector.threshold());
    }
  }
  collector.offer_all<D>(pairs);
}

}  // namespace
