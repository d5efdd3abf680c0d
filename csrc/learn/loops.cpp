#include "learn/loops.hpp"

#include <algorithm>
#include <cmath>

namespace fastnn::learn {
namespace {

constexpr int kLanes = 8;
constexpr double kBandwidthMargin = 1.001;
constexpr double kShepardOffset = 0.05;

void kernel_weights(const double* __restrict distances, int64_t listed, int64_t k, int kernel,
                    double* __restrict weights) {
  const double nearest = distances[0];
  double bandwidth = distances[std::min(k, listed - 1)] * kBandwidthMargin;
  if (bandwidth == 0) bandwidth = 1;
  switch (Kernel(kernel)) {
    case kUniform:
      std::fill_n(weights, k, 1.0);
      break;
    case kDistance:
      if (nearest == 0) {
        for (int64_t j = 0; j < k; ++j) weights[j] = distances[j] == 0;
      } else {
        for (int64_t j = 0; j < k; ++j) weights[j] = nearest / distances[j];
      }
      break;
    case kTriangular:
      for (int64_t j = 0; j < k; ++j) weights[j] = 1 - distances[j] / bandwidth;
      break;
    case kTriweight:
      for (int64_t j = 0; j < k; ++j) {
        const double ratio = distances[j] / bandwidth, base = 1 - ratio * ratio;
        weights[j] = base * base * base;
      }
      break;
    case kShepard:
      for (int64_t j = 0; j < k; ++j) {
        const double ratio = distances[j] / bandwidth, base = 1 - ratio;
        weights[j] = base * base / (ratio + kShepardOffset);
      }
      break;
  }
}

}  // namespace

void product(Doubles left, Doubles right, double* __restrict out) {
  for (int64_t i = 0; i < left.rows; ++i, out += right.columns) {
    for (int64_t inner = 0; inner < left.columns; ++inner) {
      const double factor = left[i][inner];
      if (factor == 0) continue;  // adding zero would change nothing
      for (int64_t j = 0; j < right.columns; ++j) out[j] += factor * right[inner][j];
    }
  }
}

void interpolate(Doubles rows, Doubles knots, Doubles heights, Doubles slopes, double* out) {
  for (int64_t i = 0; i < rows.rows; ++i, out += rows.columns) {
    for (int64_t j = 0; j < rows.columns; ++j) {
      const double* own = knots[j];
      const double value = std::min(std::max(rows[i][j], own[0]), own[knots.columns - 1]);
      int64_t last = 0;  // the last knot that is at most the value
      for (int64_t step = knots.columns / 2; step > 0; step /= 2) {
        last += step * (own[last + step] <= value);
      }
      out[j] = heights[j][last] + slopes[j][last] * (value - own[last]);
    }
  }
}

void weighted_distances(Floats rows, Floats queries, Integers neighbours, const float* weights,
                        float* out) {
  for (int64_t i = 0; i < neighbours.rows; ++i) {
    const float* query = queries[i];
    for (int64_t n = 0; n < neighbours.columns; ++n) {
      const float* row = rows[neighbours[i][n]];
      float lanes[kLanes] = {};
      for (int64_t first = 0; first < rows.columns; first += kLanes) {
        for (int lane = 0; lane < kLanes; ++lane) {
          const int64_t j = first + lane;
          lanes[lane] += std::fabs(query[j] - row[j]) * weights[j];
        }
      }
      *out++ = ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
               ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
    }
  }
}

void summed_differences(Floats rows, Floats queries, Integers neighbours, Floats factors,
                        float* __restrict sums) {
  for (int64_t i = 0; i < neighbours.rows; ++i) {
    const float* query = queries[i];
    for (int64_t n = 0; n < neighbours.columns; ++n) {
      const float factor = factors[i][n];
      if (factor == 0) continue;
      const float* row = rows[neighbours[i][n]];
      for (int64_t j = 0; j < rows.columns; ++j) sums[j] += std::fabs(query[j] - row[j]) * factor;
    }
  }
}

void means(Doubles distances, Doubles targets, int64_t k, int kernel, double* weights,
           double* out) {
  for (int64_t i = 0; i < distances.rows; ++i) {
    kernel_weights(distances[i], distances.columns, k, kernel, weights);
    double sum = 0, total = 0;
    for (int64_t j = 0; j < k; ++j) {
      sum += weights[j] * targets[i][j];
      total += weights[j];
    }
    out[i] = sum / total;
  }
}

void tally(Doubles distances, Integers codes, const int64_t* asked, const double* class_weights,
           int64_t k, int kernel, double* __restrict weights, double* __restrict totals,
           int64_t* winners, double* shares, double* squares) {
  for (int64_t i = 0; i < distances.rows; ++i) {
    const int64_t* own = codes[i];
    kernel_weights(distances[i], distances.columns, k, kernel, weights);
    double total = 0;
    for (int64_t j = 0; j < k; ++j) {
      weights[j] *= class_weights[own[j]];
      totals[own[j]] += weights[j];
      total += weights[j];
    }
    shares[i] = totals[asked[i]] / total;
    double lead = -1, square = 0;
    for (int64_t j = 0; j < k; ++j) {
      const double votes = totals[own[j]];
      square += weights[j] * votes;
      if (votes > lead) {
        lead = votes;
        winners[i] = own[j];
      }
    }
    squares[i] = square / (total * total);
    for (int64_t j = 0; j < k; ++j) totals[own[j]] = 0;
  }
}

}  // namespace fastnn::learn
