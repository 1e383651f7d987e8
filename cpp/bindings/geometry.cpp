#include "bindings/support.hpp"
#include "geometry/neighbours.hpp"
#include "geometry/pairwise.hpp"
#include "geometry/sparse_kernel.hpp"
#include "geometry/transpose.hpp"

namespace covey {
namespace {

template <class Rows>
py::tuple neighbours(Rows rows, Rows queries, Index count, bool skip_self, const Job& job) {
  require(rows.cols == queries.cols && rows.cols > 0, "the queries differ in their features");
  require(!skip_self || rows.rows == queries.rows, "the queries are not the rows");
  require(rows.rows <= INT32_MAX / 2 && queries.rows <= INT32_MAX / 2, "too many rows to search");
  require(count >= 1 && count <= rows.rows - skip_self, "more neighbours than rows");
  auto found = run(
      job, [&](Team& team) { return nearest_neighbours(rows, queries, {count, skip_self}, team); });
  return py::make_tuple(std::move(found.indices), std::move(found.squared_distances));
}

template <class T>
Matrix<T> kernel_of_sparse(CsrView<T> a, CsrView<T> b_transposed, std::string_view name,
                           double gamma, const Job& job) {
  require(a.cols == b_transposed.rows, "the sparse rows do not have the same features");
  const auto form = parse<SparseForm>(name, {"product", "gaussian", "sqeuclidean", "euclidean"});
  return run(job, [&](Team& team) { return sparse_kernel(a, b_transposed, form, gamma, team); });
}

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
  module.def("transpose", [](Rows matrix, Index first, MatrixView<T> out, const Job& job) {
    require(first >= 0 && first <= matrix.cols - out.rows && out.cols == matrix.rows,
            "the rows do not match those columns");
    run(job, [&](Team& team) { transpose(matrix, first, out, team); });
  });
  module.def("sparse_kernel", kernel_of_sparse<T>);
  module.def("neighbours", neighbours<Rows>);
  module.def("neighbours", neighbours<CsrView<T>>);
}

}  // namespace

void bind_geometry(py::module_ module) {
  bind<double>(module);
  bind<float>(module);
}

}  // namespace covey
