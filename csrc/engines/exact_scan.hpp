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
    Buffer<double> room((1 + most + (most > kMostOneByOne ? kQueries : 0)) * width);
    if (!room) return false;
    for (int64_t first = 0; first < task.size(); first += kQueries) {
      Group group{task, int(lesser<int64_t>(kQueries, task.size() - first)),
                  room, room + (1 + most) * width,
                  {},   {},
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
  // So few queries leave most lanes empty, and the lanes then hold rows instead.
  static constexpr int kMostOneByOne = greater(2, D::kLanes);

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
    const bool in_lanes = group.count > kMostOneByOne;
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
      // Most of the first rows enter the list, which takes them faster together than one by one.
      const int64_t together = !in_lanes ? part.size() : turn ? 0 : round_up(4 * group.task.k(), 8);
      for (int i = 0; together && i < group.count; ++i) {
        measure_rows<D>(metric, group.points[i], rows, nullptr, begin,
                        lesser(together, part.size()), group.filters[i], group.task.k(),
                        group.collectors[i], group.row);
      }
      part.begin += together;
      if (part.size() <= 0) continue;
      if (vectors == 2) scan_in_lanes<2>(metric, group, part);
      if (vectors == 3) scan_in_lanes<3>(metric, group, part);
      if (vectors == kVectors) scan_in_lanes<kVectors>(metric, group, part);
    }
  }

  // Each lane holds a query, so the rows are read as they lie.
  template <int kUsed, class Metric>
  static void scan_in_lanes(const Metric& metric, Group& group, Range part) {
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
