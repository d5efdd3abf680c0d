// The engine that measures every pair. It needs no copy of the rows, and answers every query.
#pragma once

#include "metrics/measure.hpp"

namespace {

template <class D>
class ExactScan {
 public:
  static constexpr int kVectors = 4, kQueries = kVectors * D::kLanes;

  static bool search(void* job, int64_t number) {
    const Task task(job, number);
    const int64_t width = task.job.rows.width, most = lesser<int64_t>(kQueries, task.size());
    const int64_t transposed = most > kMaxOneByOne ? kQueries * width : 0;
    Buffer<double> columns(transposed + (1 + most) * width);  // first, so that they are aligned
    if (!columns) return false;
    double* room = columns + transposed;
    for (int64_t first = 0; first < task.size(); first += kQueries) {
      Group group{task, int(lesser<int64_t>(kQueries, task.size() - first)), room, columns, {}, {},
                  {}};
      for (int i = 0; i < group.count; ++i) {
        group.points[i] = read_row(task.job.queries, task.query(first + i), room + (1 + i) * width);
        group.filters[i] = task.filter(first + i);
        group.collectors[i] = task.collector(first + i);
      }
      with_metric(task.job.metric, [&](auto metric) { scan(metric, group); });
      for (int i = 0; i < group.count; ++i) {
        group.collectors[i].template finish<D>();
        task.report(first + i, 0);
      }
    }
    return true;
  }

 private:
  // Up to this many queries would leave most lanes empty, so the lanes hold rows instead.
  static constexpr int kMaxOneByOne = greater(2, D::kLanes);
  static constexpr int kMaxTogether = 64;  // rows

  struct Group {
    const Task& task;
    int count;
    double *row, *columns;  // room for one row, and for the transpose of the points
    const double* points[kQueries];
    Filter filters[kQueries];
    Collector collectors[kQueries];
  };

  template <class Metric>
  static void scan(const Metric& metric, Group& group) {
    const fnn_rows& rows = group.task.job.rows;
    const Range share = group.task.share_of(rows.count);
    const bool in_lanes = group.count > kMaxOneByOne;
    const int vectors = int(divide_up(group.count, D::kLanes)), lanes = vectors * D::kLanes;
    for (int i = 0; in_lanes && i < lanes; ++i) {
      const double* point = group.points[lesser(i, group.count - 1)];
      for (int64_t j = 0; j < rows.width; ++j) group.columns[j * lanes + i] = point[j];
    }
    // Rows that are sorted towards a query would each enter its list, so chunks are taken from the
    // two ends in turn.
    const int64_t chunk = round_up(1 + (1 << 14) / (rows.width + 8), 8);
    const int64_t chunks = divide_up(share.size(), chunk);
    for (int64_t turn = 0; turn < chunks; ++turn) {
      if (turn % 8 == 7 && group.task.should_stop()) return;
      const int64_t begin = share.begin + chunk * (turn % 2 ? chunks - 1 - turn / 2 : turn / 2);
      Range part{begin, lesser(begin + chunk, share.end)};
      for (int i = 0; !in_lanes && i < group.count; ++i) {
        measure_rows<D>(metric, group.points[i], rows, nullptr, begin, part.size(),
                        group.filters[i], group.task.k(), group.collectors[i], group.row);
      }
      if (!in_lanes) continue;
      // Offer rows in batches where many will be accepted: at the start of a k-nearest search, and
      // throughout a search with a wide radius.
      const int64_t k = group.task.k(), found = group.collectors[0].settled();
      const bool are_many_wanted = !k && 16 * found > turn * chunk;
      const int64_t first_rows = turn || k < 3 ? 0 : 6 * k;
      const int64_t together = !Metric::kExact ? 0 : are_many_wanted ? chunk : first_rows;
      if (vectors == 2) scan_in_lanes<2>(metric, group, part, together);
      if (vectors == 3) scan_in_lanes<3>(metric, group, part, together);
      if (vectors == kVectors) scan_in_lanes<kVectors>(metric, group, part, together);
    }
  }

  // Offers each query these rows at once, which is faster than one by one if it takes many.
  template <int kUsed, class Metric>
  static void offer_together(const Metric& metric, Group& group, Range part) {
    const fnn_rows rows = group.task.job.rows;
    typename D::Vec totals[kUsed];
    alignas(kCacheLine) double keys[kMaxTogether][kUsed * D::kLanes];
    for (int64_t n = 0; n < part.size(); ++n) {
      fold_columns<D, kUsed>(metric, read_row(rows, part.begin + n, group.row), group.columns,
                             kUsed * D::kLanes, rows.width, totals);
      FNN_UNROLL
      for (int v = 0; v < kUsed; ++v) D::store(keys[n] + v * D::kLanes, totals[v]);
    }
    KeyedRows pairs;
    for (int i = 0; i < group.count; ++i) {
      const double threshold = group.collectors[i].threshold();
      const Filter filter = group.filters[i];
      for (int64_t n = 0, row = part.begin; row < part.end; ++n, ++row) {
        pairs.add(keys[n][i], row, (keys[n][i] <= threshold) & filter.passes(row));
      }
      group.collectors[i].template offer_all<D>(pairs);
    }
  }

  // Each lane holds a query, so the rows need no transposing.
  template <int kUsed, class Metric>
  static void scan_in_lanes(const Metric& metric, Group& group, Range part, int64_t together) {
    for (const int64_t end = lesser(part.begin + together, part.end); part.begin < end;) {
      const Range piece{part.begin, lesser(part.begin + kMaxTogether, end)};
      if constexpr (Metric::kExact) offer_together<kUsed>(metric, group, piece);
      part.begin = piece.end;
    }
    const fnn_rows rows = group.task.job.rows;
    double reaches[kQueries], spilled[kQueries];
    for (int i = 0; i < kQueries; ++i) {
      reaches[i] = i < group.count ? metric.reach(group.collectors[i].threshold()) : -kInfinity;
    }
    for (int64_t row = part.begin; row < part.end; ++row) {
      const double* values = read_row(rows, row, group.row);
      typename D::Vec totals[kUsed];
      fold_columns<D, kUsed>(metric, values, group.columns, kUsed * D::kLanes, rows.width, totals);
      uint64_t near = 0;
      FNN_UNROLL
      for (int v = 0; v < kUsed; ++v) {
        near |= uint64_t(D::at_most(totals[v], D::load(reaches + v * D::kLanes))) << v * D::kLanes;
      }
      if (!near) continue;
      FNN_UNROLL
      for (int v = 0; v < kUsed; ++v) D::store(spilled + v * D::kLanes, totals[v]);
      for (; near; near &= near - 1) {
        const int i = lowest_bit(near);
        if (!group.filters[i].passes(row)) continue;
        group.collectors[i].offer(metric.key(spilled[i], group.points[i], values, rows.width), row);
        reaches[i] = metric.reach(group.collectors[i].threshold());
      }
    }
  }
};

}  // namespace
