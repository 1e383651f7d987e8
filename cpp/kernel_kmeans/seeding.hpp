// Greedy k-means++ (Arthur and Vassilvitskii, 2007) on distances read from a kernel matrix.
#pragma once

#include <cmath>
#include <limits>

#include "base/random.hpp"
#include "base/simd.hpp"

namespace covey::kernel_kmeans {

// Each row's nearest seed. A row is drawn in proportion to its part of the objective: its squared
// distance, or with `robust` its distance.
template <class T>
Array<std::int32_t> seed_labels(MatrixView<const T> kernel, const T* diagonal, Index clusters,
                                bool robust, Random random) {
  const Index rows = kernel.rows;
  const int trials = 2 + static_cast<int>(std::log(static_cast<double>(clusters)));
  Array<T> costs(rows, std::numeric_limits<T>::infinity()), trial(rows), best(rows);
  Array<double> cumulative(rows);
  Array<std::int32_t> labels(rows, 0);

  const auto costs_with = [&](Index seed) {
    simd::Vec<T> total{};
    for (Index i = 0; i < rows; i += simd::kLanes<T>) {
      const auto load = [&](const T* values) { return simd::load_first(values + i, rows - i); };
      const auto squared =
          simd::max(load(diagonal) + diagonal[seed] - 2 * load(kernel.row(seed)), simd::Vec<T>{});
      const auto cost = simd::min(robust ? simd::sqrt(squared) : squared, load(costs.data()));
      simd::store_first(&trial[i], rows - i, cost);
      total += cost;
    }
    return simd::reduce_sum(total);
  };
  const auto draw = [&] {
    const auto found = std::ranges::upper_bound(cumulative, random.uniform() * cumulative.back());
    return std::min<Index>(found - cumulative.begin(), rows - 1);
  };

  costs_with(random.below(rows));
  costs.swap(trial);
  for (std::int32_t c = 1; c < clusters; ++c) {
    double sum = 0;
    for (Index i = 0; i < rows; ++i) cumulative[i] = sum += costs[i];
    T lowest = 0;
    for (int t = 0; t < trials; ++t) {
      const T total = costs_with(draw());
      if (t > 0 && !(total < lowest)) continue;
      lowest = total;
      best.swap(trial);
    }
    for (Index i = 0; i < rows; ++i) labels[i] = best[i] < costs[i] ? c : labels[i];
    costs.swap(best);
  }
  return labels;
}

}  // namespace covey::kernel_kmeans
