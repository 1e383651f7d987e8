#include "metrics/scatter.hpp"

#include "base/eigen.hpp"

namespace covey::metrics {

template <class T>
Scatter scatter(MatrixView<const T> rows, std::span<const Index> labels, Index clusters,
                Team& team) {
  const Index n = rows.rows, d = rows.cols;
  const auto row = [&](Index i) { return as_eigen(rows).row(i).template cast<double>(); };
  std::vector<Index> sizes(clusters), members(clusters);
  for (Index i = 0; i < n; ++i) {
    ++sizes[labels[i]];
    members[labels[i]] = i;
  }
  RowMatrix<double> anchors(clusters, d);
  for (Index c = 0; c < clusters; ++c) anchors.row(c) = row(members[c]);

  // Each part has sums of its own, which together stay well below the size of the data.
  const Index part_rows = std::max({ceil_div(n, 64), 16 * clusters, Index{1024}});
  const double time = 2 + 0.2 * static_cast<double>(d);
  std::vector<RowMatrix<double>> parts(ceil_div(n, part_rows));
  team.for_blocks(n, part_rows, time, [&](Index begin, Index end, int) {
    auto& sums = parts[begin / part_rows].setZero(clusters, d);
    for (Index i = begin; i < end; ++i) sums.row(labels[i]) += row(i) - anchors.row(labels[i]);
  });
  RowMatrix<double>& offsets = parts[0];
  for (std::size_t part = 1; part < parts.size(); ++part) offsets += parts[part];

  Scatter result{Matrix<double>(clusters, d), Array<double>(n)};
  for (Index c = 0; c < clusters; ++c) {
    offsets.row(c) /= static_cast<double>(sizes[c]);
    as_eigen(result.means.view()).row(c) = (anchors.row(c) - row(0)) + offsets.row(c);
  }
  team.for_blocks(n, 1024, time, [&](Index begin, Index end, int) {
    for (Index i = begin; i < end; ++i) {
      result.squared_distances[i] =
          ((row(i) - anchors.row(labels[i])) - offsets.row(labels[i])).squaredNorm();
    }
  });
  return result;
}

template Scatter scatter(MatrixView<const float>, std::span<const Index>, Index, Team&);
template Scatter scatter(MatrixView<const double>, std::span<const Index>, Index, Team&);

}  // namespace covey::metrics
