#include "metrics/silhouette.hpp"

#include <limits>

#include "geometry/distances.hpp"

namespace covey::metrics {

template <class T>
MeanDistances mean_distances(MatrixView<const T> rows, std::span<const Index> starts, Metric metric,
                             Team& team) {
  // One block of distances fits the first-level cache.
  constexpr Index kWidth = 64, kOthers = 48;
  const Index n = rows.rows;
  MeanDistances means{Array<double>(n), Array<double>(n, std::numeric_limits<double>::infinity())};
  const double time = 2 * pair_nanoseconds<T>(rows.cols) * static_cast<double>(n);
  team.begin_stage("silhouette", n);
  team.for_blocks(n, kWidth, time, [&](Index first, Index last, int) {
    const Panels<T> block(rows.slice(first, last));
    alignas(kCacheLine) T distances[kOthers][kWidth] = {};
    alignas(kCacheLine) double sums[kWidth] = {};
    const Index* cluster = starts.data();
    const auto close_cluster = [&] {
      const auto size = static_cast<double>(cluster[1] - cluster[0]);
      for (Index i = first; i < last; ++i) {
        if (cluster[0] <= i && i < cluster[1]) {
          means.own[i] = sums[i - first] / std::max(size - 1, 1.0);
        } else {
          means.nearest_other[i] = std::min(means.nearest_other[i], sums[i - first] / size);
        }
      }
      std::ranges::fill(sums, 0);
      ++cluster;
    };
    for (Index begin = 0; begin < n; begin += kOthers) {
      team.checkpoint();
      const Index end = std::min(begin + kOthers, n);
      distance_block(rows.slice(begin, end), block, 0, last - first, metric, distances[0], kWidth);
      for (Index other = begin; other < end;) {
        for (const Index stop = std::min(end, cluster[1]); other < stop; ++other) {
          COVEY_UNROLL
          for (Index j = 0; j < kWidth; j += simd::kLanes<double>) {
            const auto added = simd::load_as<double>(&distances[other - begin][j]);
            simd::add_to(sums + j, added);
          }
        }
        if (other == cluster[1]) close_cluster();
      }
    }
    team.advance(last - first);
  });
  return means;
}

template MeanDistances mean_distances(MatrixView<const float>, std::span<const Index>, Metric,
                                      Team&);
template MeanDistances mean_distances(MatrixView<const double>, std::span<const Index>, Metric,
                                      Team&);

}  // namespace covey::metrics
