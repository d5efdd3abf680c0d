// The C interface of the core. Each instruction set provides one fnn_kernels table.
//
// Work is cut into numbered tasks that may run on any threads in any order; the caller owns the
// threads. A task returns false, and a constructor null, when memory runs out. Arguments are
// trusted: values are finite and at most 1e150, and a matrix has fewer than 2^31 rows.
#ifndef FASTNN_H
#define FASTNN_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { FNN_FLOAT64, FNN_FLOAT32, FNN_UINT8 } fnn_type;
typedef enum { FNN_INT8_SCREEN, FNN_INT16_SCREEN, FNN_FLOAT32_SCREEN, FNN_SCREENS } fnn_screen_kind;
enum { FNN_UNUSABLE = 1, FNN_TINY = 2 };
// Why an engine gave a query back: its guess of the k-th distance was short, or its budget was.
enum { FNN_MISJUDGED = -1, FNN_SWAMPED = -2 };
// How a screen guesses a query's k-th distance: by extrapolating from the rows seen so far, from
// the k-th best of them, or that way only for a query that has no bound.
typedef enum { FNN_HOPEFUL, FNN_CAREFUL, FNN_RELUCTANT } fnn_guessing;

typedef struct {
  const char* data;
  int64_t count, width;
  int64_t stride;  // bytes from row to row; features are adjacent
  fnn_type type;
} fnn_matrix;

typedef struct {
  const int64_t *starts, *columns;
  const int64_t* terms;  // each entry's column, renumbered for the inverted index; -1 if absent
  const double* values;
  int64_t count;
} fnn_csr;

typedef struct {
  const void* engine;  // the screen, tree or inverted index
  fnn_matrix rows, queries;
  fnn_csr sparse_queries;
  double power;  // of the Minkowski metric; at 2, keys are squared distances
  int64_t k;
  const double* bounds;  // per query, the largest key wanted; may be null
  const int64_t* skip;   // per query, a half-open range of rows to leave out; may be null

  // Task t takes block t / splits of the pending queries against share t % splits of the rows.
  const int64_t* pending;  // query numbers; null for all, in order
  int64_t pending_count, block, splits;
  int64_t budget;  // rows that a screen may shortlist, or a tree may visit (0: all), for one query
  fnn_guessing guessing;

  double* keys;       // (queries, splits, k), padded with infinity
  int64_t* found;     // (queries, splits, k), padded with -1
  int64_t* outcomes;  // (queries, splits): FNN_MISJUDGED, FNN_SWAMPED, a tree's visits, or 0

  bool (*should_stop)(void* watch);  // long tasks call this now and then
  void* watch;
} fnn_job;

typedef struct {
  fnn_matrix matrix;
  int64_t block;  // rows a task
  double largest, tiny;
  uint8_t* findings;  // per task, FNN_UNUSABLE | FNN_TINY
} fnn_survey;

typedef bool (*fnn_task)(void* context, int64_t task);

// An engine is built in rounds: run `build` for as many tasks as `next_round` returns, until 0.
typedef struct {
  int64_t (*next_round)(void* engine);
  fnn_task build;
  fnn_task search;  // takes an fnn_job
  void (*destroy)(void* engine);
} fnn_engine;

typedef struct {
  // `screened_leaf` is the most rows in a screened tree's leaf, at least 16; 0 for the plain tree.
  void* (*create)(const fnn_matrix* rows, int threads, int64_t screened_leaf);
  fnn_engine engine;
  fnn_task locate;  // takes an fnn_job; outcomes become places in the tree's order of rows
} fnn_tree;

typedef struct {
  // Packs the rows, or the `count` of them in `subset`. Null if this instruction set lacks it.
  // `in_order` suits rows that are already shuffled, and lets a search pass over skipped ranges.
  void* (*create)(const fnn_matrix* rows, const int32_t* subset, int64_t count, bool in_order);
  fnn_engine engine;
  int64_t tile_queries, most_features;
  double features_a_cycle;  // multiply-adds, for the planner
} fnn_screen;

typedef struct {
  const char* name;
  fnn_task survey;        // takes an fnn_survey
  fnn_task exact_search;  // takes an fnn_job
  int64_t exact_queries;  // how many it measures side by side
  fnn_screen screens[FNN_SCREENS];
  fnn_tree tree, screened_tree;
  fnn_screen_kind leaf_screen;  // the one in the screened tree
  void* (*create_inverted)(const fnn_csr* rows, int64_t term_count, bool overlapping_only);
  fnn_engine inverted;
} fnn_kernels;

// The tables that this CPU and operating system can run, fastest first; null past the last.
const fnn_kernels* fnn_supported(int rank);

#ifdef __cplusplus
}
#endif
#endif
