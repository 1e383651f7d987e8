// Chooses how the clusters are held and in what order they merge.
#include "linkage/linkage.hpp"

#include "linkage/row_cache.hpp"

namespace covey {
namespace {

Array<double> masses_of(std::span<const double> weights, Index rows) {
  return weights.empty() ? Array<double>(rows, 1) : Array<double>(weights.begin(), weights.end());
}

Merges merge_all(Clusters& clusters, Linkage method) {
  Merges merges;
  merges.reserve(clusters.count());
  if (method == Linkage::single) {
    grow_spanning_tree(clusters, merges);
  } else if (is_reducible(method)) {
    merge_along_chain(clusters, merges);
  } else {
    merge_closest_pairs(clusters, merges);
  }
  return merges;
}

template <class T>
Merges merge_by_rows(RowSource<T>&& source, std::span<const double> masses, Linkage method,
                     Team& team) {
  RowCache<T> clusters(source, masses, method, team);
  return merge_all(clusters, method);
}

Matrix<double> finish(Merges merges, Linkage method, bool squared, Team& team) {
  if (is_reducible(method)) {
    if (method != Linkage::single) lift_above_parts(merges);
    sort_by_height(merges, team);
  }
  return linkage_matrix(merges, squared, team);
}

}  // namespace

template <class T>
Matrix<double> link_observations(MatrixView<const T> points, std::span<const double> weights,
                                 Linkage method, Metric metric, Team& team) {
  team.begin_stage("merging", points.rows - 1);
  const Array<double> masses = masses_of(weights, points.rows);
  if (has_centres(method)) {
    Matrix<double> centres = initial_centres(points);
    return finish(merge_by_rows(CentreSource(centres.view(), team.size()), masses, method, team),
                  method, true, team);
  }
  // These two only compare distances, so the roots can wait for the heights.
  const bool squared = metric == Metric::euclidean && method <= Linkage::complete;
  if (squared) metric = Metric::sqeuclidean;
  return finish(merge_by_rows(PointSource(points, metric, team.size()), masses, method, team),
                method, squared, team);
}

template <class T>
Matrix<double> link_distances(GivenDistances<T> distances, std::span<const double> weights,
                              Linkage method, Team& team) {
  team.begin_stage("merging", distances.rows - 1);
  const bool squared = has_centres(method);
  const Array<double> masses = masses_of(weights, distances.rows);
  return finish(merge_by_rows(MatrixSource(distances, squared), masses, method, team), method,
                squared, team);
}

#define COVEY_INSTANTIATE(T)                                                                       \
  template Matrix<double> link_observations(MatrixView<const T>, std::span<const double>, Linkage, \
                                            Metric, Team&);                                        \
  template Matrix<double> link_distances(GivenDistances<T>, std::span<const double>, Linkage,      \
                                         Team&);
COVEY_INSTANTIATE(float)
COVEY_INSTANTIATE(double)

}  // namespace covey
