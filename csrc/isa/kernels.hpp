// The table of engines, assembled from an instruction set's traits.
//
// `D` is a vector of doubles with the operations of OneDouble (base/doubles.hpp), in at most 8
// lanes. screen/panels.hpp describes the tiles; NoTile stands for one that the set lacks.
#pragma once

#include "engines/cell_search.hpp"
#include "engines/exact_scan.hpp"
#include "engines/inverted_search.hpp"
#include "engines/short_scan.hpp"
#include "engines/sparse_sweep.hpp"
#include "engines/symmetric_scan.hpp"
#include "engines/tree_search.hpp"
#include "metrics/check.hpp"
#include "metrics/standardise.hpp"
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

constexpr fnn_engine engine_of(const char* name, fnn_rounds build, fnn_task search,
                               int64_t tile_queries, double features_per_cycle) {
  fnn_engine engine = {};
  engine.name = name, engine.build = build, engine.search = search;
  engine.max_features = INT64_MAX, engine.features_per_word = 1;
  engine.tile_queries = tile_queries, engine.features_per_cycle = features_per_cycle;
  return engine;
}

// For an engine that orders its rows so that near ones lie together.
constexpr fnn_engine with_order(fnn_engine engine, fnn_task locate,
                                decltype(fnn_engine::order) order) {
  return engine.locate = locate, engine.order = order, engine;
}

template <class Engine, class AnyScreen>
constexpr fnn_engine screened_engine(const char* name) {
  using Tile = typename AnyScreen::Tile;
  fnn_engine engine = engine_of(name, rounds_of<Engine, fnn_source>(), Engine::search,
                                Tile::kQueries, Tile::kFeaturesPerCycle);
  engine.max_features = AnyScreen::kMaxFeatures;
  engine.features_per_word = Encoding<Tile>::kFeaturesPerWord;
  if constexpr (Encoding<Tile>::kWhole) engine.half_levels = Tile::kHalfLevels;
  if constexpr (kMatrixSpeed<Tile> != 0) {
    engine.matrix_queries = kMaxQueries<Tile>;
    engine.min_matrix_features = (Tile::MatrixUnit::kMinWords - 1) * engine.features_per_word + 1;
    engine.matrix_features_per_cycle = kMatrixSpeed<Tile>;
  }
  return engine;
}

template <class D, class Tile, class Bound, bool kSymmetric = false>
constexpr fnn_engine scan_of([[maybe_unused]] const char* name) {
  fnn_engine engine = {};
  if constexpr (Tile::kLanes != 0) {
    using AnyScreen = Screen<D, Tile, Bound>;
    engine = screened_engine<ScreenedScan<D, AnyScreen>, AnyScreen>(name);
    if constexpr (kSymmetric) {
      engine.search_symmetric = rounds_of<SymmetricScan<D, AnyScreen>, fnn_job>();
    }
  }
  return engine;
}

template <class D, class Tile, class Bound>
constexpr fnn_engine short_scan_of([[maybe_unused]] const char* name) {
  fnn_engine engine = {};
  if constexpr (Tile::kLanes != 0) {
    engine = screened_engine<ShortScan<D, Screen<D, Tile, Bound>>, Screen<D, Tile, Bound>>(name);
    engine.matrix_queries = engine.min_matrix_features = 0;
  }
  return engine;
}

template <class D, class Tile, class AnyScreen>
constexpr fnn_engine cells_of([[maybe_unused]] const char* name) {
  if constexpr (Tile::kLanes == 0) {
    return {};
  } else {
    using Engine = CellSearch<D, AnyScreen>;
    return with_order(screened_engine<Engine, AnyScreen>(name), Engine::locate, Engine::order);
  }
}

// constexpr, because code that ran at load time would use the instruction set before it is checked.
// A set has both integer tiles or neither.
template <class D, class Int8, class Int16, class Float, class ManhattanTile>
constexpr fnn_kernels kernels_of(const char* name) {
  using Whole = WholeEuclideanBound;
  constexpr double kExactSpeed = greater(2, D::kLanes);
  return {name,
          kKeyNames,
          kCollectorNames,
          check_values<D>,
          compute_norms<D>,
          sum_columns,
          standardise,
          {
              engine_of("exact", {}, ExactScan<D>::search, ExactScan<D>::kQueries, kExactSpeed),
              with_order(
                  engine_of("tree", rounds_of<Tree, fnn_source>(), search_tree<D>, 1, kExactSpeed),
                  locate_in_tree<D>, order_of_tree),
              engine_of("inverted", rounds_of<InvertedIndex<Float>, fnn_source>(),
                        InvertedSearch<D, Float>::search, 1, Float::kFeaturesPerCycle),
              engine_of("sweep", rounds_of<SparseSweep<D>, fnn_source>(), SparseSweep<D>::search, 1,
                        kExactSpeed),
              short_scan_of<D, Int8, Whole>("int8 short"),
              short_scan_of<D, Float, FloatEuclideanBound>("float32 short"),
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
