#include "kmeans/variance.hpp"

#include "kmeans/sums.hpp"

namespace covey {

template <class T, class Rows>
double mean_variance(Rows rows, Weights weights, Team& team) {
  const Array<Label> one_cluster(rows.rows, 0);
  const ClusterTotals totals = cluster_totals<T>(rows, weights, one_cluster, 1, team);
  Matrix<T> mean(1, rows.cols);
  for (Index f = 0; f < rows.cols; ++f) mean(0, f) = T(totals.sums(0, f) / totals.weights[0]);
  const Array<double> distances = assigned_distances(rows, mean.cview(), one_cluster, team);
  double sum = 0;
  for (Index i = 0; i < rows.rows; ++i) sum += (weights.empty() ? 1 : weights[i]) * distances[i];
  return sum / totals.weights[0] / static_cast<double>(rows.cols);
}

#define COVEY_INSTANTIATE(Rows, T) template double mean_variance<T>(Rows, Weights, Team&);
COVEY_FOR_ALL_ROWS(COVEY_INSTANTIATE)

}  // namespace covey
