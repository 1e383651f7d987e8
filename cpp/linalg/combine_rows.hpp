// A weighted sum of rows, with the sums in registers: the inner loop of the active-set solvers.
#pragma once

#include "base/simd.hpp"

namespace covey {

// out = base_weight base + Σ weight(t) row(t) for t below `terms`. A null base is zero.
template <class T, class Weight, class Row>
COVEY_INLINE void combine_rows(const T* base, T base_weight, Index terms, Weight weight, Row row,
                               Index width, T* out) {
  constexpr int kLanes = simd::kLanes<T>;
  Index j = 0;
  // The next `Vectors` vectors, of `count` values each.
  const auto strip = [&]<int Vectors>(Index count) COVEY_INLINED {
    simd::Vec<T> sums[Vectors] = {};
    for (Index t = 0; t < terms; ++t) {
      const T factor = weight(t);
      const T* source = row(t) + j;
      COVEY_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[v] += factor * simd::load_first(source + v * kLanes, count);
    }
    COVEY_UNROLL
    for (int v = 0; v < Vectors; ++v, j += count) {
      if (base) sums[v] += base_weight * simd::load_first(base + j, count);
      simd::store_first(out + j, count, sums[v]);
    }
  };
  while (j + 8 * kLanes <= width) strip.template operator()<8>(kLanes);
  if (j + 4 * kLanes <= width) strip.template operator()<4>(kLanes);
  if (j + 3 * kLanes <= width) strip.template operator()<3>(kLanes);
  if (j + 2 * kLanes <= width) strip.template operator()<2>(kLanes);
  if (j + kLanes <= width) strip.template operator()<1>(kLanes);
  if (j < width) strip.template operator()<1>(width - j);
}

}  // namespace covey
