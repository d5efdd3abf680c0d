// The engine that scores every pair in a narrow type and measures only each query's candidates.
#pragma once

#include "screen/screening.hpp"

namespace {

template <class D, class AnyScreen>
class ScreenedScan : public Allocated {
  using Tile = typename AnyScreen::Tile;
  static constexpr int64_t kPanelRows = Panels<Tile>::kRows;

 public:
  bool prepare(const fnn_source& source) {
    in_order_ = source.in_order;
    return screen.prepare(source);
  }

  int64_t next_round() {
    if (is_packing_) return screen.finish_packing(), 0;
    if (const int64_t tasks = screen.next_round()) return tasks;
    const int64_t count = screen.rows.count;
    if (!screen.tiled().lay_out(count)) return -1;
    // Steps of the golden ratio spread any run of positions evenly over the rows. The first panels
    // are then a fair sample even of sorted data.
    int64_t step = in_order_ ? 1 : int64_t(double(count) * 0.6180339887498949);
    while (common_divisor(step, count) != 1) ++step;
    int32_t* order = screen.tiled().order;
    for (int64_t position = 0, row = 0; position < count; ++position) {
      order[position] = int32_t(row);
      row += step - (row + step >= count ? count : 0);
    }
    is_packing_ = true;
    return screen.tiled().pack_tasks();
  }

  bool run(int64_t task) { return is_packing_ ? screen.tiled().pack(task) : screen.run(task); }

  static bool search(void* context, int64_t number) {
    const Task task(context, number);
    const auto& engine = *static_cast<const ScreenedScan*>(task.job.engine);
    const auto& tiled = engine.screen.tiled();
    Screening<D, AnyScreen> screening(task, engine.screen, candidates_to_keep(task.job));
    Workspace<Tile> space;
    if (!screening.start() || !screening.prepare(space, positions_per_chunk(tiled.panels)))
      return false;
    const Range panels = task.share_of(tiled.panels.count);
    const Range share{panels.begin * kPanelRows, lesser(panels.end * kPanelRows, tiled.count)};
    const Range skipped = engine.skipped_by_all(task, share);
    if (engine.scan(task, screening, share, skipped, share.size() - skipped.size(), space)) {
      screening.finish(space.point);
    }
    return true;
  }

  // Scans the positions of `share` outside `skipped`. The queries will see `total` positions in
  // all, and these come first. Returns false if the job has been stopped.
  bool scan(const Task& task, Screening<D, AnyScreen>& screening, Range share, Range skipped,
            int64_t total, Workspace<Tile>& space) const {
    const int64_t chunk = positions_per_chunk(screen.tiled().panels);
    for (int64_t seen = 0; seen < share.size() - skipped.size();) {
      if (task.should_stop()) return false;
      const bool past_gap = share.begin + seen >= skipped.begin;
      const int64_t begin = share.begin + seen + (past_gap ? skipped.size() : 0);
      // Chunks start small, because cutoffs rise only between them.
      const int64_t length = lesser(chunk, greater(2 * seen, round_up(64, kPanelRows)));
      const int64_t end = lesser(begin + length, past_gap ? share.end : skipped.begin);
      seen += end - begin;
      screening.scan(
          task.size(), [](int64_t i) { return i; }, {begin, end},
          guessing_rank(task.job, double(seen) / double(total)), space);
    }
    return true;
  }

  static int64_t guessing_rank(const fnn_job& job, double fraction_seen) {
    const int64_t k = job.output.k;
    return job.guessing == FNN_EXTRAPOLATE ? likely_rank(k, lesser(fraction_seen, 1.0)) : k;
  }

  AnyScreen screen;

 private:
  static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

  // The whole panels of `share` that all the task's queries skip: in cross-validation, their fold.
  Range skipped_by_all(const Task& task, Range share) const {
    Range skipped = share;
    for (int64_t i = 0; i < task.size(); ++i) {
      const Range rows = in_order_ ? task.filter(i).skipped : Range{0, 0};
      skipped = {greater(skipped.begin,
                         round_up(clamped(rows.begin, skipped.begin, share.end), kPanelRows)),
                 lesser(skipped.end, rows.end / kPanelRows * kPanelRows)};
    }
    return skipped.size() > 0 ? skipped : Range{share.end, share.end};
  }

  bool in_order_, is_packing_ = false;
};

}  // namespace
