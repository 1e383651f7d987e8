#include "symnmf/symnmf.hpp"

#include "linalg/sparse_product.hpp"
#include "symnmf/factor.hpp"
#include "symnmf/weighted_sums.hpp"

namespace covey {
namespace {

template <class T>
std::span<const T> entries(MatrixView<const T> matrix) {
  return {matrix.data, static_cast<std::size_t>(matrix.size())};
}

template <class T>
std::span<const T> entries(CsrView<T> matrix) {
  return {matrix.values, static_cast<std::size_t>(matrix.nonzeros())};
}

template <class T>
void multiply(MatrixView<const T> a, MatrixView<const T> right, MatrixView<T> out, Team& team) {
  const double row_time = pair_nanoseconds<T>(a.cols) * static_cast<double>(right.cols);
  team.for_blocks(a.rows, 8 * kTileRows, row_time, [&](Index begin, Index end, int) {
    weighted_sums<T>(
        end - begin, a.cols, right.cols, [=](Index i, Index j) { return a.row(begin + i)[j]; },
        [=](Index j) { return right.row(j); },
        [=](Index i, Index c, simd::Vec<T> sums) { simd::store(out.row(begin + i) + c, sums); });
  });
}

template <class T>
void multiply(CsrView<T> a, MatrixView<const T> right, MatrixView<T> out, Team& team) {
  const double row_time =
      3 * pair_nanoseconds<T>(a.nonzeros() / a.rows) * static_cast<double>(right.cols);
  team.for_blocks(a.rows, 96, row_time, [&](Index begin, Index end, int) {
    sparse_product(a.slice(begin, end), right, out.slice(begin, end));
  });
}

}  // namespace

template <class T, class Affinity>
Symnmf<T> fit_symnmf(Affinity affinity, MatrixView<const T> start, Index max_iter, double tol,
                     Team& team) {
  const std::span<const T> values = entries(affinity);
  const double squared_norm =
      team.sum_blocks(std::ssize(values), 8192, 0.2, [&](Index begin, Index end, int) {
        return dot(&values[begin], &values[begin], end - begin);
      });
  Factor<T> factor(start);
  Matrix<T> product(start.rows, factor.values().cols);
  Symnmf<T> result;
  const auto step = [&] {
    multiply(affinity, factor.values(), product.view(), team);
    const Movement movement = factor.update(product.cview(), FactorRule::least_squares, team);
    result.objectives.push_back(std::max(0.0, squared_norm + factor.error_before()));
    return movement;
  };
  team.begin_stage("memberships", max_iter);
  for (Index t = 0; t < max_iter && !result.converged; ++t) {
    result.converged = step().is_below(tol);
    team.advance();
  }
  result.factor = factor.unpadded();
  step();  // for the objective of that factor
  return result;
}

#define COVEY_INSTANTIATE(T)                                                                     \
  template Symnmf<T> fit_symnmf(MatrixView<const T>, MatrixView<const T>, Index, double, Team&); \
  template Symnmf<T> fit_symnmf(CsrView<T>, MatrixView<const T>, Index, double, Team&);
COVEY_INSTANTIATE(float)
COVEY_INSTANTIATE(double)

}  // namespace covey
