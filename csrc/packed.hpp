// The training rows, narrowed and laid out in the panels that the tile reads.
#pragma once

#include "grid.hpp"

namespace {

template <class Element>
struct BoundOf : IntegerBound {
  static constexpr bool kWhole = true;
};
template <>
struct BoundOf<float> : FloatBound {
  static constexpr bool kWhole = false;
};

template <class D, class Tile>
class PackedRows : public Allocated {
 public:
  using Element = typename Tile::Element;
  using Bound = BoundOf<Element>;
  using Score = typename Bound::Score;
  static constexpr int64_t kLanes = Tile::kLanes, kPanelRows = kLanes * Tile::kVectors;
  static constexpr int64_t kFeaturesAWord = 4 / sizeof(Element);

  // `subset` must outlive the build.
  bool prepare(const fnn_matrix& rows, const int32_t* subset, int64_t count, bool in_order) {
    rows_ = rows, subset_ = subset, count_ = count;
    words = divide_up(rows.width, kFeaturesAWord);
    panels = divide_up(count, kPanelRows);
    panels_a_task_ = 1 + (1 << 16) / (kPanelRows * (rows.width + 16));
    if constexpr (Bound::kWhole) half_levels_ = Bound::half_levels(rows.width, Tile::kHalfLevels);
    if constexpr (Tile::kUnsignedQueries) query_shift_ = int32_t(half_levels_);
    // Steps of the golden ratio spread any run of positions evenly over the rows. The first panels
    // are then a fair sample even of sorted data.
    stride_ = in_order ? 1 : int64_t(double(count) * 0.6180339887498949);
    positions_are_rows = in_order && !subset;
    while (common_divisor(stride_, count) != 1) ++stride_;
    return grid.fit(rows, half_levels_) && words_.allocate(panels * panel_words()) &&
           order.allocate(count) && residuals_.allocate(tasks());
  }

  int64_t next_round() {
    if (!started_) return started_ = true, tasks();
    for (int64_t task = 0; task < tasks(); ++task) residual = greater(residual, residuals_[task]);
    return 0;
  }

  bool build(int64_t task) {
    Scratch scratch(*this, kLanes);
    if (!scratch.ready()) return false;
    const int64_t begin = task * panels_a_task_ * kPanelRows;
    const int64_t end = lesser((task + 1) * panels_a_task_, panels) * kPanelRows;
    const int64_t filled = lesser(end, count_);
    for (int64_t position = begin, place = begin * stride_ % count_; position < filled;
         ++position) {
      order[position] = int32_t(subset_ ? subset_[place] : place);
      place += stride_ - (place + stride_ >= count_ ? count_ : 0);
    }
    residuals_[task] = with_type(rows_, [&](auto type) {
      return this->template pack<decltype(type)>({begin, end}, filled, scratch);
    });
    return true;
  }

  struct Scratch {
    explicit Scratch(const PackedRows& packed, int64_t points = 1)
        : point(packed.rows_.width), elements(points * packed.words * kFeaturesAWord) {}
    bool ready() const { return point && elements; }
    Buffer<double> point;
    Buffer<Element> elements;
  };

  Narrowed pack_query(const fnn_matrix& queries, int64_t query, Scratch& scratch,
                      uint32_t* packed) const {
    const Narrowed narrowed = with_type(queries, [&](auto type) {
      const auto* point = row_of<decltype(type)>(queries, query);
      Narrowed result = narrow(point, query_shift_, scratch.point, scratch.elements);
      result.overshoot = grid.overshoot(point);
      return result;
    });
    memcpy(packed, scratch.elements, size_t(4 * words));
    return narrowed;
  }

  Score certain_bar(double limit, Narrowed query) const {
    return Bound::certain_bar(limit, grid.scale(), query, residual, rows_.width);
  }

  const uint32_t* panel(int64_t number) const { return words_ + number * panel_words(); }
  int64_t panel_words() const { return (1 + words) * kPanelRows; }

  Grid<D> grid;
  bool positions_are_rows;
  int64_t words, panels;
  Buffer<int32_t> order;  // the row at each position
  double residual = 0;    // the largest of any row

 private:
  static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }
  int64_t tasks() const { return divide_up(panels, panels_a_task_); }

  // Positions from `filled` on are padding. Returns the largest residual.
  template <class T>
  double pack(Range positions, int64_t filled, Scratch& scratch) {
    const int64_t ahead = rows_.width * sizeof(T) > 512 ? 2 : 12;
    double largest = 0;
    Score biases[kLanes];
    for (int64_t position = positions.begin; position < positions.end; ++position) {
      const int64_t lane = position % kLanes;
      Element* elements = scratch.elements + lane * words * kFeaturesAWord;
      if (position < filled) {
        if (position + ahead < filled) prefetch_row<T>(rows_, order[position + ahead]);
        const Narrowed row = narrow(row_of<T>(rows_, order[position]), 0, scratch.point, elements);
        largest = greater(largest, row.residual);
        biases[lane] = bias(row, elements);
      } else {
        memset(elements, 0, size_t(4 * words));
        biases[lane] = Bound::kLowest;  // which passes no bar
      }
      if (lane == kLanes - 1) put(position - lane, biases, scratch.elements);
    }
    return largest;
  }

  FNN_INLINE Score bias(Narrowed row, const Element* elements) const {
    const int64_t width = rows_.width;
    if constexpr (Tile::kUnsignedQueries) {
      // Cancels what the queries' shift adds to the dot product, modulo 2^32.
      int32_t sum = 0;
      for (int64_t j = 0; j < width; ++j) sum += elements[j];
      return Score(uint32_t(Bound::bias(row, width)) - uint32_t(sum) * uint32_t(query_shift_));
    } else {
      return Bound::bias(row, width);
    }
  }

  template <class T>
  FNN_INLINE Narrowed narrow(const T* point, int32_t shift, double* coordinates,
                             Element* __restrict elements) const {
    const int64_t width = rows_.width;
    const Narrowed narrowed = grid.template narrow<Bound::kWhole>(point, coordinates);
    memset(elements + (words - 1) * kFeaturesAWord, 0, 4);
    for (int64_t j = 0; j < width; ++j) {
      elements[j] =
          Bound::kWhole ? Element(int32_t(coordinates[j]) + shift) : Element(coordinates[j]);
    }
    return narrowed;
  }

  // Writes a vector's rows together. A wide panel would leave the cache between one and the next.
  FNN_INLINE void put(int64_t first, const Score* biases, const Element* elements) {
    uint32_t* vector = words_ + first / kPanelRows * panel_words() + first % kPanelRows;
    memcpy(vector, biases, 4 * kLanes);
    for (int64_t word = 0, count = words; word < count; ++word) {
      vector += kPanelRows;
      FNN_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        vector[lane] = read_as<uint32_t>(elements + (lane * count + word) * kFeaturesAWord);
      }
    }
  }

  fnn_matrix rows_;
  const int32_t* subset_;
  int64_t count_, stride_, panels_a_task_;
  double half_levels_ = 0;
  int32_t query_shift_ = 0;
  bool started_ = false;
  Buffer<uint32_t> words_;
  Buffer<double> residuals_;
};

}  // namespace
