// A kd-tree whose nodes hold three levels of cuts, so that one vector tests all their children.
#pragma once

#include "tree/split.hpp"

namespace {

// A tree reads rows of these types, without norms or numbers. The caller converts any others.
template <class Action>
FNN_INLINE auto with_tree_type(const fnn_rows& rows, Action action) {
  if (rows.type == FNN_FLOAT64) return action(double());
  if (rows.type == FNN_FLOAT32) return action(float());
  return action(uint8_t());
}

// Child c holds positions begin[c] to begin[c + 1] of the tree's order. Its tight box follows the
// node in memory, in the rows' own type: for each feature, kFanOut lows and then kFanOut highs.
struct Node {
  Node* inner[kFanOut];  // null for a leaf
  int32_t begin[kFanOut + 1];
  int32_t first_row[kFanOut];
  int32_t children;

  template <class T>
  T* boxes() {
    return reinterpret_cast<T*>(this + 1);
  }
  template <class T>
  const T* boxes() const {
    return reinterpret_cast<const T*>(this + 1);
  }
  Range positions(int child) const { return {begin[child], begin[child + 1]}; }
};

class Tree : public Allocated {
 public:
  ~Tree() { destroy(root); }

  bool prepare(const fnn_source& source) {
    constexpr int64_t kOverrun = 32 * sizeof(double);  // vectors read past the end of a leaf
    rows = source.rows;
    largest_task_ = greater<int64_t>(2048, rows.count / (2 * source.threads));
    item_bytes_ = with_tree_type(rows, [](auto type) { return int64_t(sizeof type); });
    const int64_t bytes = rows.count * rows.width * item_bytes_;
    root = new_node();
    if (!root || !columns_.allocate(bytes + kOverrun) || !order.allocate(rows.count) ||
        !moved_.allocate(rows.count) || !children_.allocate(rows.count)) {
      return false;
    }
    memset(columns_ + bytes, 0, kOverrun);
    for (int32_t row = 0; row < rows.count; ++row) order[row] = row;
    const int64_t most_parts =
        source.threads > 1 ? lesser<int64_t>(source.threads, kMaxRootParts) : 0;
    root_parts_ = lesser(rows.count / kMinRowsPerRootPart, most_parts);
    root->children = 1;
    root->begin[1] = int32_t(rows.count);
    return true;
  }

  // The first rounds split one level each, which gives the later ones their parallel tasks.
  int64_t next_round() {
    if (root_parts_ > 1 && root_step_ < kRootIsSplit && next_root_step()) return root_parts_;
    const Range done = round_;
    round_.begin = done.end;
    if (!done.end) slots_[round_.end++] = {root, 0, 0};
    for (int64_t s = done.begin; s < done.end; ++s) {
      if (!is_shared_out(slots_[s])) continue;
      Node* node = slots_[s].node->inner[slots_[s].child];
      for (int c = 0; c < node->children; ++c)
        slots_[round_.end++] = {node, c, slots_[s].depth + 1};
    }
    if (round_.size()) return round_.size();
    for (int64_t s = round_.end; s-- > 0;) {
      if (!is_shared_out(slots_[s])) continue;
      with_tree_type(rows, [&](auto type) { enclose_children<decltype(type)>(slots_[s]); });
    }
    moved_.release();
    children_.release();
    return 0;
  }

  bool run(int64_t task) {
    if (root_step_ == kAssigning || root_step_ == kMoving) return run_root_step(task);
    const Slot slot = slots_[round_.begin + task];
    return with_tree_type(rows, [&](auto type) {
      if (!is_shared_out(slot)) return grow_from_copy<decltype(type)>(slot);
      Splitter<decltype(type)> splitter(rows);
      slot.node->first_row[slot.child] = order[slot.positions().begin];
      return splitter.ready() && split(slot, splitter);
    });
  }

  // A leaf's rows are stored feature by feature, each column as long as the leaf.
  template <class T>
  T* leaf_columns(Range positions) const {
    return reinterpret_cast<T*>(static_cast<char*>(columns_)) + positions.begin * rows.width;
  }

  fnn_rows rows;
  Node* root = nullptr;   // has one child: all the rows
  Buffer<int32_t> order;  // the row at each position, ascending within a leaf

 private:
  struct Slot {
    Node* node;
    int child, depth;
    Range positions() const { return node->positions(child); }
  };
  static constexpr int kSharedLevels = 3, kMaxSlots = 1 + 8 + 64 + 512;

  bool is_shared_out(const Slot& slot) const {
    const int64_t size = slot.positions().size();
    return slot.depth < kSharedLevels && size > largest_task_;
  }

  // Splitting the root would be a single task, so its rows are assigned, and then moved, in
  // parallel parts.
  // Returns false when no such round is left. If the sample has no cut, `split` takes over.
  bool next_root_step() {
    if (++root_step_ == kAssigning) return true;
    Node* node = root_step_ == kMoving && root_children_ > 1 ? new_node() : nullptr;
    if (!node) return root_step_ = kRootIsSplit, false;
    int64_t place = 0;
    for (int c = 0; c < kFanOut; ++c) {
      node->begin[c] = int32_t(place);
      for (int64_t part = 0; part < root_parts_; ++part) {
        const int64_t size = root_places_[part][c];
        root_places_[part][c] = place, place += size;
      }
    }
    node->begin[kFanOut] = int32_t(place), node->children = root_children_;
    root->inner[0] = node, slots_[0] = {root, 0, 0}, round_ = {0, 1};
    return true;
  }

  bool run_root_step(int64_t part) {
    const int64_t begin = rows.count * part / root_parts_;
    const int64_t count = rows.count * (part + 1) / root_parts_ - begin;
    int64_t* places = root_places_[part];
    if (root_step_ == kMoving) {
      int32_t* ids = order;
      tally(children_ + begin, count, places,
            [=](int64_t i, int64_t place) { ids[place] = int32_t(begin + i); });
      return true;
    }
    return with_tree_type(rows, [&](auto type) {
      // Every part finds the same cuts, which takes less time than a round of its own would.
      Splitter<decltype(type)> splitter(rows);
      if (!splitter.ready()) return false;
      const int children = splitter.cut_sample(order, rows.count);
      if (part == 0) root_children_ = children;
      splitter.follow_cuts(order + begin, count, children_ + begin);
      tally(children_ + begin, count, places, [](int64_t, int64_t) {});
      return true;
    });
  }

  Node* new_node() const {
    return static_cast<Node*>(calloc(1, sizeof(Node) + 2 * kFanOut * rows.width * item_bytes_));
  }

  static void destroy(Node* node) {
    for (int c = 0; node && c < node->children; ++c) destroy(node->inner[c]);
    free(node);
  }

  // A subtree's rows lie all over the matrix, and each level would fetch them from memory again. So
  // it is grown from a compact copy, and `order` numbers the copy's rows until they reach a leaf.
  template <class T>
  bool grow_from_copy(const Slot& slot) {
    const int64_t count = slot.positions().size(), width = rows.width;
    int32_t* ids = order + slot.positions().begin;
    Buffer<T> values(count * width);
    Buffer<int32_t> originals(count);
    if (!values || !originals) return false;
    for (int32_t i = 0; i < count; ++i) {
      if (i + 16 < count) prefetch_bytes(plain_row<T>(rows, ids[i + 16]), width * sizeof(T));
      const T* row = plain_row<T>(rows, originals[i] = ids[i]);
      for (int64_t j = 0; j < width; ++j) values[i * width + j] = row[j];
      ids[i] = i;
    }
    const auto* bytes = reinterpret_cast<const char*>(static_cast<T*>(values));
    Splitter<T> splitter({bytes, count, width, width * item_bytes_, rows.type, nullptr, nullptr});
    return splitter.ready() && grow(slot, splitter, originals);
  }

  template <class T>
  bool grow(const Slot& slot, Splitter<T>& splitter, const int32_t* originals) {
    slot.node->first_row[slot.child] = originals[order[slot.positions().begin]];
    if (slot.positions().size() <= kMaxLeafRows) {
      fill_leaf<T>(slot, splitter.rows(), originals);
      return true;
    }
    if (!split(slot, splitter)) return false;
    Node* node = slot.node->inner[slot.child];
    for (int c = 0; c < node->children; ++c) {
      if (!grow({node, c, slot.depth + 1}, splitter, originals)) return false;
    }
    enclose_children<T>(slot);
    return true;
  }

  // Only row numbers move, and they keep their order.
  template <class T>
  bool split(const Slot& slot, Splitter<T>& splitter) {
    Node* node = slot.node->inner[slot.child] = new_node();
    if (!node) return false;
    const Range positions = slot.positions();
    const int64_t count = positions.size();
    int32_t *ids = order + positions.begin, *moved = moved_;
    uint8_t* children = children_ + positions.begin;
    node->children = splitter.assign(ids, count, slot.depth, children);

    int64_t sizes[kFanOut] = {}, next[kFanOut];
    tally(children, count, sizes, [](int64_t, int64_t) {});
    node->begin[0] = int32_t(positions.begin);
    for (int c = 0; c < kFanOut; ++c) {
      next[c] = node->begin[c];
      node->begin[c + 1] = int32_t(next[c] + sizes[c]);
    }
    tally(children, count, next, [=](int64_t i, int64_t place) { moved[place] = ids[i]; });
    memcpy(ids, moved + positions.begin, size_t(count) * sizeof(int32_t));
    return true;
  }

  // Calls take(i, totals[children[i]]++) for each row. Counting in the bytes of one register spares
  // each row the wait for its predecessor's store.
  template <class Take>
  static FNN_INLINE void tally(const uint8_t* children, int64_t count, int64_t* totals, Take take) {
    static_assert(kFanOut <= 8);
    for (int64_t first = 0; first < count; first += 255) {
      uint64_t counts = 0;
      for (int64_t i = first, end = lesser(first + 255, count); i < end; ++i) {
        const int child = children[i];
        take(i, totals[child] + uint8_t(counts >> 8 * child));
        counts += uint64_t(1) << 8 * child;
      }
      for (int c = 0; c < kFanOut; ++c) totals[c] += uint8_t(counts >> 8 * c);
    }
  }

  template <class T>
  void fill_leaf(const Slot& slot, const fnn_rows& copy, const int32_t* originals) {
    const Range positions = slot.positions();
    const int64_t count = positions.size();
    const T* members[kMaxLeafRows];
    for (int64_t i = 0; i < count; ++i) {
      int32_t& id = order[positions.begin + i];
      members[i] = plain_row<T>(copy, id);
      id = originals[id];
    }
    T* box = slot.node->boxes<T>() + slot.child;
    T* column = leaf_columns<T>(positions);
    for (int64_t j = 0; j < rows.width; ++j, box += 2 * kFanOut, column += count) {
      T low = members[0][j], high = low;
      for (int64_t i = 0; i < count; ++i) {
        const T value = column[i] = members[i][j];
        low = lesser(low, value), high = greater(high, value);
      }
      box[0] = low, box[kFanOut] = high;
    }
  }

  template <class T>
  void enclose_children(const Slot& slot) {
    const Node* node = slot.node->inner[slot.child];
    const T* parts = node->boxes<T>();
    T* box = slot.node->boxes<T>() + slot.child;
    for (int64_t j = 0; j < rows.width; ++j, parts += 2 * kFanOut, box += 2 * kFanOut) {
      T low = parts[0], high = parts[kFanOut];
      for (int c = 1; c < node->children; ++c) {
        low = lesser(low, parts[c]), high = greater(high, parts[kFanOut + c]);
      }
      box[0] = low, box[kFanOut] = high;
    }
  }

  int64_t item_bytes_, largest_task_;
  Buffer<char> columns_;
  Buffer<int32_t> moved_;
  Buffer<uint8_t> children_;
  Slot slots_[kMaxSlots];
  Range round_ = {0, 0};

  static constexpr int64_t kMinRowsPerRootPart = 8192, kMaxRootParts = 32;
  enum { kAssigning = 1, kMoving, kRootIsSplit };
  int root_step_ = 0, root_children_ = 0;
  int64_t root_parts_;
  int64_t root_places_[kMaxRootParts][kFanOut] = {};  // each child's size, and then its next place
};

}  // namespace
