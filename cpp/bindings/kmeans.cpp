#include "kmeans/kmeans.hpp"

#include "bindings/support.hpp"

namespace covey {
namespace {

using namespace kmeans;

template <class Rows>
void require_rows(Rows rows, Weights weights) {
  require(rows.rows > 0 && rows.cols > 0, "there must be at least one row and one feature");
  require(weights.empty() || std::ssize(weights) == rows.rows, "there must be one weight a row");
}

template <class Rows, class T>
void require_centres(Rows rows, MatrixView<const T> centres) {
  require(
      centres.rows > 0 && centres.rows < INT32_MAX && centres.cols == rows.cols && rows.cols > 0,
      "there must be at least one centre, with as many features as the rows");
}

void require_labels(std::span<const Label> labels, Index rows, Index bound) {
  require(std::ssize(labels) == rows, "there must be one label a row");
  require_indices(labels, bound, "a label is out of range");
}

template <class Rows, class T>
void bind_rows(py::module_& module) {
  using Centres = MatrixView<const T>;
  using Labels = std::span<const Label>;

  module.def("nearest_centres", [](Rows rows, Centres centres, const Job& job) {
    require_centres(rows, centres);
    auto found = run(job, [&](Team& team) { return nearest_centres(rows, centres, team); });
    return py::make_tuple(std::move(found.labels), found.finite);
  });
  module.def("assigned_distances", [](Rows rows, Centres centres, Labels labels, const Job& job) {
    require_centres(rows, centres);
    require_labels(labels, rows.rows, centres.rows);
    return run(job, [&](Team& team) { return assigned_distances(rows, centres, labels, team); });
  });
  module.def("plus_plus", [](Rows rows, Weights weights, Index clusters, Index runs,
                             std::uint64_t seed, const Job& job) {
    require_rows(rows, weights);
    require(clusters > 0 && clusters < INT32_MAX && runs > 0, "there must be clusters and runs");
    return run(job,
               [&](Team& team) { return plus_plus<T>(rows, weights, clusters, runs, seed, team); });
  });
  module.def("lloyd", [](Rows rows, Weights weights, Centres starts, Index clusters,
                         Index max_iterations, double tolerance, double cutoff, bool spherical,
                         const Job& job) {
    require_rows(rows, weights);
    require_centres(rows, starts);
    require(clusters > 0 && starts.rows % clusters == 0, "each run must have all its centres");
    require(cutoff >= 0, "the cut-off must not be negative");
    const LloydOptions options{clusters, max_iterations, tolerance, cutoff, spherical};
    auto found = run(job, [&](Team& team) { return lloyd(rows, weights, starts, options, team); });
    return py::make_tuple(std::move(found.centres), std::move(found.labels), found.inertia,
                          found.iterations, std::move(found.weights));
  });
  module.def("cluster_totals",
             [](Rows rows, Weights weights, Labels labels, Index clusters, const Job& job) {
               require_rows(rows, weights);
               require(clusters > 0, "there must be at least one cluster");
               require_labels(labels, rows.rows, clusters + 1);
               auto totals = run(job, [&](Team& team) {
                 return cluster_totals<T>(rows, weights, labels, clusters, team);
               });
               return py::make_tuple(std::move(totals.sums), std::move(totals.weights));
             });
}

template <class T>
void bind_sparse(py::module_& module) {
  bind_rows<CsrView<T>, T>(module);
  module.def("centre_distances", [](CsrView<T> rows, MatrixView<const T> centres, const Job& job) {
    require_centres(rows, centres);
    return run(job, [&](Team& team) { return centre_distances(rows, centres, team); });
  });
}

}  // namespace

void bind_kmeans(py::module_ module) {
  bind_rows<DenseRows<double>, double>(module);
  bind_rows<DenseRows<float>, float>(module);
  bind_sparse<double>(module);
  bind_sparse<float>(module);
}

}  // namespace covey
