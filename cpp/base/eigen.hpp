// Eigen maps over covey's views. Eigen runs on one thread: split large products over the team.
#pragma once

#ifdef COVEY_BINDINGS
#error "Bindings are built once for all instruction sets, so they must not see Eigen."
#endif

#include <Eigen/Core>

#include "base/array.hpp"

namespace covey {

template <class T>
using RowMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
Eigen::Map<RowMatrix<T>> as_eigen(MatrixView<T> view) {
  return {view.data, view.rows, view.cols};
}

template <class T>
Eigen::Map<const RowMatrix<T>> as_eigen(MatrixView<const T> view) {
  return {view.data, view.rows, view.cols};
}

}  // namespace covey
