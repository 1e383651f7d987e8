// Dense kernel matrices of sparse rows. Each stored entry of a row meets only the other side's
// entries in its own column, and the sums are float64, as |a|² - 2ab + |b|² cancels.
#pragma once

#include <optional>

#include "base/array.hpp"
#include "base/team.hpp"

namespace covey {

// a bᵀ, or with a `gamma` exp(-gamma |a_i - b_j|²). `b_transposed` has a row for each feature.
template <class T>
Matrix<T> sparse_kernel(CsrView<T> a, CsrView<T> b_transposed, std::optional<double> gamma,
                        Team& team);

}  // namespace covey
