// Narrow points, laid out as the tile reads them.
//
// A point is cut into words of a few features. A panel holds kLanes * kVectors rows: first each
// row's bias, then each row's first word, and so on. A tile's traits give
//   Element, Word           int8_t, int16_t or float; uint32_t, or uint64_t for wider lanes
//   Vec, kLanes             a vector of words or scores, and how many it holds
//   kQueries, kVectors      the shape of the tile, which must fit in the registers
//   load, broadcast         of words. A bias is a word that holds a score in its low 32 bits.
//   all, store              of scores, which `store` writes side by side
//   multiply_add(s, q, x)   s plus, in each lane, the dot product of the words q and x; in a tile
//                           for Manhattan, s minus the sum of their absolute differences
//   max(a, b), above(a, b)  lane by lane; `above` returns a bit mask
//   add(a, b)               lane by lane, wrapping; integer dot products only
//   kHalfLevels             integers only: the most that multiply_add takes without saturating
//   kUnsigned               which side's coordinates must be shifted to start at 0
//   kFeaturesPerCycle       a rough speed, for the planner
//   kComplemented           optional: a Vec holds ~score, so its biases are stored that way
// A tile whose rows alone are unsigned sums byte products in 16-bit halves of its lanes, with
//   Halves                       the type of a vector of them
//   add_pair_products(s, q, x)   s plus, in each half, the dot product of two bytes; wrapping
//   add_halves(s, h)             s plus, in each lane, both signed halves of h
//   add_pair_squares(s, x, m)    s plus, in each half, the squares of two bytes of x - m;
//                                unsigned and saturating
// A tile may also have a MatrixUnit, which takes kLanes queries and up to kLanes words in a step.
// It then has a speed, kMatrixFeaturesPerCycle, and the unit has
//   pays(rows, words)            whether it is faster than vectors at this size
//   kMinWords                    the fewest words for which that can be true
//   MatrixUnit(n)                sets it up for steps of n words
//   copy(words, wanted, to)      copies kLanes words; those outside `wanted` become 0, unread
//   start(biases)                starts every query's sums from a panel's biases
//   multiply_add(queries, rows)  one step; each query has kLanes words
//   store(sums)                  writes the sums, one query after another
#pragma once

#include "base/memory.hpp"

namespace {

enum class Unsigned { kNeither, kQueries, kRows, kBoth };

// Floats are summed in runs of this many, so that in a wide row none is rounded very often.
constexpr int64_t kFloatRun = 512;

// The most additions that any product of a float score passes through.
constexpr int64_t float_additions(int64_t width) {
  return width <= kFloatRun ? width : kFloatRun + divide_up(width, kFloatRun);
}

template <class Tile, class = void>
constexpr bool kIsComplemented = false;
template <class Tile>
constexpr bool kIsComplemented<Tile, decltype(void(Tile::kComplemented))> = Tile::kComplemented;

template <class Tile, class = void>
constexpr int kMatrixSpeed = 0;
template <class Tile>
constexpr int kMatrixSpeed<Tile, decltype(void(Tile::kMatrixFeaturesPerCycle))> =
    Tile::kMatrixFeaturesPerCycle;

template <class Tile>
constexpr int kMaxQueries = kMatrixSpeed<Tile> ? Tile::kLanes : Tile::kQueries;

template <class Element>
struct ScoreOf {
  using Type = int32_t;
};
template <>
struct ScoreOf<float> {
  using Type = float;
};

// Turns a point's whole coordinates into a tile's elements.
template <class Tile>
struct Encoding {
  using Element = typename Tile::Element;
  static constexpr bool kWhole = sizeof(Element) < sizeof(float);
  static constexpr int64_t kFeaturesPerWord = sizeof(typename Tile::Word) / sizeof(Element);
  static constexpr bool shifts(Unsigned side) {
    return Tile::kUnsigned == side || Tile::kUnsigned == Unsigned::kBoth;
  }

  // Pads with coordinates of 0 up to `padded` features. Returns what must be added to a dot product
  // with this point, modulo 2^32, to cancel the shift of the other side.
  template <Unsigned kSide>
  static FNN_INLINE int32_t encode(const double* __restrict coordinates, int64_t width,
                                   int64_t padded, int32_t half_levels,
                                   Element* __restrict elements) {
    const int32_t shift = shifts(kSide) ? half_levels : 0;
    uint32_t sum = 0;
    for (int64_t j = 0; j < width; ++j) {
      if constexpr (kWhole) {
        const int32_t coordinate = int32_t(coordinates[j]);
        elements[j] = Element(coordinate + shift), sum += uint32_t(coordinate);
      } else {
        elements[j] = Element(coordinates[j]);
      }
    }
    for (int64_t j = width; j < padded; ++j) elements[j] = Element(shift);
    const bool other_shifts = Tile::kUnsigned != Unsigned::kNeither && !shifts(kSide);
    return other_shifts ? int32_t(0u - sum * uint32_t(half_levels)) : 0;
  }
};

// Why 16 bits can be enough. Over a *run* of words, each half of a lane sums the products of half
// the run's features. The additions wrap, and start from what cancels the rows' shift, so the half
// ends at its true dot product if that fits in 16 bits. By Cauchy-Schwarz it does whenever the
// squared norms of those features, in the query and in the row, multiply to at most 32767^2. Each
// panel keeps its largest such norm, and each query the largest that is safe with its own.
template <class Tile>
class Panels {
 public:
  using Element = typename Tile::Element;
  using Word = typename Tile::Word;
  using Score = typename ScoreOf<Element>::Type;
  static constexpr int64_t kLanes = Tile::kLanes, kRows = kLanes * Tile::kVectors;
  static constexpr int64_t kFeaturesPerWord = Encoding<Tile>::kFeaturesPerWord;
  static constexpr bool kSumsInHalves = Tile::kUnsigned == Unsigned::kRows;
  // What follows a query's words if kSumsInHalves: where a 32-bit sum starts, the largest safe norm
  // of a panel, and where each run's halves start.
  enum { kStartWord, kSafeNormWord, kRunStartWords };

  void shape(int64_t features, int32_t levels, int64_t words_per_run) {
    width = features, half_levels = levels, run_words = words_per_run;
    words = divide_up(width, kFeaturesPerWord);
    query_words = words + (kSumsInHalves ? kRunStartWords + divide_up(words, run_words) : 0);
  }

  bool allocate(int64_t positions) {
    count = divide_up(positions, kRows);
    return words_.allocate(count * panel_words()) && norms_.allocate(kSumsInHalves ? count : 0);
  }

  const Word* panel(int64_t number) const { return words_ + number * panel_words(); }
  int64_t panel_words() const { return (1 + words) * kRows; }
  int64_t padded_width() const { return words * kFeaturesPerWord; }
  uint32_t largest_norm(int64_t number) const { return norms_[number]; }

  // How many of these queries to score together against this many rows.
  int64_t queries_per_tile([[maybe_unused]] int64_t queries, [[maybe_unused]] int64_t rows) const {
    if constexpr (kMatrixSpeed<Tile> != 0) {
      if (queries > Tile::kQueries && Tile::MatrixUnit::pays(rows, words)) return kMaxQueries<Tile>;
    }
    return Tile::kQueries;
  }

  // Fills a range of panels. coordinates_of(position, bias) returns a point and sets its bias, or
  // returns null for padding, whose scores are low but must still be ignored.
  template <class CoordinatesOf>
  FNN_INLINE bool fill(Range panels, CoordinatesOf coordinates_of) {
    const int64_t padded = padded_width();
    Buffer<Element> elements(kLanes * padded);
    if (!elements) return false;
    Word biases[kLanes] = {};
    for (int64_t position = panels.begin * kRows; position < panels.end * kRows; ++position) {
      const int64_t lane = position % kLanes;
      Score bias = -(1 << 30);
      const double* coordinates = coordinates_of(position, bias);
      const int32_t unshift = Encoding<Tile>::template encode<Unsigned::kRows>(
          coordinates, coordinates ? width : 0, padded, half_levels, elements + lane * padded);
      if constexpr (Encoding<Tile>::kWhole) bias = Score(uint32_t(bias) + uint32_t(unshift));
      if constexpr (kIsComplemented<Tile>) bias = ~bias;
      biases[lane] = read_as<uint32_t>(&bias);
      if (lane == kLanes - 1) put(position - lane, biases, elements);
      if constexpr (kSumsInHalves) {
        if (position % kRows == kRows - 1) note_largest_norm(position / kRows);
      }
    }
    return true;
  }

  // Writes `query_words` words.
  FNN_INLINE void encode_query(const double* coordinates, Word* query) const {
    auto* elements = static_cast<Element*>(static_cast<void*>(query));
    [[maybe_unused]] const int32_t unshift = Encoding<Tile>::template encode<Unsigned::kQueries>(
        coordinates, width, padded_width(), half_levels, elements);
    if constexpr (kSumsInHalves) {
      Word* extras = query + words;
      int64_t largest = 1;
      for (int64_t first = 0, run = 0; first < words; first += run_words, ++run) {
        int32_t sums[4] = {}, squares[4] = {};
        for (int64_t j = 4 * first; j < 4 * lesser(first + run_words, words); j += 4) {
          for (int i = 0; i < 4; ++i) {
            sums[i] += elements[j + i], squares[i] += elements[j + i] * elements[j + i];
          }
        }
        const auto start = [&](int32_t sum) { return uint32_t(uint16_t(-half_levels * sum)); };
        extras[kRunStartWords + run] = start(sums[0] + sums[1]) | start(sums[2] + sums[3]) << 16;
        largest =
            greater<int64_t>(largest, greater(squares[0] + squares[1], squares[2] + squares[3]));
      }
      extras[kStartWord] = Word(unshift);
      // A panel's norm of 65535 has saturated, and is safe with no query.
      extras[kSafeNormWord] = Word(lesser<int64_t>(65534, 32767 * 32767 / largest));
    }
  }

  int64_t width, words, query_words, run_words, count;
  int32_t half_levels;

 private:
  // Writes a vector's rows together. A wide panel would leave the cache between one and the next.
  FNN_INLINE void put(int64_t first, const Word* biases, const Element* elements) {
    Word* vector = words_ + first / kRows * panel_words() + first % kRows;
    memcpy(vector, biases, sizeof(Word) * kLanes);
    for (int64_t word = 0, total = words; word < total; ++word) {
      vector += kRows;
      FNN_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        vector[lane] = read_as<Word>(elements + (lane * total + word) * kFeaturesPerWord);
      }
    }
  }

  void note_largest_norm(int64_t number) {
    const auto middle = Tile::all(int32_t(0x01010101u * uint32_t(half_levels)));
    uint16_t largest = 0;
    for (int64_t first = 0; first < words; first += run_words) {
      for (int v = 0; v < Tile::kVectors; ++v) {
        auto squares = typename Tile::Halves(Tile::all(0));
        for (int64_t word = first; word < lesser(first + run_words, words); ++word) {
          const auto rows = Tile::load(panel(number) + (1 + word) * kRows + v * kLanes);
          squares = Tile::add_pair_squares(squares, rows, middle);
        }
        uint16_t halves[2 * kLanes];
        memcpy(halves, &squares, sizeof halves);
        for (const uint16_t half : halves) largest = greater(largest, half);
      }
    }
    norms_[number] = largest;
  }

  Buffer<Word> words_;
  Buffer<uint16_t> norms_;
};

}  // namespace
