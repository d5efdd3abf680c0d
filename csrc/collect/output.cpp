// A search's output: its memory, merging the shares of several threads, and joining its lists.
// This file is compiled once, without instruction set flags.
#include <atomic>
#include <new>

#include "base/doubles.hpp"
#include "collect/task.hpp"

struct fnn_list_memory {
  struct Block {
    Block* previous;
    fnn_neighbor items[1];
  };
  std::atomic<int64_t> reserved{0};
  std::atomic<Block*> last_block{nullptr};
};

bool fnn_reserve(const fnn_output& output, int64_t neighbors) {
  return (output.memory->reserved += neighbors) <= output.limit;
}

fnn_neighbor* fnn_new_block(const fnn_output& output, int64_t neighbors) {
  using Block = fnn_list_memory::Block;
  auto* block = static_cast<Block*>(malloc(sizeof(Block) + neighbors * sizeof(fnn_neighbor)));
  if (!block) return nullptr;
  block->previous = output.memory->last_block.exchange(block);
  return block->items;
}

void fnn_clear_list(fnn_list& list) {
  if (!list.is_in_block) free(list.items);
  list = {nullptr, 0, false};
}

bool fnn_open_output(fnn_output* output) {
  const size_t slots = size_t(output->slots) + 1;
  output->outcomes = static_cast<int64_t*>(calloc(slots, sizeof(int64_t)));
  if (output->k) return output->outcomes;
  output->lists = static_cast<fnn_list*>(calloc(slots, sizeof(fnn_list)));
  output->memory = new (std::nothrow) fnn_list_memory;
  return output->outcomes && output->lists && output->memory;
}

void fnn_close_output(fnn_output* output) {
  for (int64_t slot = 0; output->lists && slot < output->slots; ++slot) {
    fnn_clear_list(output->lists[slot]);
  }
  for (auto* block = output->memory ? output->memory->last_block.load() : nullptr; block;) {
    auto* previous = block->previous;
    free(block);
    block = previous;
  }
  free(output->outcomes), free(output->lists), delete output->memory;
  *output = {};
}

void fnn_merge_shares(const fnn_job* whole, const fnn_job* shares) {
  fnn_job one_block = *whole;
  one_block.block = whole->pending_count;
  const Task task(&one_block, 0);
  const fnn_output& parts = shares->output;
  // If the shares exceeded the limit on neighbours, record that in the merged output too.
  if (parts.memory && !fnn_reserve(parts, 0)) fnn_reserve(whole->output, parts.memory->reserved);
  for (int64_t i = 0; i < task.size(); ++i) {
    Collector collector = task.collector(i);
    int64_t outcome = INT64_MAX;
    for (int64_t slot = i * shares->splits; slot < (i + 1) * shares->splits; ++slot) {
      collector.absorb(parts, slot);
      outcome = lesser(outcome, parts.outcomes[slot]);
    }
    collector.finish<OneDouble>();
    task.report(i, outcome);
  }
}

int64_t fnn_list_starts(const fnn_output* output, int64_t* starts) {
  int64_t held = starts[0] = 0;
  for (int64_t slot = 0; slot < output->slots; ++slot) {
    const fnn_list& list = output->lists[slot];
    if (list.count < 0) return fnn_reserve(*output, 0) ? -1 : output->memory->reserved.load();
    starts[slot + 1] = starts[slot] + list.count;
    held += list.items ? list.count : 0;
  }
  return held;
}

bool fnn_join_lists(void* joining, int64_t task) {
  const fnn_joining work = *static_cast<fnn_joining*>(joining);
  const int64_t slots = work.output->slots;
  for (int64_t slot = slots * task / work.tasks; slot < slots * (task + 1) / work.tasks; ++slot) {
    fnn_list& list = work.output->lists[slot];
    for (int64_t i = 0; list.items && i < list.count; ++i) {
      work.keys[work.starts[slot] + i] = list.items[i].key;
      work.rows[work.starts[slot] + i] = list.items[i].row;
    }
    fnn_clear_list(list);
  }
  return true;
}

void fnn_count_group_changes(const int32_t* order, int64_t positions, const int32_t* row_groups,
                             int32_t* changes) {
  int32_t count = 0, group = 0;
  for (int64_t position = 0; position < positions; ++position) {
    const int32_t next = order[position] < 0 ? group : row_groups[order[position]];
    changes[position] = count += next != group;
    group = next;
  }
}
