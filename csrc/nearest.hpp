// The collector that every engine fills, and a task's view of its job.
#pragma once

#include "support.hpp"

namespace {

// The first k of the (key, row) pairs offered, whatever their order. This is the tie rule.
class Nearest {
 public:
  Nearest() = default;
  Nearest(double* keys, int64_t* rows, int64_t k, double bound)
      : keys_(keys), rows_(rows), k_(k), last_key_(bound) {}

  // No pair with a larger key is wanted.
  double limit() const { return last_key_; }
  bool wants(double key, int64_t row) const { return before(key, row, last_key_, last_row_); }

  FNN_INLINE void offer(double key, int64_t row) {
    if (!wants(key, row)) return;
    if (k_ > kLongestSorted) return offer_to_heap(key, row);
    int64_t place = size_ < k_ ? size_++ : k_ - 1;
    for (; place > 0 && key < keys_[place - 1]; --place) move(place - 1, place);
    for (; place > 0 && key == keys_[place - 1] && row < rows_[place - 1]; --place) {
      move(place - 1, place);
    }
    put(place, key, row);
    if (size_ == k_) note_last(k_ - 1);
  }

  // Leaves the list sorted and padded.
  void finish() {
    if (k_ > kLongestSorted) {
      if (size_ < k_) make_heap();
      for (int64_t end = size_ - 1; end > 0; --end) {
        const double key = keys_[end];
        const int64_t row = rows_[end];
        move(0, end);
        sink(0, end, key, row);
      }
    }
    for (int64_t place = size_; place < k_; ++place) put(place, kInfinity, -1);
  }

 private:
  // Shifting a short sorted list mispredicts fewer branches than sifting a heap.
  static constexpr int64_t kLongestSorted = 48;

  static bool before(double key, int64_t row, double other_key, int64_t other_row) {
    return (key < other_key) | ((key == other_key) & (row < other_row));
  }
  void put(int64_t place, double key, int64_t row) { keys_[place] = key, rows_[place] = row; }
  void move(int64_t from, int64_t to) { put(to, keys_[from], rows_[from]); }
  void note_last(int64_t place) { last_key_ = keys_[place], last_row_ = rows_[place]; }

  FNN_NOINLINE void offer_to_heap(double key, int64_t row) {
    if (size_ == k_) {
      sink(0, k_, key, row);
    } else {
      put(size_++, key, row);
      if (size_ < k_) return;
      make_heap();
    }
    note_last(0);
  }

  void make_heap() {
    for (int64_t place = size_ / 2; place-- > 0;) sink(place, size_, keys_[place], rows_[place]);
  }

  void sink(int64_t place, int64_t end, double key, int64_t row) {
    for (int64_t child; (child = 2 * place + 1) < end; place = child) {
      if (child + 1 < end) {
        child += before(keys_[child], rows_[child], keys_[child + 1], rows_[child + 1]);
      }
      if (!before(key, row, keys_[child], rows_[child])) break;
      move(child, place);
    }
    put(place, key, row);
  }

  double* keys_;
  int64_t* rows_;
  int64_t k_, size_ = 0;
  double last_key_;
  int64_t last_row_ = INT64_MAX;
};

// One block of a job's queries, numbered from 0, against one share of its rows.
class Task {
 public:
  Task(const void* context, int64_t number)
      : job(*static_cast<const fnn_job*>(context)),
        first_(number / job.splits * job.block),
        split_(number % job.splits) {}

  int64_t size() const { return lesser(job.block, job.pending_count - first_); }
  int64_t query(int64_t i) const { return job.pending ? job.pending[first_ + i] : first_ + i; }
  double bound(int64_t i) const { return job.bounds ? job.bounds[query(i)] : kInfinity; }
  Range skipped(int64_t i) const {
    return job.skip ? Range{job.skip[2 * query(i)], job.skip[2 * query(i) + 1]} : Range{0, 0};
  }
  Range share_of(int64_t count) const {
    return {count * split_ / job.splits, count * (split_ + 1) / job.splits};
  }
  Nearest nearest(int64_t i) const {
    return Nearest(job.keys + slot(i) * job.k, job.found + slot(i) * job.k, job.k, bound(i));
  }
  void prefetch_output(int64_t i) const {
    for (int64_t place = 0; place < lesser<int64_t>(job.k + 7, 32); place += 8) {
      prefetch(job.keys + slot(i) * job.k + lesser(place, job.k - 1));
      prefetch(job.found + slot(i) * job.k + lesser(place, job.k - 1));
    }
  }
  void report(int64_t i, int64_t outcome) const {
    if (job.outcomes) job.outcomes[slot(i)] = outcome;
  }
  bool should_stop() const { return job.should_stop(job.watch); }

  const fnn_job& job;

 private:
  int64_t slot(int64_t i) const { return query(i) * job.splits + split_; }

  int64_t first_, split_;
};

}  // namespace
