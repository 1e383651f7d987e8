// Turns columns into rows, as for a data frame.
#pragma once

#include "base/array.hpp"
#include "base/team.hpp"

namespace covey {

// `out` has a row for each column of `matrix`.
template <class T>
void transpose(MatrixView<const T> matrix, MatrixView<T> out, Team& team);

}  // namespace covey
