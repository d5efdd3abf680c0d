// The collector of all the rows within a query's threshold.
#pragma once

#include "collect/list_memory.h"
#include "collect/sort.hpp"

namespace {

// Where a task's finished short lists go. Freeing them one by one would cost a tenth of a search.
class ListBlocks {
 public:
  static constexpr int64_t kMaxListLength = 256;

  explicit ListBlocks(int64_t lists) : lists_left_(lists) {}

  fnn_neighbor* take(const fnn_output& output, int64_t count) {
    if (count > room_) {
      room_ = lesser(count * greater<int64_t>(lists_left_, 1), 16 * kMaxListLength);
      next_ = fnn_new_block(output, room_);
      if (!next_) return room_ = 0, nullptr;
    }
    --lists_left_, room_ -= count, next_ += count;
    return next_ - count;
  }

 private:
  fnn_neighbor* next_ = nullptr;
  int64_t room_ = 0, lists_left_;
};

class Within {
 public:
  Within() = default;
  Within(const fnn_output& output, ListBlocks& blocks, fnn_list& list, double threshold,
         bool by_row)
      : output_(&output), blocks_(&blocks), list_(&list), threshold_(threshold), by_row_(by_row) {
    // An earlier engine may have left part of the answer.
    if (list.count > 0) fnn_reserve(output, -list.count);
    if (list.count) fnn_clear_list(list);
  }

  double threshold() const { return threshold_; }
  int64_t settled() const { return list_->count; }

  FNN_INLINE void offer(double key, int64_t row) {
    if (key <= threshold_ && make_room(1)) list_->items[list_->count++] = {key, row};
  }

  template <class D>
  FNN_NOINLINE void offer_all(const KeyedRows& pairs) {
    if (!make_room(pairs.count)) return;
    for (int i = 0; i < pairs.count; ++i) {
      list_->items[list_->count + i] = {pairs.keys[i], int64_t(pairs.rows[i])};
    }
    list_->count += pairs.count;
  }

  void absorb(const fnn_output& other, int64_t slot) {
    const fnn_list& list = other.lists[slot];
    if (list.count < 0) fail();
    for (int64_t i = 0; i < list.count; ++i) offer(list.items[i].key, list.items[i].row);
  }

  // Leaves the list sorted, in memory of its own size.
  template <class D>
  FNN_NOINLINE void finish() {
    const int64_t count = list_->count;
    if (count <= 0) return;
    if (count > charged_ && !fnn_reserve(*output_, count - charged_)) return fail();
    const bool is_short = count <= ListBlocks::kMaxListLength;
    auto* sorted = is_short
                       ? blocks_->take(*output_, count)
                       : static_cast<fnn_neighbor*>(malloc(size_t(count) * sizeof(fnn_neighbor)));
    if (!sorted) return fail();
    if (by_row_) {
      NeighborSort<D, true>::sort(list_->items, sorted, count);
    } else {
      NeighborSort<D, false>::sort(list_->items, sorted, count);
    }
    free(list_->items);
    *list_ = {sorted, count, is_short};
  }

 private:
  // A list's length is counted against the output's limit when it is reallocated and when it is
  // finished. Spare capacity is not counted, since it is never touched and is soon freed.
  FNN_INLINE bool make_room(int64_t more) {
    if (list_->count < 0) return false;
    return list_->count + more <= capacity_ || grow(list_->count + more);
  }

  FNN_NOINLINE bool grow(int64_t needed) {
    const int64_t capacity = greater<int64_t>(60, needed + needed / 2);
    void* grown = nullptr;
    // The first allocation is not counted: most lists stay short, and the counter is contended.
    const int64_t charge = capacity_ ? needed - charged_ : 0;
    if (!charge || fnn_reserve(*output_, charge)) {
      grown = realloc(list_->items, size_t(capacity) * sizeof(fnn_neighbor));
    }
    if (!grown) return fail(), false;
    list_->items = static_cast<fnn_neighbor*>(grown);
    capacity_ = capacity, charged_ += charge;
    return true;
  }

  void fail() {
    fnn_clear_list(*list_);
    list_->count = -1;
    threshold_ = -kInfinity;  // so that the search ends sooner
  }

  const fnn_output* output_;
  ListBlocks* blocks_;
  fnn_list* list_;
  double threshold_;
  int64_t capacity_ = 0, charged_ = 0;
  bool by_row_;
};

}  // namespace
