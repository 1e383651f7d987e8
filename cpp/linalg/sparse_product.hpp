// A sparse matrix times a dense one. A few vectors of each result row stay in registers while the
// row's entries pass, in their order, so the bits do not depend on how rows are shared out.
#pragma once

#include "base/array.hpp"
#include "base/team.hpp"

namespace covey {

// out = a b, on the calling thread: pass slices of `a` and `out` from a loop of your own.
template <class T>
void sparse_product(CsrView<T> a, MatrixView<const T> b, MatrixView<T> out);

// a b
template <class T>
Matrix<T> sparse_product(CsrView<T> a, MatrixView<const T> b, Team& team);

}  // namespace covey
