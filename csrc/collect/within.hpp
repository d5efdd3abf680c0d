// The collector of all the rows within a query's threshold, or of their number.
#pragma once

#include "base/memory.hpp"
#include "collect/keyed_rows.hpp"

namespace {

class Within {
 public:
  Within() = default;
  Within(const fnn_collector& output, fnn_list& list, double threshold)
      : output_(&output), list_(&list), threshold_(threshold), capacity_(0), charged_(0) {
    // An earlier engine may have left part of the answer.
    if (keeps_rows() && list.count > 0) output.reserve(output.room, -list.count);
    discard();
  }

  double threshold() const { return threshold_; }
  int64_t size() const { return list_->count; }

  FNN_INLINE void offer(double key, int64_t row) {
    if (!(key <= threshold_) || !make_room(1)) return;
    if (keeps_rows()) list_->items[list_->count] = {key, row};
    ++list_->count;
  }

  // Takes pairs whose keys are within the threshold, and empties `pairs`.
  FNN_NOINLINE void offer_all(KeyedRows& pairs) {
    if (make_room(pairs.count)) {
      for (int i = 0; keeps_rows() && i < pairs.count; ++i) {
        list_->items[list_->count + i] = {pairs.keys[i], int64_t(pairs.rows[i])};
      }
      list_->count += pairs.count;
    }
    pairs.count = 0;
  }

  // Leaves the list sorted, in memory of its own size.
  template <class D>
  FNN_NOINLINE void finish() {
    const int64_t count = list_->count;
    if (!keeps_rows() || count <= 0) return;
    if (count > charged_ && !output_->reserve(output_->room, count - charged_)) return fail();
    auto* sorted = static_cast<fnn_neighbor*>(malloc(size_t(count) * sizeof(fnn_neighbor)));
    if (!sorted) return fail();
    if (output_->kind == FNN_WITHIN_BY_ROW) {
      sort<D, true>(list_->items, sorted, count, true);
    } else {
      sort<D, false>(list_->items, sorted, count, true);
    }
    free(list_->items);
    list_->items = sorted;
  }

 private:
  bool keeps_rows() const { return output_->kind != FNN_COUNT; }

  // A list is charged for what it holds when it grows and when it is finished. Spare capacity is
  // untouched, and soon freed.
  FNN_INLINE bool make_room(int64_t more) {
    if (!keeps_rows()) return true;
    if (list_->count < 0) return false;
    return list_->count + more <= capacity_ || grow(list_->count + more);
  }

  FNN_NOINLINE bool grow(int64_t needed) {
    const int64_t capacity = greater<int64_t>(60, needed + needed / 2);
    void* grown = nullptr;
    if (output_->reserve(output_->room, needed - charged_)) {
      grown = realloc(list_->items, size_t(capacity) * sizeof(fnn_neighbor));
    }
    if (!grown) return fail(), false;
    list_->items = static_cast<fnn_neighbor*>(grown);
    capacity_ = capacity, charged_ = needed;
    return true;
  }

  void discard() {
    free(list_->items);
    *list_ = {nullptr, 0};
  }

  void fail() {
    discard();
    list_->count = -1;
    threshold_ = -kInfinity;  // so that the search ends sooner
  }

  // A merge sort that leaves its result in `other` or in `items`, and spoils the other of the two.
  template <class D, bool kByRow>
  static void sort(fnn_neighbor* items, fnn_neighbor* other, int64_t count, bool into_other) {
    fnn_neighbor *from = into_other ? items : other, *to = into_other ? other : items;
    if (count <= 12 * D::kLanes) {
      KeyedRows pairs;
      fnn_neighbor copy[12 * D::kLanes];
      int16_t order[12 * D::kLanes];
      for (int64_t i = 0; i < count; ++i) {
        copy[i] = items[i];
        pairs.add(kByRow ? double(items[i].row) : items[i].key, items[i].row);
      }
      pairs.sort<D>(order);
      for (int64_t i = 0; i < count; ++i) to[i] = copy[order[i]];
      return;
    }
    const int64_t half = count / 2;
    sort<D, kByRow>(items, other, half, !into_other);
    sort<D, kByRow>(items + half, other + half, count - half, !into_other);
    const auto precedes = [](const fnn_neighbor& a, const fnn_neighbor& b) {
      return kByRow ? a.row < b.row : before(a.key, a.row, b.key, b.row);
    };
    // From both ends at once: neither end can exhaust a half in `half` steps, and the two chains of
    // loads overlap.
    int64_t left = 0, right = half, last_left = half - 1, last_right = count - 1;
    for (int64_t step = 0; step < half; ++step) {
      const bool right_first = precedes(from[right], from[left]);
      to[step] = from[right_first ? right : left];
      right += right_first, left += !right_first;
      const bool left_last = precedes(from[last_right], from[last_left]);
      to[count - 1 - step] = from[left_last ? last_left : last_right];
      last_left -= left_last, last_right -= !left_last;
    }
    if (count % 2) to[half] = from[left <= last_left ? left : right];
  }

  const fnn_collector* output_;
  fnn_list* list_;
  double threshold_;
  int64_t capacity_, charged_;
};

}  // namespace
