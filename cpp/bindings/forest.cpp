#include "forest/forest.hpp"

#include <cmath>

#include "bindings/support.hpp"

namespace covey {
namespace {

using namespace forest;
using Nodes = MatrixView<const std::int32_t>;
using Doubles = std::span<const double>;
using Ranges = MatrixView<const double>;
using Starts = std::span<const Index>;

// The kernels check the nodes' own indices as they follow them.
ForestView checked_forest(Nodes nodes, Doubles thresholds, Ranges ranges, Starts starts,
                          Index features) {
  require(features > 0, "the rows have no features");
  require(nodes.cols == kNodeFields && nodes.rows == std::ssize(thresholds) && ranges.cols == 2 &&
              ranges.rows == nodes.rows && starts.size() > 1 && starts.front() == 0 &&
              starts.back() == nodes.rows &&
              std::ranges::adjacent_find(starts, std::greater_equal{}) == starts.end() &&
              reinterpret_cast<const Node*>(nodes.data)->size > 0,
          "the fitted forest is damaged: its arrays do not match");
  return {{reinterpret_cast<const Node*>(nodes.data), thresholds.size()},
          thresholds,
          {reinterpret_cast<const Range*>(ranges.data), thresholds.size()},
          starts};
}

template <class Rows>
void bind(py::module_& module) {
  module.def("grow", [](Rows X, MatrixView<const Index> samples, Index max_features,
                        std::uint64_t seed, Index first_tree, const Job& job) {
    require(samples.size() > 0 && samples.cols <= INT32_MAX / 2, "the sample size is out of range");
    require(max_features > 0 && max_features <= X.cols && X.cols <= INT32_MAX,
            "max_features is out of range");
    require_indices(std::span(samples.data, samples.size()), X.rows, "a sampled row is missing");
    Forest grown = run(
        job, [&](Team& team) { return grow(X, samples, max_features, {seed, first_tree}, team); });
    return py::make_tuple(std::move(grown.nodes), std::move(grown.thresholds),
                          std::move(grown.ranges), std::move(grown.starts));
  });
  module.def("score", [](Rows X, Nodes nodes, Doubles thresholds, Ranges ranges, Starts starts,
                         const Job& job) {
    const ForestView trees = checked_forest(nodes, thresholds, ranges, starts, X.cols);
    return run(job, [&](Team& team) { return score(trees, X, team); });
  });
  module.def("explain", [](Rows X, Nodes nodes, Doubles thresholds, Ranges ranges, Starts starts,
                           const Job& job) {
    const ForestView trees = checked_forest(nodes, thresholds, ranges, starts, X.cols);
    return run(job, [&](Team& team) { return explain(trees, X, team); });
  });
}

}  // namespace

void bind_forest(py::module_ module) {
  module.def("draw_samples", [](Index rows, Doubles cumulative_weights, Index trees, Index size,
                                std::uint64_t seed, Index first_tree, const Job& job) {
    require(trees > 0 && size > 0 && size <= rows, "the sample size is out of range");
    require(cumulative_weights.empty() || (std::ssize(cumulative_weights) == rows &&
                                           std::isnormal(cumulative_weights.back())),
            "the weights do not match the rows");
    return run(job, [&](Team& team) {
      return draw_samples(rows, cumulative_weights, trees, size, {seed, first_tree}, team);
    });
  });
  bind<MatrixView<const double>>(module);
  bind<MatrixView<const float>>(module);
  bind<CsrView<double>>(module);
  bind<CsrView<float>>(module);
}

}  // namespace covey
