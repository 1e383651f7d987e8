#include "bindings/support.hpp"
#include "geometry/pairwise.hpp"

namespace covey {
namespace {

template <class T>
void bind(py::module_& module) {
  using Rows = MatrixView<const T>;
  static constexpr auto require_comparable = [](Rows a, Rows b) {
    require(a.cols == b.cols, "the two sets of rows differ in their number of features");
  };

  module.def("distances", [](Rows a, Rows b, std::string_view name, const Job& job) {
    require_comparable(a, b);
    const Metric metric = parse_metric(name);
    return run(job, [&](Team& team) { return pairwise_distances(a, b, metric, team); });
  });
  module.def("inner_products", [](Rows a, Rows b, const Job& job) {
    require_comparable(a, b);
    return run(job, [&](Team& team) { return inner_products(a, b, team); });
  });
  module.def("gaussian_kernel", [](Rows a, Rows b, double gamma, const Job& job) {
    require_comparable(a, b);
    return run(job, [&](Team& team) { return gaussian_kernel(a, b, gamma, team); });
  });
}

}  // namespace

void bind_geometry(py::module_ module) {
  bind<double>(module);
  bind<float>(module);
}

}  // namespace covey
