// The C interface of the core. Each instruction set provides one fnn_kernels table.
//
// Work is cut into numbered tasks that may run on any threads in any order; the caller owns the
// threads. A task returns false, and a constructor null, when memory runs out. Arguments are
// trusted: values are at most 1e150 and finite, or NaN under nan_euclidean, and a matrix has
// fewer than 2^31 rows.
#ifndef FASTNN_H
#define FASTNN_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { FNN_FLOAT64, FNN_FLOAT32, FNN_FLOAT16, FNN_UINT8, FNN_INT8 } fnn_type;

// Row i is row n of `data` divided by norms[n] in float64, where n is numbers[i].
typedef struct {
  const char* data;
  int64_t count, width;
  int64_t stride;  // bytes from row to row; features are adjacent
  fnn_type type;
  const double* norms;     // may be null
  const int64_t* numbers;  // null for all rows, in order
} fnn_rows;

typedef struct {
  const int64_t *starts, *columns;
  const int64_t* terms;  // each entry's column, renumbered for the inverted index; -1 if absent
  const double* values;
  int64_t count, width;
} fnn_csr;

typedef struct {
  int key;       // a place in the table's `keys`
  double power;  // of the Minkowski key
} fnn_metric;

typedef struct {
  const int64_t* skip;     // per query, a half-open range of rows to leave out; may be null
  const uint8_t* allowed;  // per row, whether any query may return it; may be null
  // A query may not return the rows of its own group. Both are null, or neither.
  const int32_t *row_groups, *query_groups;
  const int32_t* group_changes;  // from fnn_count_group_changes, if the engine has an `order`
} fnn_filter;

typedef struct {
  double key;
  int64_t row;
} fnn_neighbor;

// A count of -1 says that memory ran out.
typedef struct {
  fnn_neighbor* items;
  int64_t count;
  bool is_in_block;  // or else `items` is an allocation of its own
} fnn_list;

// Where a search writes its answers: one slot per query. A collector with a k fills a table, and
// the others fill lists. The caller sets the fields down to `rows`, and opens and closes it.
typedef struct {
  int collector;  // a place in the table's `collectors`
  int64_t k, slots;
  int64_t limit;   // the most neighbours that the lists may hold in all
  int64_t enough;  // the count at which a query stops
  double* keys;    // (slots, k), padded with infinity
  int64_t* rows;   // (slots, k), padded with -1
  fnn_list* lists;
  int64_t* outcomes;  // why each query is unanswered, or else how many rows it measured or visited
  struct fnn_list_memory* memory;
} fnn_output;

// Why an engine left a query unanswered: its guess of the k-th distance was too small, or it
// exceeded its budget.
enum { FNN_WRONG_GUESS = -1, FNN_OVER_BUDGET = -2 };
// How a screen guesses a query's k-th distance: by extrapolating from the rows seen so far, from
// the k-th best of them, or that way only for a query that has no threshold.
typedef enum { FNN_EXTRAPOLATE, FNN_KTH_SO_FAR, FNN_KEEP_THRESHOLD } fnn_guessing;

typedef struct {
  const void* engine;
  fnn_rows rows, queries;
  fnn_csr sparse_queries;
  fnn_metric metric;
  const double* thresholds;  // per query, the largest key wanted; may be null
  fnn_filter filter;
  fnn_output output;

  // Task t takes block t / splits of the pending queries against share t % splits of the rows. With
  // several splits, the output has a slot for each pending query and share, for fnn_merge_shares.
  const int64_t* pending;  // query numbers; null for all, in order
  int64_t pending_count, block, splits;
  int64_t budget;  // rows that a query may measure needlessly, or visit in a tree (0: all)
  fnn_guessing guessing;

  bool (*should_stop)(void* watch);  // long tasks call this now and then
  void* watch;
} fnn_job;

// What an engine is built from. A comment names the engine that reads each optional field.
typedef struct {
  fnn_rows rows;
  int threads;
  bool in_order;  // scans: the rows are already shuffled, so skipped ranges can be passed over
  int64_t cells;  // cells: how many
  const int16_t* axes;  // head: (axis_count, width), each at most 32767 long
  int64_t axis_count;
  fnn_csr sparse_rows;  // the inverted index
  int key;
  int64_t term_count;
  bool overlapping_only;
} fnn_source;

typedef bool (*fnn_task)(void* context, int64_t task);

// Work in rounds: run `task` for as many tasks as `next_round` returns, until that is 0, or -1
// because memory ran out.
typedef struct {
  void* (*create)(const void* arguments);
  int64_t (*next_round)(void* work);
  fnn_task task;
  void (*destroy)(void* work);
} fnn_rounds;

typedef struct {
  const char* name;  // null if this instruction set lacks the engine
  fnn_rounds build;  // takes an fnn_source; `create` is null if there is nothing to build
  fnn_task search;   // takes an fnn_job, as do the next two, which may be null
  fnn_task locate;   // outcomes become places in the engine's order of rows
  fnn_rounds search_symmetric;  // for all rows as queries, with a k
  // For engines that can skip a range of positions: returns the row at each position; -1 is
  // padding.
  const int32_t* (*order)(const void* engine, int64_t* positions);
  int64_t max_features;  // beyond which its proof does not hold
  // For the planner: the shape and the speed of the inner loop.
  int64_t tile_queries, features_per_word, half_levels;
  double features_per_cycle;
  // The same for a matrix unit, which scores rows from this width on. All 0 if there is none.
  int64_t matrix_queries, min_matrix_features;
  double matrix_features_per_cycle;
} fnn_engine;

enum { FNN_UNUSABLE = 1, FNN_TINY = 2 };

// A pass over a matrix, with `block` rows per task.
typedef struct {
  fnn_rows rows;
  int64_t block;
  double largest, tiny;  // for check_values
  bool allow_nan;
  uint8_t* findings;  // from check_values: per task, FNN_UNUSABLE | FNN_TINY
  double* norms;      // from compute_norms: per row
} fnn_pass;

// A column's sums: of its deviations from a mean, of their absolute values and of their squares;
// and then 1 if it has a value other than 0 and 1.
enum { FNN_COLUMN_SUMS = 4 };

// A pass that standardises columns, with `block` rows per task.
typedef struct {
  fnn_rows rows;
  int64_t block;
  const double *mean, *deviation;
  double* output;  // from sum_columns: (tasks, FNN_COLUMN_SUMS, width); from standardise: the rows
} fnn_columns;

enum { FNN_MAX_ENGINES = 20, FNN_MAX_SCREENED_FEATURES = 1 << 20 };

typedef struct {
  const char* name;
  const char *const *keys, *const *collectors;  // their names, and then null
  fnn_task check_values, compute_norms;         // take an fnn_pass
  fnn_task sum_columns, standardise;            // take an fnn_columns
  fnn_engine engines[FNN_MAX_ENGINES];
} fnn_kernels;

bool fnn_open_output(fnn_output* output);  // false if memory ran out
void fnn_close_output(fnn_output* output);

// Combines the answers of a job that ran with several splits, into the same job's own output.
void fnn_merge_shares(const fnn_job* whole, const fnn_job* shares);

// Writes where each list starts, and where the last one ends. Returns how many neighbours the lists
// hold, or would have held beyond the limit; -1 if memory ran out.
int64_t fnn_list_starts(const fnn_output* output, int64_t* starts);

// Moves the lists to flat arrays, in `tasks` tasks of fnn_join_lists.
typedef struct {
  const fnn_output* output;
  const int64_t* starts;
  double* keys;
  int64_t* rows;
  int64_t tasks;
} fnn_joining;
bool fnn_join_lists(void* joining, int64_t task);

// For each position, how often the rows' group has changed before it. A range of positions with
// the same number at both ends is all of one group.
void fnn_count_group_changes(const int32_t* order, int64_t positions, const int32_t* row_groups,
                             int32_t* changes);

// Finds the rows whose stored bytes are equal. Run fnn_hash_rows for each block, and then
// fnn_link_copies, which returns false if memory runs out.
typedef struct {
  fnn_rows rows;
  int64_t block;
  uint64_t* hashes;  // working memory
  int64_t* firsts;   // for each row, the first that equals it
  int64_t* ranks;    // for each row, how many earlier rows equal it
} fnn_copies;
bool fnn_hash_rows(void* copies, int64_t task);
bool fnn_link_copies(const fnn_copies* copies);

// The tables that this CPU and operating system can run, fastest first; null past the last.
const fnn_kernels* fnn_supported(int rank);

// Call this before using a table; false means that the operating system has refused. AMX needs a
// permission that enlarges every signal stack in the process, so it is not requested in advance.
bool fnn_enable(const fnn_kernels* kernels);

#ifdef __cplusplus
}
#endif
#endif
