// The table of engines, assembled from an instruction set's traits.
//
// `D` is a vector of doubles with the operations of OneDouble (base/doubles.hpp), in at most 8
// lanes. screen/panels.hpp describes the tiles; NoTile stands for one that the set lacks.
#pragma once

#include "engines/cell_search.hpp"
#include "engines/exact_scan.hpp"
#include "engines/inverted_search.hpp"
#include "engines/symmetric_scan.hpp"
#include "engines/tree_search.hpp"
#include "metrics/check.hpp"
#include "screen/head.hpp"
#include "screen/manhattan_bound.hpp"
#include "screen/product_bound.hpp"

namespace {

struct NoTile {
  static constexpr int kLanes = 0;
};

template <class Work, class Arguments>
constexpr fnn_rounds rounds_of() {
  return {[](const void* arguments) -> void* {
            Work* work = new Work;
            if (work && work->prepare(*static_cast<const Arguments*>(arguments))) return work;
            delete work;
            return nullptr;
          },
          [](void* work) { return static_cast<Work*>(work)->next_round(); },
          [](void* work, int64_t task) { return static_cast<Work*>(work)->run(task); },
          [](void* work) { delete static_cast<Work*>(work); }};
}

template <class Engine, class Tile>
constexpr fnn_engine tiled_engine(const char* name, fnn_task locate, fnn_rounds symmetric) {
  int64_t half_levels = 0;
  if constexpr (Encoding<Tile>::kWhole) half_levels = Tile::kHalfLevels;
  return {name,
          rounds_of<Engine, fnn_source>(),
          Engine::search,
          locate,
          symmetric,
          Tile::kQueries,
          Encoding<Tile>::kFeaturesAWord,
          half_levels,
          Tile::kFeaturesACycle,
          kMatrixSpeed<Tile>};
}

template <class D, class Tile, class Bound, bool kSymmetric = false>
constexpr fnn_engine scan_of([[maybe_unused]] const char* name) {
  if constexpr (Tile::kLanes == 0) {
    return {};
  } else {
    using AnyScreen = Screen<D, Tile, Bound>;
    fnn_rounds symmetric = {};
    if constexpr (kSymmetric) symmetric = rounds_of<SymmetricScan<D, AnyScreen>, fnn_job>();
    return tiled_engine<ScreenedScan<D, AnyScreen>, Tile>(name, nullptr, symmetric);
  }
}

template <class D, class Tile, class AnyScreen>
constexpr fnn_engine cells_of([[maybe_unused]] const char* name) {
  if constexpr (Tile::kLanes == 0) {
    return {};
  } else {
    using Engine = CellSearch<D, AnyScreen>;
    return tiled_engine<Engine, Tile>(name, Engine::locate, {});
  }
}

// constexpr, because code that ran at load time would use the instruction set before it is checked.
// A set has both integer tiles or neither.
template <class D, class Int8, class Int16, class Float, class ManhattanTile>
constexpr fnn_kernels kernels_of(const char* name) {
  using Whole = WholeEuclideanBound;
  return {name,
          check_values<D>,
          compute_norms<D>,
          {
              {"exact",
               {},
               ExactScan<D>::search,
               nullptr,
               {},
               ExactScan<D>::kQueries,
               1,
               0,
               greater(2, D::kLanes),
               0},
              {"tree",
               rounds_of<Tree, fnn_source>(),
               search_tree<D>,
               locate_in_tree<D>,
               {},
               1,
               1,
               0,
               greater(2, D::kLanes),
               0},
              {"inverted",
               rounds_of<InvertedIndex<Float>, fnn_source>(),
               InvertedSearch<D, Float>::search,
               nullptr,
               {},
               1,
               1,
               0,
               Float::kFeaturesACycle,
               0},
              scan_of<D, Int8, Whole, true>("int8"),
              scan_of<D, Int16, Whole, true>("int16"),
              scan_of<D, Float, FloatEuclideanBound>("float32"),
              cells_of<D, Int8, Screen<D, Int8, Whole>>("int8 cells"),
              cells_of<D, Int16, Screen<D, Int16, Whole>>("int16 cells"),
              cells_of<D, Int8, HeadScreen<D, Int8, Int16>>("head cells"),
              scan_of<D, Int8, ProductBound<WholeScores>>("int8 product"),
              scan_of<D, Int16, ProductBound<WholeScores>>("int16 product"),
              scan_of<D, Float, ProductBound<FloatScores>>("float32 product"),
              scan_of<D, ManhattanTile, ManhattanBound>("int8 manhattan"),
          }};
}

}  // namespace
