// The register-tiled product under the nonnegative methods. Its left side is read one number at a
// time, so it may be transposed or indexed, and nothing has to be packed.
#pragma once

#include "geometry/tiles.hpp"

namespace covey {

namespace detail {
template <int Vectors, class T, class Weight, class Source, class Sink>
COVEY_INLINE void weighted_tiles(Index rows, Index terms, Index column, Weight& weight,
                                 Source& source, Sink& sink) {
  constexpr int kLanes = simd::kLanes<T>;
  for (Index first = 0; first < rows; first += kTileRows) {
    simd::Vec<T> sums[kTileRows][Vectors] = {};
    for (Index t = 0; t < terms; ++t) {
      const T* values = source(t) + column;
      simd::Vec<T> right[Vectors];
      COVEY_UNROLL
      for (int v = 0; v < Vectors; ++v) right[v] = simd::load(values + v * kLanes);
      COVEY_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        // A short last tile repeats its last row.
        const auto left = simd::broadcast<T>(weight(std::min(first + r, rows - 1), t));
        COVEY_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] += left * right[v];
      }
    }
    COVEY_UNROLL
    for (int r = 0; r < kTileRows; ++r) {
      COVEY_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        if (first + r < rows) sink(first + r, column + v * kLanes, sums[r][v]);
      }
    }
  }
}
}  // namespace detail

// Calls sink(i, column, Σ_t weight(i, t) source(t)[column...]) for each i below `rows` and each
// vector of the `width` columns, which must fill whole vectors.
template <class T, class Weight, class Source, class Sink>
COVEY_INLINE void weighted_sums(Index rows, Index terms, Index width, Weight weight, Source source,
                                Sink sink) {
  constexpr int kLanes = simd::kLanes<T>;
  Index column = 0;
  if constexpr (kTilePanels > 2) {
    for (; column + kTilePanels * kLanes <= width; column += kTilePanels * kLanes) {
      detail::weighted_tiles<kTilePanels, T>(rows, terms, column, weight, source, sink);
    }
  }
  for (; column + 2 * kLanes <= width; column += 2 * kLanes) {
    detail::weighted_tiles<2, T>(rows, terms, column, weight, source, sink);
  }
  if (column < width) detail::weighted_tiles<1, T>(rows, terms, column, weight, source, sink);
}

template <class T>
COVEY_INLINE void add_to(T* target, simd::Vec<T> term) {
  simd::store(target, simd::load(target) + term);
}

}  // namespace covey
