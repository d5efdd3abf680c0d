// What an engine sees of any collector: "your threshold?" and "take this row".
//
// The kind is chosen at run time, by a branch that never changes within a job, so that no engine is
// compiled once for each collector.
#pragma once

#include "collect/nearest.hpp"
#include "collect/within.hpp"

namespace {

class Collector {
 public:
  Collector() {}
  explicit Collector(const Nearest& nearest) : is_nearest_(true), nearest_(nearest) {}
  explicit Collector(const Within& within) : is_nearest_(false), within_(within) {}

  // No row with a larger key is wanted. It never rises.
  double threshold() const { return is_nearest_ ? nearest_.threshold() : within_.threshold(); }

  // Whether a row with this key and a number no lower than `row` could be taken.
  bool wants(double key, int64_t row) const {
    return is_nearest_ ? nearest_.wants(key, row) : key <= within_.threshold();
  }

  // How many rows it has taken for good, which any engine would have had to measure.
  int64_t settled() const { return is_nearest_ ? 0 : within_.size(); }

  FNN_INLINE void offer(double key, int64_t row) {
    is_nearest_ ? nearest_.offer(key, row) : within_.offer(key, row);
  }

  // Offers pairs whose keys are within the threshold, and empties `pairs`.
  template <class D>
  FNN_INLINE void offer_all(KeyedRows& pairs) {
    is_nearest_ ? nearest_.offer_all<D>(pairs) : within_.offer_all(pairs);
  }

  template <class D>
  FNN_INLINE void finish() {
    is_nearest_ ? nearest_.finish() : within_.finish<D>();
  }

 private:
  bool is_nearest_;
  union {
    Nearest nearest_;
    Within within_;
  };
};

}  // namespace
