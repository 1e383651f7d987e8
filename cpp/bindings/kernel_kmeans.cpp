#include "kernel_kmeans/kernel_kmeans.hpp"

#include "bindings/support.hpp"

namespace covey {
namespace {

using namespace kernel_kmeans;

template <class T>
py::tuple fit(MatrixView<const T> kernel, std::span<const std::int32_t> start, Index clusters,
              bool robust, Index runs, Index max_iter, double tol, std::uint64_t seed,
              const Job& job) {
  require(kernel.rows == kernel.cols, "the kernel matrix must be square");
  require(clusters > 0 && clusters <= kernel.rows && runs > 0 && max_iter > 0,
          "the numbers of clusters, runs and iterations are out of range");
  require(start.empty() || std::ssize(start) == kernel.rows, "init must hold one label a row");
  require_indices(start, clusters, "init must hold labels from 0 to n_clusters - 1");
  const KernelKMeansOptions options{clusters, robust, runs, max_iter, tol, seed};
  auto best = run(job, [&](Team& team) { return best_clustering(kernel, start, options, team); });
  return py::make_tuple(std::move(best.members), std::move(best.shares),
                        std::move(best.squared_norms), best.objective, best.iterations);
}

}  // namespace

void bind_kernel_kmeans(py::module_ module) {
  module.def("fit", fit<double>);
  module.def("fit", fit<float>);
}

}  // namespace covey
