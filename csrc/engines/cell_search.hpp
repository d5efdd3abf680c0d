// The engine that screens only those cells which could hold a neighbour, nearest first.
//
// Cells are k-means clusters, like the lists of an IVF index. A task's queries lie close together,
// and those that need the same cell are scored against it together. A query skips a cell only if
// cells.hpp shows that none of its rows can score above the query's cutoff. Cutoffs only rise, so
// the tile would have dropped those rows too, and the check in screening.hpp covers both. No cell
// is scanned twice: a query's own cell is scanned first and its bound is set to infinity, and the
// loop over the other cells takes each once.
#pragma once

#include "screen/screening.hpp"
#include "tree/cells.hpp"

namespace {

template <class D, class AnyScreen>
class CellSearch : public Allocated {
  using Tile = typename AnyScreen::Tile;
  using Word = typename Tile::Word;

 public:
  bool prepare(const fnn_source& source) {
    wanted_cells_ = source.cells, threads_ = source.threads;
    return screen_.prepare(source);
  }

  int64_t next_round() {
    if (step_ == kScreen) {
      if (const int64_t tasks = screen_.next_round()) return tasks;
      if (!cells_.prepare(screen_.tiled(), wanted_cells_, threads_)) return -1;
      step_ = kCells;
    }
    if (step_ == kCells) {
      if (const int64_t tasks = cells_.next_round()) return tasks;
      step_ = kPanels;
      return cells_.lay_out(screen_.tiled()) ? screen_.tiled().pack_tasks() : -1;
    }
    return screen_.finish_packing(), 0;
  }

  bool run(int64_t task) {
    if (step_ == kScreen) return screen_.run(task);
    return step_ == kCells ? cells_.run(task) : screen_.tiled().pack(task);
  }

  static const int32_t* order(const void* engine, int64_t* positions) {
    const auto& tiled = static_cast<const CellSearch*>(engine)->screen_.tiled();
    return *positions = tiled.count, tiled.order;
  }

  static bool locate(void* context, int64_t number) {
    const Task task(context, number);
    const auto& engine = *static_cast<const CellSearch*>(task.job.engine);
    const int64_t stride = engine.screen_.query_words();
    Buffer<Word> words(task.size() * stride);
    return words &&
           engine.screen_.encode_queries(
               task.job.queries, task.size(), [&](int64_t i) { return task.query(i); }, words,
               [](int64_t, const auto&) {}) &&
           engine.cells_.for_each_nearest(words, stride, task.size(),
                                          [&](int64_t i, int32_t own, auto) {
                                            task.report(i, engine.cells_.positions[own].begin);
                                          });
  }

  static bool search(void* context, int64_t number) {
    const Task task(context, number);
    return Block(task, *static_cast<const CellSearch*>(task.job.engine)).search();
  }

 private:
  class Block {
   public:
    Block(const Task& task, const CellSearch& engine)
        : task_(task),
          screen_(engine.screen_),
          cells_(engine.cells_),
          count_(task.size()),
          stride_(round_up(count_, 16) | 16),  // a power of two would cause cache conflicts
          chunk_(positions_per_chunk(screen_.tiled().panels)),
          screening_(task, screen_, candidates_to_keep(task.job)),
          bounds_(cells_.count * stride_),
          least_bounds_(cells_.count),
          reaches_(stride_),
          own_cells_(count_),
          members_(count_ + 1) {}

    bool search() {
      if (!bounds_ || !least_bounds_ || !reaches_ || !own_cells_ || !members_ ||
          !screening_.start() || !screening_.prepare(space_, chunk_) || !find_bounds()) {
        return false;
      }
      const int64_t wanted = task_.k() ? task_.k() : lesser(task_.job.output.enough, chunk_);
      for (int64_t first = 0, size; first < count_; first += size) {
        for (size = 0; first + size < count_ && own_cells_[first + size] == own_cells_[first];
             ++size) {
          members_[size] = int32_t(first + size);
        }
        if (!scan(own_cells_[first], size, lesser(2 * wanted + 32, chunk_))) return true;
      }
      for (int64_t cell; (cell = next_cell()) >= 0;) {
        const int64_t size = find_members(cell);
        if (size && !scan(cell, size, chunk_)) return true;
      }
      screening_.finish(space_.point);
      return true;
    }

   private:
    bool find_bounds() {
      Buffer<float> row(cells_.count);
      for (int64_t c = 0; c < cells_.count; ++c) least_bounds_[c] = HUGE_VALF;
      const auto take = [&](int64_t i, int32_t own, const int32_t* scores) {
        cells_.distance_bounds(scores, own_cells_[i] = own, row);
        row[own] = HUGE_VALF;
        float* __restrict least = least_bounds_, * __restrict column = bounds_ + i;
        const float* bounds = row;
        const int64_t cells = cells_.count, stride = stride_;
        for (int64_t c = 0; c < cells; ++c) least[c] = lesser(least[c], bounds[c]);
        FNN_UNROLL
        for (int64_t c = 0; c < cells; ++c) column[c * stride] = bounds[c];
      };
      return row &&
             cells_.for_each_nearest(screening_.words(0), screen_.query_words(), count_, take);
    }

    // Lists the queries that reach this cell, and returns their number. Floats are compared by
    // their bits, as in `next_cell`.
    int64_t find_members(int64_t cell) {
      const float* bounds = bounds_ + cell * stride_;
      int64_t size = 0;
      for (int64_t first = 0; first < count_; first += 64) {
        const int64_t part = lesser<int64_t>(64, count_ - first);
        uint64_t beyond = 0;
        for (int64_t i = 0; i < part; i += Tile::kLanes) {
          const auto bound = Tile::load(bounds + first + i),
                     reach = Tile::load(reaches_ + first + i);
          beyond |= uint64_t(Tile::above(bound, reach)) << i;
        }
        for (uint64_t near = ~beyond & UINT64_MAX >> (64 - part); near; near &= near - 1) {
          members_[size++] = int32_t(first + lowest_bit(near));
        }
      }
      return size;
    }

    // The unvisited cell that is nearest to any query, or -1 if none is within any query's reach.
    int64_t next_cell() {
      // Bounds are not negative, so their bits sort as integers, and a reach of -1 sorts below them
      // all. Reaches are finite, so a cell whose bound is infinite is never taken.
      int32_t least = INT32_MAX, farthest = INT32_MIN;
      const float *bounds = least_bounds_, *reaches = reaches_;
      for (int64_t c = 0, end = cells_.count; c < end; ++c)
        least = lesser(least, read_as<int32_t>(bounds + c));
      for (int64_t i = 0, end = count_; i < end; ++i)
        farthest = greater(farthest, read_as<int32_t>(reaches + i));
      if (least > farthest) return -1;
      int64_t cell = 0;
      while (read_as<int32_t>(bounds + cell) != least) ++cell;
      least_bounds_[cell] = HUGE_VALF;
      return cell;
    }

    // Scans a cell for the first `size` members, in pieces that start at `length` positions, since
    // cutoffs rise only between them. Returns false if the job has been stopped.
    bool scan(int64_t cell, int64_t size, int64_t length) {
      const Range rows = cells_.positions[cell];
      int64_t scanning = size;
      if (task_.job.filter.row_groups && rows.size()) {
        // Queries whose own group fills the cell move to the end of the list, and skip it.
        const int32_t first_row = screen_.tiled().order[rows.begin];
        for (int64_t n = scanning = 0; n < size; ++n) {
          const int32_t i = members_[n];
          if (task_.is_own_group(i, rows, first_row)) continue;
          members_[n] = members_[scanning], members_[scanning++] = i;
        }
      }
      for (int64_t begin = rows.begin; scanning && begin < rows.end; length *= 3) {
        length = lesser(round_up(length, Panels<Tile>::kRows), chunk_);
        const Range piece{begin, lesser(begin + length, rows.end)};
        if ((unchecked_ += size * piece.size() * task_.job.rows.width) > 1 << 22) {
          if (unchecked_ = 0; task_.should_stop()) return false;
        }
        screening_.scan(
            scanning, [this](int64_t n) { return members_[n]; }, piece, task_.k(), space_);
        begin = piece.end;
      }
      for (int64_t n = 0; n < size; ++n) {
        const int32_t i = members_[n];
        const double farthest = WholeEuclideanBound::farthest_above(screening_.tile_cutoff(i),
                                                                    screening_.tile_query(i));
        // The margin in the bounds covers this rounding too.
        reaches_[i] = farthest < 0 ? -1 : sqrtf(float(farthest));
      }
      return true;
    }

    const Task& task_;
    const AnyScreen& screen_;
    const Cells<D, Tile>& cells_;
    const int64_t count_, stride_, chunk_;
    int64_t unchecked_ = 0;  // work since the last call of `should_stop`
    Screening<D, AnyScreen> screening_;
    Workspace<Tile> space_;
    Buffer<float> bounds_;  // for each cell, a row with each query's least distance to it
    Buffer<float> least_bounds_;
    Buffer<float> reaches_;  // for each query, the farthest that a row above its cutoff can be
    Buffer<int32_t> own_cells_, members_;
  };

  enum { kScreen, kCells, kPanels } step_ = kScreen;
  int64_t wanted_cells_, threads_;
  AnyScreen screen_;
  Cells<D, Tile> cells_;
};

}  // namespace
