// The tile, or micro-kernel: a few queries against panels of rows, with every score kept in a
// register.
// panels.hpp describes the layout, and the traits of a tile.
#pragma once

#include "screen/panels.hpp"

namespace {

// How a panel's sums are kept: in whole lanes, in their halves over one run or several, or in
// floats over several runs.
enum class Sums { kLanes, kOneRun, kRuns, kFloatRuns };

template <class Tile, bool kInHalves>
struct SumOf {
  using Type = typename Tile::Vec;
};
template <class Tile>
struct SumOf<Tile, true> {
  using Type = typename Tile::Halves;
};

template <class Tile, int kQueries, bool kInHalves = false>
struct TileScores {
  using Vec = typename Tile::Vec;
  using Word = typename Tile::Word;
  static constexpr int kVectors = Tile::kVectors, kRows = Tile::kLanes * kVectors;

  template <class Action>
  FNN_INLINE void each(Action action) {
    FNN_UNROLL
    for (int q = 0; q < kQueries; ++q) {
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v) at[q][v] = action(at[q][v], q, v);
    }
  }

  // `panel` points at the rows' first words.
  FNN_INLINE void add_words(const Word* panel, const Word* const* queries, Range words) {
    int64_t word = words.begin;
    panel += word * kRows;
    do {
      Vec rows[kVectors];
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v) rows[v] = Tile::load(panel + v * Tile::kLanes);
      FNN_UNROLL
      for (int q = 0; q < kQueries; ++q) {
        const Vec query = Tile::broadcast(queries[q] + word);
        FNN_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          if constexpr (kInHalves) {
            at[q][v] = Tile::add_pair_products(at[q][v], query, rows[v]);
          } else {
            at[q][v] = Tile::multiply_add(at[q][v], query, rows[v]);
          }
        }
      }
      panel += kRows;
    } while (++word < words.end);
  }

  typename SumOf<Tile, kInHalves>::Type at[kQueries][kVectors];
};

// Gives `consumer` the scores of each panel in turn. Returns the first panel that it did not reach,
// because its norm is above `safe_norm`.
template <class Tile, int kQueries, Sums kSums, class Consumer>
FNN_NOINLINE int64_t score_while_safe(const Panels<Tile>& panels, Range numbers,
                                      const typename Tile::Word* const* query_words,
                                      uint32_t safe_norm, Consumer& consumer) {
  using Layout = Panels<Tile>;
  using Vec = typename Tile::Vec;
  const int64_t words = panels.words, run_words = panels.run_words;
  const typename Tile::Word* queries[kQueries];
  FNN_UNROLL
  for (int q = 0; q < kQueries; ++q) queries[q] = query_words[q];
  const auto* panel = panels.panel(numbers.begin);
  for (int64_t number = numbers.begin; number < numbers.end; ++number) {
    constexpr bool kInHalves = kSums == Sums::kOneRun || kSums == Sums::kRuns;
    if (kInHalves && FNN_RARELY(panels.largest_norm(number) > safe_norm)) return number;
    const auto bias = [panel](int v) { return Tile::load(panel + v * Tile::kLanes); };
    const auto extra = [&](int q, int64_t which) {
      return Tile::broadcast(queries[q] + words + which);
    };
    TileScores<Tile, kQueries> scores = {};
    if constexpr (kSums == Sums::kLanes) {
      scores.each([&](Vec, [[maybe_unused]] int q, int v) {
        if constexpr (Layout::kSumsInHalves)
          return Tile::add(bias(v), extra(q, Layout::kStartWord));
        return bias(v);
      });
      scores.add_words(panel + Layout::kRows, queries, {0, words});
    } else if constexpr (kSums == Sums::kFloatRuns) {
      scores.each([&](Vec, int, int v) { return bias(v); });
      for (int64_t first = 0; first < words; first += kFloatRun) {
        TileScores<Tile, kQueries> run = {};
        run.each([](Vec, int, int) { return Tile::all(0); });
        run.add_words(panel + Layout::kRows, queries, {first, lesser(first + kFloatRun, words)});
        scores.each([&](Vec sum, int q, int v) {
          return Tile::multiply_add(sum, Tile::all(1), run.at[q][v]);
        });
      }
    } else {
      using Halves = typename Tile::Halves;
      TileScores<Tile, kQueries, true> halves = {};
      const auto sum_run = [&](int64_t run, Range part) FNN_INLINE_LAMBDA {
        halves.each(
            [&](Halves, int q, int) { return Halves(extra(q, Layout::kRunStartWords + run)); });
        halves.add_words(panel + Layout::kRows, queries, part);
      };
      if constexpr (kSums == Sums::kOneRun) {
        sum_run(0, {0, words});
        scores.each([&](Vec, int q, int v) { return Tile::add_halves(bias(v), halves.at[q][v]); });
      } else {
        scores.each([&](Vec, int, int v) { return bias(v); });
        for (int64_t first = 0, run = 0; first < words; first += run_words, ++run) {
          sum_run(run, {first, lesser(first + run_words, words)});
          scores.each(
              [&](Vec sum, int q, int v) { return Tile::add_halves(sum, halves.at[q][v]); });
        }
      }
    }
    consumer.take(number * Layout::kRows, scores);
    panel += (1 + words) * Layout::kRows;
  }
  return numbers.end;
}

// The same by a matrix unit, whose sums wrap as a vector's do. Its steps all have one length, so
// the last overlaps the one before, and has zeros for the queries' words that have been counted.
template <class Tile, class Consumer>
FNN_NOINLINE void score_by_matrices(const Panels<Tile>& panels, Range numbers,
                                    const typename Tile::Word* const* queries, Consumer& consumer) {
  constexpr int64_t kRows = Panels<Tile>::kRows, kStepsHeld = 16;
  const int64_t words = panels.words, steps = divide_up(words, Tile::kLanes);
  const int64_t length = divide_up(words, steps);
  const auto first_word = [=](int64_t step) { return lesser(step * length, words - length); };
  alignas(kCacheLine) typename Tile::Word held[kStepsHeld][kMaxQueries<Tile>][Tile::kLanes];
  TileScores<Tile, kMaxQueries<Tile>> scores;
  typename Tile::MatrixUnit unit(length);
  for (int64_t number = numbers.begin; number <= numbers.end; ++number) {
    const auto* panel = panels.panel(number);
    if (number < numbers.end) unit.start(panel);
    for (int64_t first = 0; first < steps && number < numbers.end; first += kStepsHeld) {
      const int64_t end = lesser(first + kStepsHeld, steps);
      const bool are_held = number > numbers.begin && steps <= kStepsHeld;
      for (int64_t step = first; !are_held && step < end; ++step) {
        const int64_t word = first_word(step);
        for (int q = 0; q < kMaxQueries<Tile>; ++q) {
          unit.copy(queries[q] + word, {step * length - word, length}, held[step - first][q]);
        }
      }
      for (int64_t step = first; step < end; ++step) {
        unit.multiply_add(held[step - first][0], panel + (1 + first_word(step)) * kRows);
      }
    }
    // The previous panel's scores are read while the unit works on this one's.
    if (number > numbers.begin) consumer.take((number - 1) * kRows, scores);
    if (number < numbers.end) unit.store(scores.at[0]);
  }
}

// Calls consumer.take(first position, scores) for each panel that holds any of `positions`.
template <class Tile, int kQueries, class Consumer>
FNN_INLINE void score_panels(const Panels<Tile>& panels, Range positions,
                             const typename Tile::Word* const* queries, Consumer& consumer) {
  using Layout = Panels<Tile>;
  const Range all{positions.begin / Layout::kRows, divide_up(positions.end, Layout::kRows)};
  if constexpr (kQueries > Tile::kQueries) {
    score_by_matrices(panels, all, queries, consumer);
  } else if constexpr (Layout::kSumsInHalves && kQueries > 1) {
    const auto in_lanes = score_while_safe<Tile, kQueries, Sums::kLanes, Consumer>;
    uint32_t safe = UINT32_MAX;
    for (int q = 0; q < kQueries; ++q) {
      safe = lesser(safe, queries[q][panels.words + Layout::kSafeNormWord]);
    }
    const auto in_halves = panels.words <= panels.run_words
                               ? score_while_safe<Tile, kQueries, Sums::kOneRun, Consumer>
                               : score_while_safe<Tile, kQueries, Sums::kRuns, Consumer>;
    for (int64_t next = all.begin; next < all.end;) {
      const int64_t unsafe = next = in_halves(panels, {next, all.end}, queries, safe, consumer);
      while (next < all.end && panels.largest_norm(next) > safe) ++next;
      if (next > unsafe) in_lanes(panels, {unsafe, next}, queries, 0, consumer);
    }
  } else {
    if constexpr (!Encoding<Tile>::kWhole) {
      const auto in_runs = score_while_safe<Tile, kQueries, Sums::kFloatRuns, Consumer>;
      if (panels.words > kFloatRun) return void(in_runs(panels, all, queries, 0, consumer));
    }
    score_while_safe<Tile, kQueries, Sums::kLanes>(panels, all, queries, 0, consumer);
  }
}

// The same for `size` queries, of which `queries` holds enough to fill the tile.
template <class Tile, class Consumer>
FNN_INLINE void score_tile(const Panels<Tile>& panels, Range positions, int64_t size,
                           const typename Tile::Word* const* queries, Consumer& consumer) {
  if (kMaxQueries<Tile> > Tile::kQueries && size > Tile::kQueries) {
    return score_panels<Tile, kMaxQueries<Tile>>(panels, positions, queries, consumer);
  }
  score_panels<Tile, Tile::kQueries>(panels, positions, queries, consumer);
}

// A consumer that keeps every score: query q's start at scores + q * stride.
template <class Tile>
struct AllScores {
  typename Panels<Tile>::Score* scores;
  int64_t stride;

  template <int kQueries>
  FNN_INLINE void take(int64_t position, TileScores<Tile, kQueries>& tile) {
    tile.each([&](typename Tile::Vec found, int q, int v) {
      return Tile::store(scores + q * stride + position + v * Tile::kLanes, found), found;
    });
  }
};

// Scores `count` points, whose words are `step` apart, against all the panels. `scores` has room
// for a whole number of tiles' rows, each as long as the panels.
template <class Tile>
void score_all(const Panels<Tile>& panels, const typename Tile::Word* words, int64_t step,
               int64_t count, typename Panels<Tile>::Score* scores) {
  const int64_t stride = panels.count * Panels<Tile>::kRows;
  const int64_t size = panels.queries_per_tile(count, stride);
  for (int64_t first = 0; first < count; first += size) {
    const typename Tile::Word* queries[kMaxQueries<Tile>];
    for (int q = 0; q < kMaxQueries<Tile>; ++q) {
      queries[q] = words + lesser(first + q, count - 1) * step;
    }
    AllScores<Tile> consumer{scores + first * stride, stride};
    score_tile(panels, {0, stride}, size, queries, consumer);
  }
}

}  // namespace
