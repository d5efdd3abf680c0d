// Assembles an instruction set's table from its traits.
//
// `D` is a vector of doubles with the operations of OneDouble (support.hpp), in at most 8 lanes.
// The tiles' traits are described in tile.hpp; NoTile stands for a screen that the set lacks.
#pragma once

#include "exact_scan.hpp"
#include "inverted_search.hpp"
#include "screened_scan.hpp"
#include "screened_tree.hpp"
#include "survey.hpp"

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

template <class D, class AnyTree>
constexpr fnn_tree tree_of(fnn_task search) {
  return {create<AnyTree, fnn_matrix, int, int64_t>, engine_of<AnyTree>(search),
          locate_in_tree<D, AnyTree>};
}

template <class D, class Tile>
constexpr fnn_screen screen_of() {
  if constexpr (Tile::kLanes == 0) {
    return {};
  } else {
    using Packed = PackedRows<D, Tile>;
    return {create<Packed, fnn_matrix, const int32_t*, int64_t, bool>,
            engine_of<Packed>(search_screened<D, Tile>), Tile::kQueries, FloatBound::kMostTerms,
            Tile::kFeaturesACycle};
  }
}

template <class D, class Tile, class Substitute>
constexpr fnn_tree screened_tree_of() {
  if constexpr (Tile::kLanes == 0) {
    return screened_tree_of<D, Substitute, Substitute>();
  } else {
    return tree_of<D, ScreenedTree<D, Tile>>(CrowdWalk<D, Tile>::search);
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
          tree_of<D, Tree>(search_tree<D>),
          // Where a tree prunes well, neighbours are often too close for int8 to tell apart.
          screened_tree_of<D, Int16Tile, FloatTile>(),
          Int16Tile::kLanes == 0 ? FNN_FLOAT32_SCREEN : FNN_INT16_SCREEN,
          create<Inverted, fnn_csr, int64_t, bool>,
          engine_of<Inverted>(InvertedSearch<FloatTile>::search)};
}

}  // namespace
