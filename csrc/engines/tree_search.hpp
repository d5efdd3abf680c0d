// Searching the tree, nearest box first.
//
// Pruning needs no margin. A box's total is folded from its differences by the same operations, in
// the same order, as a row's. No row in the box has a smaller difference in any feature, and
// rounded subtraction, product, root, sum and maximum are all monotonic, so no row has a smaller
// total. Likewise no row has a larger total than the one folded from the far end of each side.
#pragma once

#include "metrics/measure.hpp"
#include "tree/tree.hpp"

namespace {

// The least total from a point to each child of a node, or the largest.
template <class D>
struct BoxTotals {
  template <class T, bool kLargest = false, class Metric>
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
        const auto step = [&](auto to) FNN_INLINE_LAMBDA {
          return metric.template step<D>(sums[v], to, value);
        };
        if constexpr (kLargest) {
          sums[v] = D::max(step(low), step(high));
        } else {
          sums[v] = step(D::min(D::max(value, low), high));
        }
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

  // Totals are not negative, so their bits sort as integers, and the lowest bits can be replaced by
  // the child's number.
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
class TreeSearch {
 public:
  TreeSearch(const Task& task, const Metric& metric, int64_t i, const double* point, double* room,
             const Collector& collector)
      : task_(task),
        query_(i),
        tree_(*static_cast<const Tree*>(task.job.engine)),
        metric_(metric),
        point_(point),
        room_(room),
        width_(tree_.rows.width),
        k_(task.k()),
        budget_(task.job.budget ? task.job.budget : INT64_MAX),
        may_tighten_(k_ || task.job.output.enough < tree_.rows.count),
        filter_(task.filter(i)),
        collector_(collector),
        reach_(metric.reach(collector_.threshold())) {}

  // Returns the number of rows visited, or FNN_OVER_BUDGET.
  int64_t run() {
    enter(*tree_.root, 0);
    collector_.finish<D>();
    return is_over_budget() ? int64_t(FNN_OVER_BUDGET) : visited_;
  }

 private:
  // Once this holds no leaf is scanned, so it still holds when `run` reports it.
  bool is_over_budget() const { return visited_ - 8 * collector_.settled() > budget_; }

  FNN_INLINE void enter(const Node& node, int child) {
    node.inner[child] ? visit(*node.inner[child]) : scan_leaf(node.positions(child));
  }

  void visit(const Node& node) {
    BoxTotals<D> boxes;
    boxes.template measure<T>(metric_, node, point_, width_);
    visited_ += 2 * kFanOut;
    unsigned open = (1u << node.children) - 1;
    if (!k_) open = count_whole_boxes(node, open & boxes.within(reach_));
    while ((open &= boxes.within(reach_)) && !is_over_budget()) {
      const int child = may_tighten_ ? boxes.nearest_of(open) : lowest_bit(open);
      open ^= 1u << child;
      if (filter_.groups &&
          task_.is_own_group(query_, node.positions(child), node.first_row[child])) {
        continue;
      }
      // A box that can at best tie is entered only if it holds an earlier row.
      if (!Metric::kExact || collector_.wants(boxes.totals[child], node.first_row[child])) {
        enter(node, child);
      }
    }
  }

  // Counts the children that lie wholly within the threshold, and returns the others.
  FNN_NOINLINE unsigned count_whole_boxes(const Node& node, unsigned children) {
    Count* count = collector_.as_count();
    if (!Metric::kExact || !count || !children || task_.is_filtered()) return children;
    BoxTotals<D> farthest;
    farthest.template measure<T, true>(metric_, node, point_, width_);
    const unsigned whole = children & farthest.within(reach_);
    for (unsigned rest = whole; rest; rest &= rest - 1) {
      count->add(node.positions(lowest_bit(rest)).size());
    }
    reach_ = metric_.reach(collector_.threshold());
    return children ^ whole;
  }

  void scan_leaf(Range positions) {
    constexpr int kVectors = D::kLanes >= 8 ? 2 : 4, kRows = kVectors * D::kLanes;
    const int64_t count = positions.size();
    const T* columns = tree_.leaf_columns<T>(positions);
    const int32_t* ids = tree_.order + positions.begin;
    prefetch(ids), prefetch(ids + count - 1);
    alignas(kCacheLine) double totals[kMaxLeafRows + 16];
    uint64_t near = 0;
    for (int first = 0; first < count; first += kRows) {
      typename D::Vec sums[kVectors];
      fold_columns<D, kVectors>(metric_, point_, columns + first, count, width_, sums);
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        D::store(totals + first + v * D::kLanes, sums[v]);
        near |= uint64_t(D::at_most(sums[v], D::all(reach_))) << (first + v * D::kLanes);
      }
    }
    visited_ += count;
    near &= UINT64_MAX >> (64 - count);
    if (!near) return;
    if (Count* counted = collector_.as_count(); Metric::kExact && counted && !task_.is_filtered()) {
      counted->add(count_all_bits(near));
      reach_ = metric_.reach(collector_.threshold());
      return;
    }
    if (Metric::kExact && k_ > 1) near = without_far_rows(near, totals, count);
    KeyedRows pairs;
    if (Metric::kExact && k_ == 1) {
      // A leaf's rows ascend, so the first of the least totals is the one that can enter.
      double least = kInfinity;
      int32_t row = 0;
      do {
        const int i = lowest_bit(near);
        const bool better = (totals[i] < least) & filter_.passes(ids[i]);
        least = better ? totals[i] : least, row = better ? ids[i] : row;
      } while (near &= near - 1);
      pairs.add(least, row, least < kInfinity);
    }
    for (; near; near &= near - 1) {
      const int i = lowest_bit(near);
      const double* row = Metric::kExact ? nullptr : read_row(tree_.rows, ids[i], room_);
      const double key = metric_.key(totals[i], point_, row, width_);
      pairs.add(key, ids[i],
                filter_.passes(ids[i]) && (Metric::kExact || key <= collector_.threshold()));
    }
    collector_.offer_all<D>(pairs);
    reach_ = metric_.reach(collector_.threshold());
  }

  // Sorting takes quadratic time, and in a query's first leaf every row is within reach. So divide
  // the rows into buckets, and drop those beyond the k-th lowest of the buckets' minimum totals: k
  // other rows come before them. k is raised by one for each row that the query skips.
  FNN_INLINE uint64_t without_far_rows(uint64_t near, double* totals, int64_t count) const {
    constexpr int kBuckets = 16, kVectors = kBuckets / D::kLanes;
    const int64_t needed = k_ + greater<int64_t>(filter_.skipped.size(), 0);
    if (D::kLanes < 4 || needed > 12 || filter_.allowed || filter_.groups) return near;
    if (count_all_bits(near) < needed + 8) return near;
    typename D::Vec least[kVectors];
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      least[v] = D::all(kInfinity), D::store(totals + count + v * D::kLanes, least[v]);
    }
    for (int first = 0; first < count; first += kBuckets) {
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v)
        least[v] = D::min(least[v], D::load(totals + first + v * D::kLanes));
    }
    alignas(kCacheLine) double each[kBuckets];
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) D::store(each + v * D::kLanes, least[v]);
    // Totals are not negative, so their bits compare as integers, which takes no branch.
    uint64_t bound = read_as<uint64_t>(&kInfinity);
    FNN_UNROLL
    for (int b = 0; b < kBuckets; ++b) {
      int reached = 0;
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v)
        reached += count_bits(D::at_most(least[v], D::all(each[b])));
      bound = lesser(bound, read_as<uint64_t>(each + b) | uint64_t(-int64_t(reached < needed)));
    }
    uint64_t within = 0;
    for (int first = 0; first < count; first += D::kLanes) {
      within |= uint64_t(D::at_most(D::load(totals + first), D::all(read_as<double>(&bound))))
                << first;
    }
    return near & within;
  }

  const Task& task_;
  const int64_t query_;
  const Tree& tree_;
  const Metric metric_;
  const double* const point_;
  double* const room_;  // for one row
  const int64_t width_, k_, budget_;
  const bool may_tighten_;  // then the order of the boxes matters
  const Filter filter_;
  Collector collector_;
  double reach_;
  int64_t visited_ = 0;
};

template <class D, class T, class Metric>
bool search_tree_for(const Task& task, const Metric& metric) {
  constexpr int64_t kAhead = 4, kElementsBetweenChecks = 1 << 20;
  // Each list is built in a small buffer and then copied, because consecutive queries write to
  // scattered parts of the output.
  const int64_t k = task.k(), width = task.job.rows.width;
  Buffer<double> room(2 * width), keys(k);
  Buffer<int64_t> rows(k);
  if (!room || !keys || !rows) return false;
  for (int64_t i = 0, elements = 0; i < task.size(); ++i) {
    if (i + kAhead < task.size()) {
      prefetch_row(task.job.queries, task.query(i + kAhead)), task.prefetch_query(i + kAhead);
    }
    const double* point = read_row(task.job.queries, task.query(i), room);
    const Collector collector = task.collector(i, keys, rows);
    const int64_t outcome =
        TreeSearch<D, T, Metric>(task, metric, i, point, room + width, collector).run();
    for (int64_t place = 0; place < k; ++place) {
      task.keys(i)[place] = keys[place], task.rows(i)[place] = rows[place];
    }
    task.report(i, outcome);
    elements += (outcome < 0 ? task.job.budget : outcome) * width;
    if (elements < kElementsBetweenChecks) continue;
    if (task.should_stop()) break;
    elements = 0;
  }
  return true;
}

// It fails under a metric that allows no tree.
template <class D>
bool search_tree(void* job, int64_t number) {
  const Task task(job, number);
  bool is_done = false;
  with_metric(task.job.metric, [&](auto metric) {
    if constexpr (decltype(metric)::kAllowsTree) {
      is_done = with_tree_type(task.job.rows, [&](auto type) {
        return search_tree_for<D, decltype(type)>(task, metric);
      });
    }
  });
  return is_done;
}

inline const int32_t* order_of_tree(const void* engine, int64_t* positions) {
  const Tree& tree = *static_cast<const Tree*>(engine);
  return *positions = tree.rows.count, tree.order;
}

// Finds each query's position in the tree by descending to the nearest box. Queries that are
// searched in that order find most of their leaves in the cache.
template <class D>
bool locate_in_tree(void* job, int64_t number) {
  constexpr int64_t kNearEnough = 512;  // rows
  constexpr int kGroup = 16;  // queries that descend together, since each step waits for the last
  const Task task(job, number);
  const Tree& tree = *static_cast<const Tree*>(task.job.engine);
  const int64_t width = tree.rows.width;
  Buffer<double> room(kGroup * width);
  if (!room) return false;
  with_tree_type(tree.rows, [&](auto type) {
    for (int64_t first = 0; first < task.size(); first += kGroup) {
      const int size = int(lesser<int64_t>(kGroup, task.size() - first));
      const double* points[kGroup];
      const Node* nodes[kGroup];
      int children[kGroup] = {};
      for (int i = 0; i < size; ++i) {
        points[i] = read_row(task.job.queries, task.query(first + i), room + i * width);
        nodes[i] = tree.root;
      }
      for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (int i = 0; i < size; ++i) {
          const Node* node = nodes[i]->inner[children[i]];
          if (!node || nodes[i]->positions(children[i]).size() <= kNearEnough) continue;
          BoxTotals<D> boxes;
          boxes.template measure<decltype(type)>(SquaredEuclidean(), *node, points[i], width);
          nodes[i] = node, children[i] = boxes.nearest_of((1u << node->children) - 1);
          has_moved = true;
        }
      }
      for (int i = 0; i < size; ++i) task.report(first + i, nodes[i]->begin[children[i]]);
    }
  });
  return true;
}

}  // namespace
