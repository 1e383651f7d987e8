// Each row's nearest centre, and its distances to the centres, for dense and sparse rows.
#pragma once

#include "base/array.hpp"
#include "base/team.hpp"

namespace covey {

using Label = std::int32_t;

template <class T>
using DenseRows = MatrixView<const T>;

struct Assignment {
  Array<Label> labels;
  // False if a dense row holds NaN or infinity, or overflows. That spares callers a pass to check.
  bool finite = true;
};

// Ties go to the lower index. `Rows` is DenseRows<T> or CsrView<T>.
template <class Rows, class T>
Assignment nearest_centres(Rows rows, MatrixView<const T> centres, Team& team);

// The squared distance from each row to the centre that its label names.
template <class Rows, class T>
Array<double> assigned_distances(Rows rows, MatrixView<const T> centres,
                                 std::span<const Label> labels, Team& team);

// The squared distance from each sparse row to each centre.
template <class T>
Matrix<T> centre_distances(CsrView<T> rows, MatrixView<const T> centres, Team& team);

}  // namespace covey
