// The keys of all the sparse rows at once, for a query whose candidates are too many to measure one
// by one. That happens when it shares no column with most rows, whose keys then nearly tie.
//
// It visits the columns in ascending order, and adds each column's term to every row's key. So a
// row's steps are those of `sparse_key`, in the same order.
#pragma once

#include "base/doubles.hpp"
#include "base/memory.hpp"
#include "collect/task.hpp"
#include "metrics/metrics.hpp"

namespace {

template <class D>
class SparseSweep : public Allocated {
 public:
  bool prepare(const fnn_source& source) {
    rows_ = source.sparse_rows, term_count_ = source.term_count,
    entries_ = rows_.starts[rows_.count];
    return columns_.allocate(entries_) && owners_.allocate(entries_) && values_.allocate(entries_);
  }

  int64_t next_round() { return started_ ? 0 : (started_ = true); }

  // A counting sort of the entries by column.
  bool run(int64_t) {
    Buffer<int64_t> next(term_count_ + 1);
    if (!next) return false;
    memset(next, 0, size_t(term_count_ + 1) * sizeof(int64_t));
    for (int64_t e = 0; e < entries_; ++e) ++next[rows_.terms[e] + 1];
    for (int64_t term = 0; term < term_count_; ++term) next[term + 1] += next[term];
    for (int32_t row = 0; row < rows_.count; ++row) {
      for (int64_t e = rows_.starts[row]; e < rows_.starts[row + 1]; ++e) {
        const int64_t place = next[rows_.terms[e]]++;
        columns_[place] = rows_.columns[e], owners_[place] = row, values_[place] = rows_.values[e];
      }
    }
    return true;
  }

  static bool search(void* job, int64_t number) {
    const Task task(job, number);
    const auto& engine = *static_cast<const SparseSweep*>(task.job.engine);
    const int64_t count = engine.rows_.count;
    Buffer<double> keys(count), shared(count);
    if (!keys || !shared) return false;
    for (int64_t i = 0; i < task.size() && !task.should_stop(); ++i) {
      if (Key(task.job.metric.key) == Key::kProduct) {
        engine.template sweep<InnerProduct>(task.job.sparse_queries, task.query(i), keys, shared);
      } else {
        engine.template sweep<SquaredEuclidean>(task.job.sparse_queries, task.query(i), keys,
                                                shared);
      }
      Collector collector = task.collector(i);
      const Filter filter = task.filter(i);
      for (int64_t row = 0; row < count; ++row) {
        if (collector.wants(keys[row], row) && filter.passes(row)) collector.offer(keys[row], row);
      }
      collector.finish<D>();
      task.report(i, count);
    }
    return true;
  }

 private:
  template <class Metric>
  void sweep(const fnn_csr& queries, int64_t query, double* __restrict keys,
             double* __restrict shared) const {
    const auto step = [](double key, double a, double b) {
      return Metric().template step<OneDouble>(key, a, b);
    };
    const int64_t count = rows_.count;
    const int32_t* owners = owners_;
    const double* values = values_;
    // A column that only one side has adds nothing to an inner product.
    const auto take_rows_alone = [&](Range part) {
      for (int64_t e = part.begin; Metric::kGrows && e < part.end; ++e) {
        keys[owners[e]] = step(keys[owners[e]], 0, values[e]);
      }
    };
    for (int64_t row = 0; row < count; ++row) keys[row] = 0;
    int64_t done = 0;
    for (int64_t q = queries.starts[query]; q < queries.starts[query + 1]; ++q) {
      const double value = queries.values[q];
      const int64_t begin = first_from(queries.columns[q]),
                    end = first_from(queries.columns[q] + 1);
      take_rows_alone({done, begin});
      for (int64_t e = begin; e < end; ++e)
        shared[e - begin] = step(keys[owners[e]], value, values[e]);
      for (int64_t row = 0; Metric::kGrows && row < count; ++row)
        keys[row] = step(keys[row], value, 0);
      for (int64_t e = begin; e < end; ++e) keys[owners[e]] = shared[e - begin];
      done = end;
    }
    take_rows_alone({done, entries_});
  }

  // The first entry in this column or a later one.
  int64_t first_from(int64_t column) const {
    int64_t low = 0, high = entries_;
    while (low < high) {
      const int64_t middle = low + (high - low) / 2;
      columns_[middle] < column ? low = middle + 1 : high = middle;
    }
    return low;
  }

  fnn_csr rows_;
  int64_t term_count_, entries_;
  Buffer<int64_t> columns_;
  Buffer<int32_t> owners_;
  Buffer<double> values_;
  bool started_ = false;
};

}  // namespace
