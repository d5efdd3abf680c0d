// The collector of the number of rows within a query's threshold.
#pragma once

#include "collect/keyed_rows.hpp"

namespace {

// Its answer is the length of a list that has no items. Once it has counted `enough` rows it wants
// no more, and its answer is that number.
class Count {
 public:
  Count() = default;
  Count(fnn_list& list, double threshold, int64_t enough)
      : count_(&list.count), enough_(enough), threshold_(threshold) {
    *count_ = 0;
  }

  double threshold() const { return threshold_; }
  int64_t settled() const { return *count_; }
  int64_t lacking() const { return enough_ - *count_; }

  void add(int64_t rows) {
    *count_ = lesser(*count_ + rows, enough_);
    if (*count_ == enough_) threshold_ = -kInfinity;
  }
  void offer(double key, int64_t) { add(key <= threshold_); }
  template <class D>
  void offer_all(const KeyedRows& pairs) {
    add(pairs.count);
  }
  void absorb(const fnn_output& other, int64_t slot) { add(other.lists[slot].count); }
  template <class D>
  void finish() {}

 private:
  int64_t *count_, enough_;
  double threshold_;
};

}  // namespace
