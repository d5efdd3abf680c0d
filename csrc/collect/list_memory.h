// The memory of an output's lists, which all threads share. output.cpp implements this, since the
// kernels may use no standard templates.
#pragma once

#include "fastnn.h"

// Counts this many neighbours against the output's limit. Returns false if that is exceeded.
bool fnn_reserve(const fnn_output& output, int64_t neighbors);

// Room for many short lists, which lasts until the lists are joined; null if memory ran out.
fnn_neighbor* fnn_new_block(const fnn_output& output, int64_t neighbors);

// Frees a list and leaves it empty.
void fnn_clear_list(fnn_list& list);
