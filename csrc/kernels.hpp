// Assembles an instruction set's table from its traits.
//
// `D` is a vector of doubles with the operations of OneDouble (support.hpp), in at most 8 lanes.
// The tiles' traits are described in tile.hpp; NoTile stands for a screen that the set lacks.
#pragma once

#include "exact_scan.hpp"
#include "inverted_search.hpp"
#include "screened_scan.hpp"
#include "survey.hpp"
#include "tree_search.hpp"

namespace {

struct NoTile {
  static constexpr int kLanes = 0;
};

template <class Engine, class Source, class... Arguments>
void* create(const Source* source, Arguments... arguments) {
  Engine* engine = new Engine;
  if (engine && engine->prepare(*source, arguments...)) return engine;
  delete engine;
  return nullptr;
}

template <class Engine>
constexpr fnn_engine engine_of(fnn_task search) {
  return {[](void* engine) { return static_cast<Engine*>(engine)->next_round(); },
          [](void* engine, int64_t task) { return static_cast<Engine*>(engine)->build(task); },
          search, [](void* engine) { delete static_cast<Engine*>(engine); }};
}

template <class D, class Tile>
constexpr fnn_screen screen_of() {
  if constexpr (Tile::kLanes == 0) {
    return {};
  } else {
    using Packed = PackedRows<D, Tile>;
    return {create<Packed, fnn_matrix, const int64_t*, int64_t, bool>,
            engine_of<Packed>(ScreenedScan<D, Tile>::search), Tile::kQueries,
            FloatBound::kMostTerms, Tile::kFeaturesACycle};
  }
}

// constexpr, because code that ran at load time would use the instruction set before it is checked.
template <class D, class Int8Tile, class Int16Tile, class FloatTile>
constexpr fnn_kernels kernels_of(const char* name) {
  using Inverted = InvertedIndex<FloatTile>;
  return {name,
          survey_task<D>,
          ExactScan<D>::search,
          ExactScan<D>::kQueries,
          {screen_of<D, Int8Tile>(), screen_of<D, Int16Tile>(), screen_of<D, FloatTile>()},
          create<Tree, fnn_matrix, int>,
          engine_of<Tree>(search_tree<D>),
          locate_in_tree<D>,
          create<Inverted, fnn_csr, int64_t, bool>,
          engine_of<Inverted>(InvertedSearch<FloatTile>::search)};
}

}  // namespace
