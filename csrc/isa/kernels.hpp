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

constexpr fnn_engine engine_of(const char* name, fnn_rounds build, fnn_task search, fnn_task locate,
                               int64_t tile_queries, double features_per_cycle) {
  return {name, build, search, locate, {}, INT64_MAX, tile_queries, 1, 0, features_per_cycle,
          0,    0,     0};
}

template <class Engine, class AnyScreen>
constexpr fnn_engine screened_engine(const char* name, fnn_task locate) {
  using Tile = typename AnyScreen::Tile;
  fnn_engine engine = engine_of(name, rounds_of<Engine, fnn_source>(), Engine::search, locate,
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
    engine = screened_engine<ScreenedScan<D, AnyScreen>, AnyScreen>(name, nullptr);
    if constexpr (kSymmetric) {
      engine.search_symmetric = rounds_of<SymmetricScan<D, AnyScreen>, fnn_job>();
    }
  }
  return engine;
}

template <class D, class Tile, class AnyScreen>
constexpr fnn_engine cells_of([[maybe_unused]] const char* name) {
  if constexpr (Tile::kLanes == 0) {
    return {};
  } else {
    using Engine = CellSearch<D, AnyScreen>;
    return screened_engine<Engine, AnyScreen>(name, Engine::locate);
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
          {
              engine_of("exact", {}, ExactScan<D>::search, nullptr, ExactScan<D>::kQueries,
                        kExactSpeed),
              engine_of("tree", rounds_of<Tree, fnn_source>(), search_tree<D>, locate_in_tree<D>, 1,
                        kExactSpeed),
              engine_of("inverted", rounds_of<InvertedIndex<Float>, fnn_source>(),
                        InvertedSearch<D, Float>::search, nullptr, 1, Float::kFeaturesPerCycle),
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
