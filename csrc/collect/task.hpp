// A task's view of its job: its queries, and each one's filter and collector.
#pragma once

#include "collect/collector.hpp"

namespace {

// Which rows a query may return.
struct Filter {
  Range skipped = {0, 0};
  const uint8_t* allowed = nullptr;
  const int32_t* groups = nullptr;
  int32_t own_group = 0;

  FNN_INLINE bool passes(int64_t row) const {
    return !skipped.holds(row) & (!allowed || allowed[row]) & (!groups || groups[row] != own_group);
  }

  // Overwrites the values of the rows that do not pass.
  template <class T>
  void mark_left_out(T* __restrict values, int64_t count, T mark) const {
    const Range range{greater<int64_t>(skipped.begin, 0), lesser(skipped.end, count)};
    for (int64_t row = range.begin; row < range.end; ++row) values[row] = mark;
    for (int64_t row = 0; allowed && row < count; ++row)
      values[row] = allowed[row] ? values[row] : mark;
    for (int64_t row = 0; groups && row < count; ++row)
      values[row] = groups[row] != own_group ? values[row] : mark;
  }
};

// One block of a job's queries, numbered from 0, against one share of its rows.
class Task {
 public:
  Task(const void* context, int64_t number)
      : job(*static_cast<const fnn_job*>(context)),
        first_(number / job.splits * job.block),
        split_(number % job.splits),
        blocks_(size()) {}

  int64_t size() const { return lesser(job.block, job.pending_count - first_); }
  int64_t query(int64_t i) const { return job.pending ? job.pending[first_ + i] : first_ + i; }
  double threshold(int64_t i) const {
    return job.thresholds ? job.thresholds[query(i)] : kInfinity;
  }
  // How many of the nearest rows are wanted; 0 if all within the threshold are.
  int64_t k() const { return job.output.k; }

  bool is_filtered() const {
    return job.filter.skip || job.filter.allowed || job.filter.row_groups;
  }
  Filter filter(int64_t i) const {
    const int64_t* skip = job.filter.skip;
    return {skip ? Range{skip[2 * query(i)], skip[2 * query(i) + 1]} : Range{0, 0},
            job.filter.allowed, job.filter.row_groups,
            job.filter.row_groups ? job.filter.query_groups[query(i)] : 0};
  }

  // Whether the rows at these positions, of which one is `row`, are all in the query's own group.
  FNN_INLINE bool is_own_group(int64_t i, Range positions, int64_t row) const {
    const fnn_filter& filter = job.filter;
    return filter.group_changes[positions.begin] == filter.group_changes[positions.end - 1] &&
           filter.row_groups[row] == filter.query_groups[query(i)];
  }

  Range share_of(int64_t count) const {
    return {count * split_ / job.splits, count * (split_ + 1) / job.splits};
  }

  double* keys(int64_t i) const { return job.output.keys + slot(i) * k(); }
  int64_t* rows(int64_t i) const { return job.output.rows + slot(i) * k(); }
  Collector collector(int64_t i) const { return collector(i, keys(i), rows(i)); }
  // The same, but the k nearest go to these arrays.
  Collector collector(int64_t i, double* keys, int64_t* rows) const {
    return Collector(job.output, slot(i), threshold(i), keys, rows, blocks_);
  }

  // Queries that have been sorted by location are scattered over the job's arrays.
  FNN_INLINE void prefetch_query(int64_t i) const {
    prefetch(job.output.outcomes + slot(i));
    if (job.thresholds) prefetch(job.thresholds + query(i));
    if (job.filter.skip) prefetch(job.filter.skip + 2 * query(i));
    if (!k()) return prefetch(job.output.lists + slot(i));
    prefetch(keys(i)), prefetch(keys(i) + k() - 1), prefetch(rows(i)), prefetch(rows(i) + k() - 1);
  }

  void report(int64_t i, int64_t outcome) const { job.output.outcomes[slot(i)] = outcome; }
  bool should_stop() const { return job.should_stop(job.watch); }

  const fnn_job& job;

 private:
  int64_t slot(int64_t i) const {
    return job.splits == 1 ? query(i) : (first_ + i) * job.splits + split_;
  }

  int64_t first_, split_;
  mutable ListBlocks blocks_;
};

}  // namespace
