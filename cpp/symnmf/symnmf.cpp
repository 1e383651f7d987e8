#include "symnmf/symnmf.hpp"

#include <cmath>

#include "linalg/sparse_product.hpp"
#include "symnmf/factor.hpp"
#include "symnmf/weighted_sums.hpp"

namespace covey {
namespace {

// A = D^-½ W D^-½ for a dense W, which is too large to copy.
template <class T>
class DenseAffinity {
 public:
  DenseAffinity(MatrixView<const T> weights, Array<T> scales)
      : weights_(weights), scales_(std::move(scales)) {}

  double squared_norm(Team& team) const {
    const Index n = weights_.rows;
    return team.sum_blocks(n, 16, 0.2 * static_cast<double>(n), [&](Index begin, Index end, int) {
      double sum = 0;
      for (Index i = begin; i < end; ++i) {
        const auto step = [scale = scales_[i]](auto squares, auto weights, auto scales) {
          const auto entries = weights * scales * scale;
          return squares + entries * entries;
        };
        sum += sum_over_features(step, weights_.row(i), scales_.data(), n);
      }
      return sum;
    });
  }

  void multiply(MatrixView<const T> right, MatrixView<T> out, Team& team) {
    const Index n = weights_.rows, width = right.cols;
    scaled_.resize(right.size());
    scale_rows(scales_.data(), right, scaled_.data());
    const double row_time = pair_nanoseconds<T>(n) * static_cast<double>(width);
    team.for_blocks(n, 8 * kTileRows, row_time, [&](Index begin, Index end, int) {
      const T *weights = weights_.row(begin), *source = scaled_.data();
      weighted_sums<T>(
          end - begin, n, width, [=](Index i, Index j) { return weights[i * n + j]; },
          [=](Index j) { return source + j * width; },
          [&](Index i, Index c, simd::Vec<T> sums) {
            simd::store(out.row(begin + i) + c, scales_[begin + i] * sums);
          });
    });
  }

 private:
  MatrixView<const T> weights_;
  Array<T> scales_, scaled_;
};

template <class T>
class SparseAffinity {
 public:
  SparseAffinity(CsrView<T> weights, const Array<T>& scales)
      : values_(weights.nonzeros()), matrix_(weights) {
    for (Index i = 0; i < weights.rows; ++i) {
      for (Index e = weights.starts[i]; e < weights.starts[i + 1]; ++e) {
        values_[e] = weights.values[e] * scales[weights.columns[e]] * scales[i];
      }
    }
    matrix_.values = values_.data();
  }

  double squared_norm(Team& team) const {
    return team.sum_blocks(std::ssize(values_), 8192, 0.2, [&](Index begin, Index end, int) {
      return dot(&values_[begin], &values_[begin], end - begin);
    });
  }

  void multiply(MatrixView<const T> right, MatrixView<T> out, Team& team) const {
    const double row_time = 3 * pair_nanoseconds<T>(matrix_.nonzeros() / matrix_.rows) *
                            static_cast<double>(right.cols);
    team.for_blocks(matrix_.rows, 96, row_time, [&](Index begin, Index end, int) {
      sparse_product(matrix_.slice(begin, end), right, out.slice(begin, end));
    });
  }

 private:
  Array<T> values_;
  CsrView<T> matrix_;
};

}  // namespace

template <class T, class Weights>
Symnmf<T> fit_symnmf(Weights weights, std::span<const double> degrees, MatrixView<const T> start,
                     Index max_iter, double tol, Team& team) {
  Array<T> scales(start.rows);
  for (Index i = 0; i < start.rows; ++i) {
    scales[i] = degrees[i] > 0 ? T(1 / std::sqrt(degrees[i])) : 0;
  }
  std::conditional_t<std::is_same_v<Weights, CsrView<T>>, SparseAffinity<T>, DenseAffinity<T>>
      affinity(weights, std::move(scales));
  const double squared_norm = affinity.squared_norm(team);
  Factor<T> factor(start);
  Matrix<T> product(start.rows, factor.values().cols);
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

}  // namespace covey
