#include "symnmf/symnmf.hpp"

#include <cmath>

#include "symnmf/affinity.hpp"
#include "symnmf/factor.hpp"

namespace covey::symnmf {

template <class T, class Weights>
Symnmf<T> fit_symnmf(Weights weights, std::span<const double> degrees, MatrixView<const T> start,
                     Index max_iter, double tol, Team& team) {
  Array<T> scales(start.rows);
  for (Index i = 0; i < start.rows; ++i) {
    scales[i] = degrees[i] > 0 ? T(1 / std::sqrt(degrees[i])) : 0;
  }
  auto affinity = [&] {
    if constexpr (std::is_same_v<Weights, CsrView<T>>) {
      return SparseAffinity<T>(weights, scales);
    } else {
      return DenseAffinity<T>(weights, std::move(scales), start.cols);
    }
  }();
  const double squared_norm = affinity.squared_norm(team);
  Factor<T> factor(start);
  Matrix<T> product(start.rows, factor.values().cols, 0);
  Symnmf<T> result;
  const auto step = [&] {
    affinity.multiply(factor.values(), product.view(), team);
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

#define COVEY_INSTANTIATE(T)                                                                       \
  template Symnmf<T> fit_symnmf(MatrixView<const T>, std::span<const double>, MatrixView<const T>, \
                                Index, double, Team&);                                             \
  template Symnmf<T> fit_symnmf(CsrView<T>, std::span<const double>, MatrixView<const T>, Index,   \
                                double, Team&);
COVEY_INSTANTIATE(float)
COVEY_INSTANTIATE(double)

}  // namespace covey::symnmf
