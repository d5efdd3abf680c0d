// The collector that every engine fills, and a task's view of its job.
#pragma once

#include "support.hpp"

namespace {

// Pairs on their way to a list. Rows are doubles so that they compare in the same vectors as keys.
struct Pairs {
  static constexpr int kMost = 256;
  alignas(kCacheLine) double keys[kMost + 16], rows[kMost + 16];
  int count = 0;

  // Adding a pair that is not wanted costs less than a branch.
  FNN_INLINE void add(double key, int64_t row, bool wanted = true) {
    keys[count] = key, rows[count] = double(row);
    count += wanted;
  }
};

// The first k of the (key, row) pairs offered, whatever their order. This is the tie rule.
class Nearest {
 public:
  Nearest() = default;
  Nearest(double* keys, int64_t* rows, int64_t k, double bound)
      : keys_(keys), rows_(rows), k_(k), last_key_(bound), is_heap_(k > kLongestSorted) {}

  int64_t k() const { return k_; }
  // No pair with a larger key is wanted.
  double limit() const { return last_key_; }
  bool wants(double key, int64_t row) const { return before(key, row, last_key_, last_row_); }

  FNN_INLINE void offer(double key, int64_t row) {
    if (!wants(key, row)) return;
    if (is_heap_) return offer_to_heap(key, row);
    int64_t place = size_ < k_ ? size_++ : k_ - 1;
    for (; place > 0 && key < keys_[place - 1]; --place) move(place - 1, place);
    for (; place > 0 && key == keys_[place - 1] && row < rows_[place - 1]; --place) {
      move(place - 1, place);
    }
    put(place, key, row);
    if (size_ == k_) note_last(k_ - 1);
  }

  // Offers pairs whose keys are within the limit, and empties `pairs`.
  template <class D>
  FNN_INLINE void offer_all(Pairs& pairs) {
    const int64_t total = pairs.count + size_;
    if (pairs.count <= 2 || total > 32 * D::kLanes || D::kLanes == 1 || (is_heap_ && size_)) {
      for (int i = 0; i < pairs.count; ++i) offer(pairs.keys[i], int64_t(pairs.rows[i]));
    } else {
      for (int64_t place = 0; place < size_; ++place) pairs.add(keys_[place], rows_[place]);
      for (int64_t i = total; i < total + 2 * D::kLanes; ++i)
        pairs.keys[i] = kInfinity, pairs.rows[i] = 0;
      if (!place_by_rank<D, false>(pairs)) place_by_rank<D, true>(pairs);
      size_ = lesser<int64_t>(total, k_);
      if (size_ == k_) note_last(k_ - 1);
      is_sorted_ = true;
    }
    pairs.count = 0;
  }

  // Leaves the list sorted and padded.
  void finish() {
    if (is_heap_ && !is_sorted_) {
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

  // Sorts without a branch: a pair's place is the number of pairs before it. Comparing keys alone
  // is three times faster, and returns false if a tie spoilt the result.
  template <class D, bool kCompareRows>
  FNN_INLINE bool place_by_rank(const Pairs& pairs) {
    const int count = pairs.count;
    int ranks = 0;
    int16_t ranked[Pairs::kMost];
    for (int i = 0; i < count; ++i) {
      const auto key = D::all(pairs.keys[i]), row = D::all(pairs.rows[i]);
      int rank = 0;
      for (int j = 0; j < count; j += 2 * D::kLanes) {
        FNN_UNROLL
        for (int at = j; at < j + 2 * D::kLanes; at += D::kLanes) {
          const auto others = D::load(pairs.keys + at);
          unsigned later = D::at_most(key, others);
          if (kCompareRows)
            later &= ~D::at_most(others, key) | D::at_most(row, D::load(pairs.rows + at));
          rank += D::kLanes - count_bits(later);
        }
      }
      ranked[rank] = int16_t(i);
      ranks += rank;
    }
    if (ranks != count * (count - 1) / 2) return false;
    for (int64_t place = 0; place < lesser<int64_t>(count, k_); ++place) {
      put(place, pairs.keys[ranked[place]], int64_t(pairs.rows[ranked[place]]));
    }
    return true;
  }

  FNN_NOINLINE void offer_to_heap(double key, int64_t row) {
    if (is_sorted_ && size_ == k_) make_heap();
    is_sorted_ = false;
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
  bool is_heap_, is_sorted_ = false;  // a long list is a heap, unless its first pairs were its last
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
  double* keys(int64_t i) const { return job.keys + slot(i) * job.k; }
  int64_t* found(int64_t i) const { return job.found + slot(i) * job.k; }
  Nearest nearest(int64_t i) const { return Nearest(keys(i), found(i), job.k, bound(i)); }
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
