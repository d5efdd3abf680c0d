// The engine that scores every pair in a narrow type and measures only each query's shortlist.
#pragma once

#include "screening.hpp"

namespace {

// The panels of `share` that all the task's queries skip: in cross-validation, their own fold.
template <class Packed>
Range skipped_panels(const Task& task, const Packed& packed, Range share) {
  Range gap = share;
  for (int64_t i = 0; i < task.size(); ++i) {
    const Range rows = packed.positions_are_rows ? task.skipped(i) : Range{0, 0};
    gap = {greater(gap.begin, divide_up(rows.begin, Packed::kPanelRows)),
           lesser(gap.end, rows.end / Packed::kPanelRows)};
  }
  return gap.size() > 0 ? gap : Range{share.end, share.end};
}

template <class D, class Tile>
bool search_screened(void* job, int64_t number) {
  using Packed = PackedRows<D, Tile>;
  // A chunk of panels stays in the L2 cache while all of a task's queries pass over it.
  constexpr int64_t kChunkBytes = 192 << 10, kMostChunkRows = 8192, kPanelRows = Packed::kPanelRows;
  const Task task(job, number);
  const Packed& packed = *static_cast<const Packed*>(task.job.engine);
  const int64_t chunk =
      clamped<int64_t>(kChunkBytes / (4 * packed.panel_words()), 1, kMostChunkRows / kPanelRows);
  Screening<D, Tile> screening(task, packed);
  if (!screening.start(chunk)) return false;

  const Range share = task.share_of(packed.panels), gap = skipped_panels(task, packed, share);
  for (int64_t seen = 0, total = share.size() - gap.size(); seen < total;) {
    if (task.should_stop()) return true;
    const bool past_gap = share.begin + seen >= gap.begin;
    const int64_t begin = share.begin + seen + (past_gap ? gap.size() : 0);
    // Chunks start small, because bars rise only between them.
    const int64_t length = lesser(chunk, greater(2 * seen, 64 / kPanelRows));
    const int64_t end = lesser(begin + length, past_gap ? share.end : gap.begin);
    seen += end - begin;
    const double fraction = double(seen) / double(total);
    screening.scan(
        task.size(), [](int64_t i) { return i; }, {begin * kPanelRows, end * kPanelRows},
        screening.hopeful() ? likely_rank(task.job.k, fraction) : task.job.k);
  }
  screening.finish();
  return true;
}

}  // namespace
