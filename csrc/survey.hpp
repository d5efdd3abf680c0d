// One pass over a matrix, for values that distances cannot be computed from.
#pragma once

#include "support.hpp"

namespace {

struct Findings {
  unsigned unusable = 0, tiny = 0;

  // Returns how many of the values it took: whole vectors only.
  template <class D, class T>
  FNN_INLINE int64_t inspect(const fnn_survey& survey, const T* values, int64_t count) {
    constexpr unsigned kEveryLane = (1u << D::kLanes) - 1;
    const auto largest = D::all(survey.largest), least = D::all(survey.tiny), zero = D::all(0);
    int64_t j = 0;
    for (; j + D::kLanes <= count; j += D::kLanes) {
      const auto size = D::abs(D::load(values + j));
      // NaN fails every comparison.
      if (FNN_RARELY((D::at_most(size, largest) &
                      (D::at_most(least, size) | D::at_most(size, zero))) != kEveryLane)) {
        unusable |= D::at_most(size, largest) ^ kEveryLane;
        tiny = 1;
      }
    }
    return j;
  }
};

template <class D>
bool survey_task(void* context, int64_t task) {
  const fnn_survey survey = *static_cast<fnn_survey*>(context);
  const fnn_matrix& matrix = survey.matrix;
  const int64_t first = task * survey.block, count = lesser(survey.block, matrix.count - first);
  Findings findings;
  with_type(matrix, [&](auto type) {
    using T = decltype(type);
    const bool one_run = matrix.stride == matrix.width * int64_t(sizeof(T));
    const int64_t length = one_run ? count * matrix.width : matrix.width;
    for (int64_t row = first; row < first + (one_run ? 1 : count); ++row) {
      const T* values = row_of<T>(matrix, row);
      const int64_t done = findings.inspect<D>(survey, values, length);
      findings.inspect<OneDouble>(survey, values + done, length - done);
    }
  });
  survey.findings[task] = findings.unusable ? FNN_UNUSABLE : findings.tiny ? FNN_TINY : 0;
  return true;
}

}  // namespace
