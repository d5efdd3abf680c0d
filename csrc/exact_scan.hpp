// The engine that measures every pair. It needs no copy of the rows, and never gives a query back.
#pragma once

#include "metrics.hpp"

namespace {

template <class D>
class ExactScan {
 public:
  static constexpr int kVectors = 4, kQueries = kVectors * D::kLanes;

  static bool search(void* job, int64_t number) {
    const Task task(job, number);
    const int64_t width = task.job.rows.width;
    Buffer<double> points(2 * kQueries * width);
    if (!points) return false;
    for (int64_t first = 0; first < task.size(); first += kQueries) {
      const int count = int(lesser<int64_t>(kQueries, task.size() - first));
      Nearest lists[kQueries];
      for (int i = 0; i < count; ++i) {
        read_row(task.job.queries, task.query(first + i), points + i * width);
        lists[i] = task.nearest(first + i);
      }
      with_metric(task.job.power, [&](auto metric) {
        with_type(task.job.rows, [&](auto type) {
          scan<decltype(type)>(metric, Group{task, first, count, points, lists});
        });
      });
      for (int i = 0; i < count; ++i) lists[i].finish();
    }
    return true;
  }

 private:
  struct Group {
    const Task& task;
    int64_t first;
    int count;
    double* points;  // room for kQueries points, then for their transpose
    Nearest* lists;
  };

  template <class T, class Metric>
  static void scan(const Metric& metric, const Group& group) {
    const fnn_matrix& rows = group.task.job.rows;
    const Range share = group.task.share_of(rows.count);
    const bool in_lanes = group.count > 2;
    const int vectors = int(greater<int64_t>(2, divide_up(group.count, D::kLanes)));
    const int lanes = vectors * D::kLanes;
    double* columns = group.points + kQueries * rows.width;
    for (int64_t j = 0; in_lanes && j < rows.width; ++j) {
      for (int i = 0; i < lanes; ++i) {
        columns[j * lanes + i] = i < group.count ? group.points[i * rows.width + j] : 0;
      }
    }
    // Rows that are sorted towards a query would each enter its list, so chunks are taken from the
    // two ends in turn.
    const int64_t chunk = 1 + (1 << 14) / (rows.width + 8), chunks = divide_up(share.size(), chunk);
    for (int64_t turn = 0; turn < chunks; ++turn) {
      if (turn % 8 == 7 && group.task.should_stop()) return;
      const int64_t begin = share.begin + chunk * (turn % 2 ? chunks - 1 - turn / 2 : turn / 2);
      const Range part{begin, lesser(begin + chunk, share.end)};
      if (!in_lanes) {
        for (int i = 0; i < group.count; ++i) {
          measure_rows<D, T>(
              metric, group.points + i * rows.width, rows, part.size(),
              [begin](int64_t place) { return begin + place; }, group.task.skipped(group.first + i),
              group.lists[i]);
        }
      } else if (vectors == 2) {
        scan_in_lanes<T, 2>(metric, group, columns, part);
      } else if (vectors == 3) {
        scan_in_lanes<T, 3>(metric, group, columns, part);
      } else {
        scan_in_lanes<T, kVectors>(metric, group, columns, part);
      }
    }
  }

  // Each lane holds a query, so the rows are read as they lie.
  template <class T, int kUsed, class Metric>
  static void scan_in_lanes(const Metric& metric, const Group& group, const double* columns,
                            Range part) {
    const fnn_matrix rows = group.task.job.rows;
    double reaches[kQueries], spilled[kQueries];
    for (int i = 0; i < kQueries; ++i) {
      reaches[i] = i < group.count ? metric.reach(group.lists[i].limit()) : -1;
    }
    for (int64_t row = part.begin; row < part.end; ++row) {
      const T* values = row_of<T>(rows, row);
      typename D::Vec totals[kUsed];
      measure_columns<D, kUsed>(metric, values, columns, kUsed * D::kLanes, rows.width, totals);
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
        if (group.task.skipped(group.first + i).holds(row)) continue;
        const double* point = group.points + i * rows.width;
        group.lists[i].offer(metric.key(spilled[i], point, values, rows.width), row);
        reaches[i] = metric.reach(group.lists[i].limit());
      }
    }
  }
};

}  // namespace
