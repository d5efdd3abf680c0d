// The engine that screens only those leaves of a tree which could hold a neighbour.
//
// From about six features a query must open many leaves, and reading them is the cost. So a task's
// queries, which lie close together, go down the tree as a crowd, and share each leaf in the tile.
//
// A query first scans its *home*, a nearby node that can fill its list, and then rings of leaves
// around it: those whose boxes' totals lie in (inner, outer]. Each ring starts where the last one
// ended, so no leaf is scanned twice. The last one ends at the limit of a list of exact keys, and
// tree_search.hpp shows why no row of a box beyond that can matter.
#pragma once

#include "screening.hpp"
#include "tree_search.hpp"

namespace {

// A tree, and its rows packed in the tree's order.
template <class D, class Tile>
class ScreenedTree : public Tree {
 public:
  bool prepare(const fnn_matrix& matrix, int threads, int64_t screened_leaf) {
    return Tree::prepare(matrix, threads, screened_leaf) &&
           packed.prepare(matrix, order, matrix.count, true);
  }
  int64_t next_round() {
    const int64_t tasks = is_grown_ ? 0 : Tree::next_round();
    is_grown_ = !tasks;
    return is_grown_ ? packed.next_round() : tasks;
  }
  bool build(int64_t task) { return is_grown_ ? packed.build(task) : Tree::build(task); }

  PackedRows<D, Tile> packed;

 private:
  bool is_grown_ = false;
};

template <class D, class Tile>
class CrowdWalk {
  static constexpr int64_t kPanelRows = PackedRows<D, Tile>::kPanelRows;

 public:
  static bool search(void* job, int64_t number) {
    const Task task(job, number);
    CrowdWalk walk(task);
    return with_type(task.job.rows, [&](auto type) { return walk.template run<decltype(type)>(); });
  }

 private:
  struct Walker {
    Range home;
    double inner, outer;
  };
  // A query at a node, and a bit for each child that it enters.
  struct Member {
    int32_t query;
    unsigned children;
  };

  explicit CrowdWalk(const Task& task)
      : task_(task),
        tree_(*static_cast<const ScreenedTree<D, Tile>*>(task.job.engine)),
        count_(task.size()),
        width_(tree_.rows.width),
        screening_(task, tree_.packed),
        points_(count_ * width_),
        walkers_(count_),
        members_(count_ * (kDeepestNode + 2)) {}

  template <class T>
  bool run() {
    // As shares of the limit. The nearest ring lowers the limit, which makes the wide one smaller.
    constexpr double kRingEnds[] = {0.2, 1};
    if (!points_ || !walkers_ || !members_) return false;
    if (!screening_.start(tree_.largest_leaf / kPanelRows + 2)) return false;
    for (int32_t i = 0; i < count_; ++i) {
      read_row(task_.job.queries, task_.query(i), points_ + i * width_);
      const Range home = descend<D, T>(tree_, points_ + i * width_, 0, 2 * task_.job.k + 16);
      walkers_[i] = {home, -1, -1};
      members_[i].query = i;
    }
    visit<T, true>(*tree_.root, members_, count_);
    for (const double share : kRingEnds) {
      screening_.measure();
      for (int64_t i = 0; i < count_; ++i) {
        walkers_[i].inner = walkers_[i].outer;
        walkers_[i].outer = share * screening_.limit(i);
      }
      visit<T, false>(*tree_.root, members_, count_);
    }
    screening_.finish();
    return true;
  }

  template <class T, bool kAtHome>
  void visit(const Node& node, Member* crowd, int64_t size) {
    if (size * width_ > 256 && task_.should_stop()) return;
    unsigned leaves = 0, entered = 0;
    for (int c = 0; c < node.children; ++c) leaves |= unsigned(!node.inner[c]) << c;
    for (int64_t n = 0; n < size; ++n) {
      const Walker& walker = walkers_[crowd[n].query];
      unsigned home = 0;
      if (walker.home.overlaps({node.begin[0], node.begin[node.children]})) {
        for (int c = 0; c < node.children; ++c) {
          home |= unsigned(walker.home.overlaps(node.positions(c))) << c;
        }
      }
      if (kAtHome) {
        crowd[n].children = home;
      } else {
        BoxTotals<D> boxes;
        boxes.template measure<T>(SquaredEuclidean(), node, points_ + crowd[n].query * width_,
                                  width_);
        const unsigned scanned = leaves & (home | boxes.within(walker.inner));
        crowd[n].children = boxes.within(walker.outer) & ~scanned;
      }
      entered |= crowd[n].children;
    }

    Member* part = crowd + size;
    for (entered &= (1u << node.children) - 1; entered; entered &= entered - 1) {
      const int child = lowest_bit(entered);
      int64_t part_size = 0;
      for (int64_t n = 0; n < size; ++n) {
        part[part_size].query = crowd[n].query;
        part_size += crowd[n].children >> child & 1;
      }
      if (node.inner[child]) {
        visit<T, kAtHome>(*node.inner[child], part, part_size);
      } else {
        scan_leaf(node.positions(child), part, part_size, kAtHome);
      }
    }
  }

  void scan_leaf(Range leaf, const Member* crowd, int64_t size, bool at_home) {
    // At home there is no bar yet, and bars rise only between pieces.
    int64_t length = at_home ? 64 : leaf.size();
    for (int64_t begin = leaf.begin; begin < leaf.end; length *= 3) {
      const int64_t end = lesser(divide_up(begin + length, kPanelRows) * kPanelRows, leaf.end);
      screening_.scan(
          size, [crowd](int64_t n) { return crowd[n].query; }, {begin, end}, task_.job.k);
      begin = end;
    }
  }

  const Task& task_;
  const ScreenedTree<D, Tile>& tree_;
  const int64_t count_, width_;
  Screening<D, Tile> screening_;
  Buffer<double> points_;
  Buffer<Walker> walkers_;
  Buffer<Member> members_;  // a crowd for each level of the walk
};

}  // namespace
