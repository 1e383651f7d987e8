// When a row has too many nonzeros for the active set, and how such rows are solved instead.
#pragma once

#include <optional>

#include "simplex/projected_gradient.hpp"

namespace covey::simplex {

template <class T>
class WideRows {
 public:
  // `scale` is the mean diagonal of `gram`.
  WideRows(MatrixView<const T> gram, double ridge, double scale)
      : gram_(gram), ridge_(ridge), scale_(scale) {}

  bool is_wide(Index nonzeros, Team& team) {
    // Below this many nonzeros a row is quick, and needs no check for Ctrl-C.
    constexpr Index kLongRow = 96;
    // The methods' costs are equal where nonzeros³ is this many times atoms² √condition.
    constexpr double kBreakEven = 3;
    if (nonzeros < kLongRow) return false;
    team.checkpoint();
    if (!curvature_) curvature_ = curvature_on_simplex(gram_, team);
    return std::pow(nonzeros, 3) >
           kBreakEven * std::pow(gram_.rows, 2) * std::sqrt(1 + *curvature_ / ridge_);
  }

  // As ProjectedGradient::solve, once a row has proved wide.
  void solve(MatrixView<const T> linear, MatrixView<T> weights, Team& team) {
    if constexpr (std::is_same_v<T, double>) approach_in_floats(linear, weights, team);
    ProjectedGradient<T>(gram_, ridge_, *curvature_, kTolerance<T> * scale_)
        .solve(linear, weights, team);
  }

 private:
  // Of the gradient, relative to the scale. Projected gradients pay for each digit.
  template <class U>
  static constexpr double kTolerance = std::is_same_v<U, float> ? 2e-5 : 1e-6;
  // Each thread has its own copy in floats, which must stay small.
  static constexpr Index kMostCopiedAtoms = 2048;

  static Matrix<float> in_floats(MatrixView<const T> matrix, double unit) {
    Matrix<float> result(matrix.rows, matrix.cols);
    for (Index e = 0; e < matrix.size(); ++e) result.values[e] = float(matrix.data[e] / unit);
    return result;
  }

  // Most of the way, at twice the speed.
  void approach_in_floats(MatrixView<const T> linear, MatrixView<T> weights, Team& team) {
    if (gram_.rows > kMostCopiedAtoms) return;
    const double unit = scale_ + ridge_;
    if (float_gram_.rows == 0) float_gram_ = in_floats(gram_, unit);
    Matrix<float> rough = in_floats(weights, 1);
    ProjectedGradient<float>(float_gram_.view(), ridge_ / unit, *curvature_ / unit,
                             kTolerance<float>)
        .solve(in_floats(linear, unit).view(), rough.view(), team);
    // An overflow leaves NaN, and then the start stays as it was.
    if (std::ranges::all_of(rough.values, [](float weight) { return weight >= 0; })) {
      std::ranges::copy(rough.values, weights.data);
    }
  }

  MatrixView<const T> gram_;
  double ridge_, scale_;
  std::optional<double> curvature_;
  Matrix<float> float_gram_;
};

}  // namespace covey::simplex
