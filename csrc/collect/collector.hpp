// What an engine sees of any collector: it asks for the threshold, and offers rows.
//
// The kind is chosen at run time, by a branch that never changes within a job, so that no engine is
// compiled once for each collector. To add a kind, give it a name, a member, and its two cases.
#pragma once

#include "collect/count.hpp"
#include "collect/nearest.hpp"
#include "collect/within.hpp"

namespace {

enum class Kind { kNearest, kWithin, kWithinByRow, kCount };
constexpr const char* kCollectorNames[] = {"nearest", "within", "within by row", "count", nullptr};

class Collector {
  template <class Self, class Action>
  static FNN_INLINE auto visit(Self& self, Action action) {
    switch (self.kind_) {
      case Kind::kNearest:
        break;
      case Kind::kWithin:
      case Kind::kWithinByRow:
        return action(self.within_);
      case Kind::kCount:
        return action(self.count_);
    }
    return action(self.nearest_);
  }

 public:
  Collector() {}
  // A table's slot is written to `keys` and `rows`, which need not be the output's own.
  Collector(const fnn_output& output, int64_t slot, double threshold, double* keys, int64_t* rows,
            ListBlocks& blocks)
      : kind_(Kind(output.collector)) {
    switch (kind_) {
      case Kind::kNearest:
        nearest_ = Nearest(keys, rows, output.k, threshold);
        break;
      case Kind::kWithin:
      case Kind::kWithinByRow:
        within_ = Within(output, blocks, output.lists[slot], threshold, kind_ != Kind::kWithin);
        break;
      case Kind::kCount:
        count_ = Count(output.lists[slot], threshold, output.enough);
        break;
    }
  }

  // No row with a larger key is wanted. It never rises.
  FNN_INLINE double threshold() const {
    return visit(*this, [](auto& each) FNN_INLINE_LAMBDA { return each.threshold(); });
  }

  // Whether a row with this key and a number no lower than `row` could be taken.
  FNN_INLINE bool wants(double key, int64_t row) const {
    return kind_ == Kind::kNearest ? nearest_.wants(key, row) : key <= threshold();
  }

  // How many rows are certain to be in the result, which any engine would have had to measure.
  FNN_INLINE int64_t settled() const {
    return visit(*this, [](auto& each) FNN_INLINE_LAMBDA { return each.settled(); });
  }

  // A count can take rows without their keys, and may want only a few more. Null for other kinds.
  FNN_INLINE Count* as_count() { return kind_ == Kind::kCount ? &count_ : nullptr; }

  FNN_INLINE void offer(double key, int64_t row) {
    visit(*this, [&](auto& each) FNN_INLINE_LAMBDA { each.offer(key, row); });
  }

  // Offers pairs whose keys are within the threshold, and empties `pairs`.
  template <class D>
  FNN_INLINE void offer_all(KeyedRows& pairs) {
    visit(*this, [&](auto& each) FNN_INLINE_LAMBDA { each.template offer_all<D>(pairs); });
    pairs.count = 0;
  }

  // Merges in the same query's finished answer from another share of the rows.
  void absorb(const fnn_output& other, int64_t slot) {
    visit(*this, [&](auto& each) { each.absorb(other, slot); });
  }

  template <class D>
  FNN_INLINE void finish() {
    visit(*this, [](auto& each) FNN_INLINE_LAMBDA { each.template finish<D>(); });
  }

 private:
  Kind kind_;
  union {
    Nearest nearest_;
    Within within_;
    Count count_;
  };
};

}  // namespace
