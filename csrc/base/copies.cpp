// Grouping equal rows by a hash. Rows count as equal only once their bytes have been compared, so
// a collision only costs time. This file is compiled once, without instruction set flags.
#include "base/memory.hpp"
#include "base/rows.hpp"

namespace {

FNN_INLINE uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

FNN_INLINE uint64_t hash_of(const char* bytes, int64_t count) {
  uint64_t lanes[4] = {1, 2, 3, 4}, hash = 0;  // four chains hide the multiplier's latency
  int64_t done = 0;
  for (; done + 32 <= count; done += 32) {
    for (int i = 0; i < 4; ++i) lanes[i] = mix(lanes[i], read_as<uint64_t>(bytes + done + 8 * i));
  }
  for (int i = 0; done && i < 4; ++i) hash = mix(hash, lanes[i]);
  for (; done + 8 <= count; done += 8) hash = mix(hash, read_as<uint64_t>(bytes + done));
  uint64_t rest = 0;
  for (; done < count; ++done) rest = rest << 8 | uint8_t(bytes[done]);
  return mix(mix(hash, rest), 0);
}

FNN_INLINE const char* bytes_of(const fnn_rows& rows, int64_t row) {
  return plain_row<char>(rows, stored_number(rows, row));
}

FNN_INLINE bool are_equal(const fnn_copies& work, int64_t row, int64_t other) {
  const fnn_rows& rows = work.rows;
  return work.hashes[row] == work.hashes[other] &&
         !memcmp(bytes_of(rows, row), bytes_of(rows, other), size_t(row_bytes(rows)));
}

}  // namespace

// A small table of the block's recent rows links most copies while they are still in the cache.
bool fnn_hash_rows(void* copies, int64_t task) {
  constexpr int kSlots = 2048;
  const fnn_copies work = *static_cast<fnn_copies*>(copies);
  const int64_t begin = task * work.block, end = lesser(begin + work.block, work.rows.count);
  int32_t recent[kSlots] = {};  // counted from `begin`
  for (int64_t row = begin; row < end; ++row) {
    if (work.rows.numbers && row + 8 < end) prefetch_row(work.rows, row + 8);
    work.hashes[row] = hash_of(bytes_of(work.rows, row), row_bytes(work.rows));
    int32_t& earlier = recent[work.hashes[row] % kSlots];
    if (!are_equal(work, row, begin + earlier)) earlier = int32_t(row - begin);
    work.firsts[row] = begin + earlier;
  }
  return true;
}

bool fnn_link_copies(const fnn_copies* copies) {
  constexpr int kMaxProbes = 64;  // past these a row stays unlinked, so that no input is quadratic
  const fnn_copies work = *copies;
  const int64_t count = work.rows.count;
  int64_t unlinked = 0, slots = 16;
  for (int64_t row = 0; row < count; ++row) unlinked += work.firsts[row] == row;
  while (slots < 2 * unlinked) slots *= 2;
  Buffer<int32_t> table(slots), sizes(count);
  if (!table || !sizes) return false;
  memset(table, -1, size_t(slots) * sizeof(int32_t));
  for (int64_t row = 0; row < count; ++row) {
    int64_t first = work.firsts[work.firsts[row]];
    if (first == row) {
      if (row + 8 < count) prefetch(table + (work.hashes[row + 8] & (slots - 1)));
      for (int probe = 0; probe < kMaxProbes; ++probe) {
        int32_t& held = table[(work.hashes[row] + probe) & (slots - 1)];
        if (held < 0) held = int32_t(row);
        if (held != row && !are_equal(work, row, held)) continue;
        first = held;
        break;
      }
      sizes[row] = 0;
    }
    work.firsts[row] = first, work.ranks[row] = sizes[first]++;
  }
  return true;
}
