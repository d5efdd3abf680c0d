// Searching the tree, nearest box first.
//
// Pruning needs no margin. A box's total is folded from its gaps by the same operations, in the
// same order, as a row's. No row in the box has a smaller gap in any feature, and rounded
// subtraction, product, root, sum and maximum are all monotonic, so no row has a smaller total.
#pragma once

#include "metrics.hpp"
#include "tree.hpp"

namespace {

// The least total from a point to each child of a node.
template <class D>
struct BoxTotals {
  template <class T, class Metric>
  FNN_INLINE void measure(const Metric& metric, const Node& node, const double* point,
                          int64_t width) {
    constexpr int kVectors = kFanOut / D::kLanes;
    typename D::Vec sums[kVectors];
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = D::all(0);
    const T* box = node.boxes<T>();
    for (int64_t j = 0; j < width; ++j, box += 2 * kFanOut) {
      const auto value = D::all(point[j]);
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const auto low = D::load(box + v * D::kLanes),
                   high = D::load(box + kFanOut + v * D::kLanes);
        sums[v] = metric.template step<D>(sums[v], D::sub(D::min(D::max(value, low), high), value));
      }
    }
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) D::store(totals + v * D::kLanes, sums[v]);
  }

  FNN_INLINE unsigned within(double reach) const {
    unsigned children = 0;
    FNN_UNROLL
    for (int c = 0; c < kFanOut; c += D::kLanes) {
      children |= D::at_most(D::load(totals + c), D::all(reach)) << c;
    }
    return children;
  }

  // Totals are not negative, so their bits sort as integers, with room for the child at the end.
  FNN_INLINE int nearest_of(unsigned children) const {
    uint64_t least = UINT64_MAX;
    do {
      const int c = lowest_bit(children);
      least = lesser<uint64_t>(least, (read_as<uint64_t>(totals + c) & ~uint64_t(kFanOut - 1)) | c);
    } while (children &= children - 1);
    return int(least % kFanOut);
  }

  alignas(kCacheLine) double totals[kFanOut];
};

template <class D, class T, class Metric>
class TreeWalk {
 public:
  TreeWalk(const Task& task, const Metric& metric, int64_t i, const double* point, Nearest nearest)
      : tree_(*static_cast<const Tree*>(task.job.engine)),
        metric_(metric),
        point_(point),
        width_(tree_.rows.width),
        budget_(task.job.budget ? task.job.budget : INT64_MAX),
        skipped_(task.skipped(i)),
        nearest_(nearest),
        reach_(metric.reach(nearest_.limit())) {}

  // Returns the number of rows visited, or FNN_SWAMPED.
  int64_t run() {
    enter(*tree_.root, 0);
    nearest_.finish();
    return visited_ > budget_ ? int64_t(FNN_SWAMPED) : visited_;
  }

 private:
  FNN_INLINE void enter(const Node& node, int child) {
    node.inner[child] ? visit(*node.inner[child]) : scan_leaf(node.positions(child));
  }

  void visit(const Node& node) {
    BoxTotals<D> boxes;
    boxes.template measure<T>(metric_, node, point_, width_);
    visited_ += 2 * kFanOut;
    unsigned open = (1u << node.children) - 1;
    while ((open &= boxes.within(reach_)) && visited_ <= budget_) {
      const int child = boxes.nearest_of(open);
      open ^= 1u << child;
      // A box that can at best tie is entered only if it holds an earlier row.
      if (!Metric::kExact || nearest_.wants(boxes.totals[child], node.first_row[child])) {
        enter(node, child);
      }
    }
  }

  void scan_leaf(Range positions) {
    constexpr int kVectors = D::kLanes >= 8 ? 2 : 4, kRows = kVectors * D::kLanes;
    const int64_t count = positions.size();
    const T* columns = tree_.leaf_columns<T>(positions);
    const int32_t* ids = tree_.order + positions.begin;
    prefetch(ids), prefetch(ids + count - 1);
    alignas(kCacheLine) double totals[kLargestMeasuredLeaf];
    uint64_t near = 0;
    for (int first = 0; first < count; first += kRows) {
      typename D::Vec sums[kVectors];
      measure_columns<D, kVectors>(metric_, point_, columns + first, count, width_, sums);
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        D::store(totals + first + v * D::kLanes, sums[v]);
        near |= uint64_t(D::at_most(sums[v], D::all(reach_))) << (first + v * D::kLanes);
      }
    }
    visited_ += count;
    near &= UINT64_MAX >> (64 - count);
    if (!near) return;
    Pairs pairs;
    if (Metric::kExact && nearest_.k() == 1) {
      // A leaf's rows ascend, so the first of the least totals is the one that can enter.
      double least = kInfinity;
      int32_t row = 0;
      do {
        const int i = lowest_bit(near);
        const bool better = (totals[i] < least) & !skipped_.holds(ids[i]);
        least = better ? totals[i] : least, row = better ? ids[i] : row;
      } while (near &= near - 1);
      pairs.add(least, row, least < kInfinity);
    }
    for (; near; near &= near - 1) {
      const int i = lowest_bit(near);
      const double key = metric_.key(totals[i], point_, row_of<T>(tree_.rows, ids[i]), width_);
      pairs.add(key, ids[i],
                !skipped_.holds(ids[i]) && (Metric::kExact || key <= nearest_.limit()));
    }
    nearest_.offer_all<D>(pairs);
    reach_ = metric_.reach(nearest_.limit());
  }

  const Tree& tree_;
  const Metric metric_;
  const double* const point_;
  const int64_t width_, budget_;
  const Range skipped_;
  Nearest nearest_;
  double reach_;
  int64_t visited_ = 0;
};

template <class D>
bool search_tree(void* job, int64_t number) {
  constexpr int64_t kAhead = 4, kElementsBetweenChecks = 1 << 20;
  const Task task(job, number);
  // A list is made in the cache and then copied: the queries' order scatters them over the output.
  const int64_t k = task.job.k;
  Buffer<double> point(task.job.rows.width), keys(k);
  Buffer<int64_t> found(k);
  if (!point || !keys || !found) return false;
  with_metric(task.job.power, [&](auto metric) {
    with_type(task.job.rows, [&](auto type) {
      for (int64_t i = 0, elements = 0; i < task.size(); ++i) {
        if (i + kAhead < task.size()) {
          prefetch_row<double>(task.job.queries, task.query(i + kAhead));
          prefetch(task.keys(i + kAhead)), prefetch(task.keys(i + kAhead) + k - 1);
          prefetch(task.found(i + kAhead)), prefetch(task.found(i + kAhead) + k - 1);
        }
        read_row(task.job.queries, task.query(i), point);
        const int64_t outcome = TreeWalk<D, decltype(type), decltype(metric)>(
                                    task, metric, i, point, Nearest(keys, found, k, task.bound(i)))
                                    .run();
        memcpy(task.keys(i), keys, size_t(k) * sizeof(double));
        memcpy(task.found(i), found, size_t(k) * sizeof(int64_t));
        task.report(i, outcome);
        elements += (outcome < 0 ? task.job.budget : outcome) * task.job.rows.width;
        if (elements < kElementsBetweenChecks) continue;
        if (task.should_stop()) return;
        elements = 0;
      }
    });
  });
  return true;
}

// Follows the nearest boxes down to one of at most `most` rows, but stops above any that has fewer
// than `least`. Returns its positions.
template <class D, class T>
Range descend(const Tree& tree, const double* point, int64_t most, int64_t least) {
  const Node* node = tree.root;
  int child = 0;
  while (node->inner[child] && node->positions(child).size() > most) {
    const Node* next = node->inner[child];
    BoxTotals<D> boxes;
    boxes.template measure<T>(SquaredEuclidean(), *next, point, tree.rows.width);
    const int nearest = boxes.nearest_of((1u << next->children) - 1);
    if (next->positions(nearest).size() < least) break;
    node = next, child = nearest;
  }
  return node->positions(child);
}

// Queries searched in the order of these places find most of their leaves in the cache.
template <class D, class AnyTree>
bool locate_in_tree(void* job, int64_t number) {
  constexpr int64_t kNearEnough = 512;  // rows
  const Task task(job, number);
  const Tree& tree = *static_cast<const AnyTree*>(task.job.engine);
  Buffer<double> point(tree.rows.width);
  if (!point) return false;
  with_type(tree.rows, [&](auto type) {
    for (int64_t i = 0; i < task.size(); ++i) {
      read_row(task.job.queries, task.query(i), point);
      task.report(i, descend<D, decltype(type)>(tree, point, kNearEnough, 0).begin);
    }
  });
  return true;
}

}  // namespace
