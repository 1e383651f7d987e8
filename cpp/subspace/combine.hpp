// The two small dense operations of the working-set solver. Widths are whole vectors.
#pragma once

#include "base/simd.hpp"

namespace covey::subspace {

// `combine` on `Vectors` vectors from position j, with the sums in registers.
template <int Vectors, class T, class Row>
COVEY_INLINE void combine_strip(const T* base, T factor, const T* weights, Index count, Row& row,
                                Index j, T* out) {
  constexpr int kLanes = simd::kLanes<T>;
  simd::Vec<T> sums[Vectors] = {};
  for (Index k = 0; k < count; ++k) {
    const T* source = row(k) + j;
    COVEY_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[v] += weights[k] * simd::load(source + v * kLanes);
  }
  COVEY_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const auto start = base ? simd::load(base + j + v * kLanes) : simd::Vec<T>{};
    simd::store(out + j + v * kLanes, start + factor * sums[v]);
  }
}

// out = base + factor Σ weights[k] row(k), where a null base is zero.
template <class T, class Row>
COVEY_INLINE void combine(const T* base, T factor, const T* weights, Index count, Row&& row,
                          Index width, T* out) {
  constexpr int kLanes = simd::kLanes<T>;
  Index j = 0;
  for (; j + 8 * kLanes <= width; j += 8 * kLanes) {
    combine_strip<8>(base, factor, weights, count, row, j, out);
  }
  if (j + 4 * kLanes <= width) {
    combine_strip<4>(base, factor, weights, count, row, j, out);
    j += 4 * kLanes;
  }
  switch ((width - j) / kLanes) {
    case 3:
      return combine_strip<3>(base, factor, weights, count, row, j, out);
    case 2:
      return combine_strip<2>(base, factor, weights, count, row, j, out);
    case 1:
      return combine_strip<1>(base, factor, weights, count, row, j, out);
  }
}

// matrix += factor v vᵀ
inline void add_outer_product(double* matrix, Index stride, Index rows, Index width, double factor,
                              const double* v) {
  for (Index j = 0; j < width; j += simd::kLanes<double>) {
    const auto scaled = factor * simd::load(v + j);
    for (Index i = 0; i < rows; ++i) {
      simd::store(matrix + i * stride + j, simd::load(matrix + i * stride + j) + v[i] * scaled);
    }
  }
}

}  // namespace covey::subspace
