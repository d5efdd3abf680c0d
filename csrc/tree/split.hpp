// Dividing a node's rows among its children. Any division is correct; a good one is fast.
#pragma once

#include "base/memory.hpp"
#include "base/rows.hpp"

namespace {

constexpr int kFanOut = 8;
// Below this depth, rows are split by position, which takes 2^31 rows to leaves in 9 levels.
constexpr int kMaxCutDepth = 32;
constexpr int64_t kMaxLeafRows = 64;

class Tree;

// Cuts a sample several times, each at the mean of its widest feature, and then sends every row
// through all those cuts in one pass.
template <class T>
class Splitter {
 public:
  explicit Splitter(const fnn_rows& rows) : rows_(rows), sums_(2 * rows.width) {}
  bool ready() const { return sums_; }
  const fnn_rows& rows() const { return rows_; }

  // Writes each row's child, and returns the number of children: at least two, none of them empty.
  int assign(const int32_t* ids, int64_t count, int depth, uint8_t* children) {
    if (depth < kMaxCutDepth) {
      const int groups = cut_sample(ids, count);
      if (groups > 1) return follow_cuts(ids, count, children), groups;
      if (part_from_copies(ids, count, children)) return 2;
    }
    const int64_t size = greater(kMaxLeafRows, divide_up(count, kFanOut));
    for (int64_t i = 0; i < count; i += size) {
      memset(children + i, int(i / size), size_t(lesser(size, count - i)));
    }
    return int(divide_up(count, size));
  }

 private:
  friend class Tree;  // which shares the root's `follow_cuts` among threads
  static constexpr int64_t kMaxSampleRows = 256;

  // A row in this state moves to state `below`, or to the next if its feature is above the value.
  struct State {
    double value;
    int64_t feature;
    int below, child;
  };
  struct Group {
    Range members;
    int state, depth;
    bool divisible;
  };

  int cut_sample(const int32_t* ids, int64_t count) {
    const int64_t size = clamped<int64_t>(count / 5, 24, kMaxSampleRows);
    for (int64_t i = 0; i < size; ++i) {
      sample_[i] = plain_row<T>(rows_, ids[int64_t(double(i) * (double(count) / double(size)))]);
    }
    const int64_t good_leaf = kMaxLeafRows * 5 / 8;
    Group groups[kFanOut] = {{{0, size}, 0, 0, true}};
    int used = 1;
    depth_ = 0;
    while (used < kFanOut) {
      Group* largest = nullptr;
      for (Group* group = groups; group < groups + used; ++group) {
        if (!group->divisible || group->members.size() * count <= good_leaf * size) continue;
        if (!largest || group->members.size() > largest->members.size()) largest = group;
      }
      if (!largest) break;
      const Group whole = *largest;
      State cut = widest_feature(whole.members);
      const int64_t middle = partition(whole.members, cut);
      largest->divisible = whole.members.begin < middle && middle < whole.members.end;
      if (!largest->divisible) continue;
      cut.below = 2 * used - 1;
      states_[whole.state] = cut;
      *largest = {{whole.members.begin, middle}, cut.below, whole.depth + 1, true};
      groups[used++] = {{middle, whole.members.end}, cut.below + 1, whole.depth + 1, true};
      depth_ = greater(depth_, whole.depth + 1);
    }
    for (int g = 0; g < used; ++g) states_[groups[g].state] = {kInfinity, 0, groups[g].state, g};
    return used;
  }

  State widest_feature(Range members) {
    const int64_t width = rows_.width;
    const T* origin = sample_[members.begin];  // so that a large offset does not hide the spread
    double* __restrict sums = sums_;
    double* __restrict squares = sums_ + width;
    if (width < 8) {
      for (int64_t j = 0; j < width; ++j) {
        double sum = 0, square = 0;
        for (int64_t i = members.begin; i < members.end; ++i) {
          const double difference = double(sample_[i][j]) - origin[j];
          sum += difference, square += difference * difference;
        }
        sums[j] = sum, squares[j] = square;
      }
    } else {
      memset(sums_, 0, size_t(2 * width) * sizeof(double));
      for (int64_t i = members.begin; i < members.end; ++i) {
        const T* row = sample_[i];
        for (int64_t j = 0; j < width; ++j) {
          const double difference = double(row[j]) - origin[j];
          sums[j] += difference, squares[j] += difference * difference;
        }
      }
    }
    const double share = 1 / double(members.size());
    int64_t widest = 0;
    double most = 0;
    for (int64_t j = 0; j < width; ++j) {
      const double spread = squares[j] - sums[j] * share * sums[j];
      widest = spread > most ? j : widest;
      most = greater(spread, most);
    }
    return {origin[widest] + sums[widest] * share, widest, 0, 0};
  }

  int64_t partition(Range members, const State& cut) {
    int64_t middle = members.begin;
    for (int64_t i = members.begin; i < members.end; ++i) {
      const T* row = sample_[i];
      sample_[i] = sample_[middle], sample_[middle] = row;
      middle += row[cut.feature] <= cut.value;
    }
    return middle;
  }

  // Rows go through in batches, a cut at a time, so that their cache misses overlap.
  void follow_cuts(const int32_t* ids, int64_t count, uint8_t* __restrict children) const {
    constexpr int64_t kBatch = 256;
    const fnn_rows rows = rows_;
    for (int64_t first = 0; first < count; first += kBatch) {
      const int64_t end = lesser(first + kBatch, count);
      memset(children + first, 0, size_t(end - first));
      for (int64_t i = end; i < lesser(end + kBatch, count); ++i)
        prefetch(plain_row<T>(rows, ids[i]));
      for (int level = 0; level < depth_; ++level) {
        for (int64_t i = first; i < end; ++i) {
          const State& state = states_[children[i]];
          children[i] =
              uint8_t(state.below + (plain_row<T>(rows, ids[i])[state.feature] > state.value));
        }
      }
      for (int64_t i = first; i < end; ++i) children[i] = uint8_t(states_[children[i]].child);
    }
  }

  // The sample is one repeated row. Separates its copies from the other rows, if there are any.
  bool part_from_copies(const int32_t* ids, int64_t count, uint8_t* children) const {
    bool others = false;
    for (int64_t i = 0; i < count; ++i) {
      children[i] = memcmp(plain_row<T>(rows_, ids[i]), sample_[0], rows_.width * sizeof(T)) != 0;
      others |= children[i] != 0;
    }
    return others;
  }

  const fnn_rows rows_;
  Buffer<double> sums_;
  const T* sample_[kMaxSampleRows];
  State states_[2 * kFanOut - 1];
  int depth_;
};

}  // namespace
