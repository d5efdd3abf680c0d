// The collector of the number of rows within a query's threshold.
#pragma once

#include "collect/keyed_rows.hpp"

namespace {

// Its answer is the length of a list that has no items.
class Count {
 public:
  Count() = default;
  Count(fnn_list& list, double threshold) : count_(&list.count), threshold_(threshold) {
    *count_ = 0;
  }

  double threshold() const { return threshold_; }
  int64_t settled() const { return *count_; }
  void offer(double key, int64_t) { *count_ += key <= threshold_; }
  template <class D>
  void offer_all(const KeyedRows& pairs) {
    *count_ += pairs.count;
  }
  void absorb(const fnn_output& other, int64_t slot) { *count_ += other.lists[slot].count; }
  template <class D>
  void finish() {}

 private:
  int64_t* count_;
  double threshold_;
};

}  // namespace
