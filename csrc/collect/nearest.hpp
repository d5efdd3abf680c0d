// The collector of a query's k nearest rows.
#pragma once

#include "collect/keyed_rows.hpp"

namespace {

// The first k of the (key, row) pairs offered, whatever their order.
class Nearest {
 public:
  Nearest() = default;
  Nearest(double* keys, int64_t* rows, int64_t k, double threshold)
      : keys_(keys), rows_(rows), k_(k), last_key_(threshold), is_heap_(k > kMaxSortedLength) {}

  // No pair with a larger key is wanted.
  double threshold() const { return last_key_; }
  bool wants(double key, int64_t row) const { return before(key, row, last_key_, last_row_); }
  int64_t settled() const { return 0; }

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

  template <class D>
  FNN_INLINE void offer_all(KeyedRows& pairs) {
    const int64_t total = pairs.count + size_;
    if (pairs.count <= 2 || !KeyedRows::sorts_quickly<D>(total) || (is_heap_ && size_)) {
      for (int i = 0; i < pairs.count; ++i) offer(pairs.keys[i], int64_t(pairs.rows[i]));
    } else {
      for (int64_t place = 0; place < size_; ++place) pairs.add(keys_[place], rows_[place]);
      int16_t order[KeyedRows::kCapacity];
      pairs.sort<D>(order);
      size_ = lesser<int64_t>(total, k_);
      for (int64_t place = 0; place < size_; ++place) {
        put(place, pairs.keys[order[place]], int64_t(pairs.rows[order[place]]));
      }
      if (size_ == k_) note_last(k_ - 1);
      is_sorted_ = true;
    }
  }

  void absorb(const fnn_output& other, int64_t slot) {
    for (int64_t i = slot * k_; i < (slot + 1) * k_ && other.rows[i] >= 0; ++i) {
      offer(other.keys[i], other.rows[i]);
    }
  }

  // Leaves the list sorted and padded.
  template <class D>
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
  static constexpr int64_t kMaxSortedLength = 48;

  void put(int64_t place, double key, int64_t row) { keys_[place] = key, rows_[place] = row; }
  void move(int64_t from, int64_t to) { put(to, keys_[from], rows_[from]); }
  void note_last(int64_t place) { last_key_ = keys_[place], last_row_ = rows_[place]; }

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
  bool is_heap_, is_sorted_ = false;  // a long list is a heap, unless one sorted batch filled it
};

}  // namespace
