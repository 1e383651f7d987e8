// The elastic-net self-representation (Wang, Yan and Zhang, 2017). Row i of C minimises
//
//     ρ‖c‖₁ + (1 − ρ)/2 ‖c‖² + λ/2 ‖x_i − Xᵀc‖²   with c_i = 0, and Σc = 1 if affine.
//
// The rows are independent problems, so both solvers finish a block of rows at a time and keep
// only its nonzeros.
#pragma once

#include <vector>

#include "base/array.hpp"

namespace covey::subspace {

struct ElasticNet {
  double l1_ratio;  // ρ
  double fidelity;  // λ
  double tol;
  Index max_iter;
};

template <class T>
struct Representation {
  Csr<T> coefficients;
  Index iterations = 0;   // of the slowest row
  Index unconverged = 0;  // rows stopped by max_iter

  void append(Index column, T value) {
    coefficients.columns.push_back(static_cast<std::int32_t>(column));
    coefficients.values.push_back(value);
  }
  void end_row() { coefficients.starts.push_back(std::ssize(coefficients.values)); }
};

// Joins blocks of rows into one square matrix, freeing them on the way.
template <class T>
Representation<T> stack(std::vector<Representation<T>>& blocks) {
  Representation<T> all;
  Csr<T>& whole = all.coefficients;
  std::size_t nonzeros = 0;
  for (const auto& block : blocks) nonzeros += block.coefficients.values.size();
  whole.columns.reserve(nonzeros);
  whole.values.reserve(nonzeros);
  for (auto& block : blocks) {
    const Csr<T> part = std::move(block.coefficients);
    const Index offset = whole.starts.back();
    for (Index i = 1; i < std::ssize(part.starts); ++i) {
      whole.starts.push_back(offset + part.starts[i]);
    }
    whole.columns.insert(whole.columns.end(), part.columns.begin(), part.columns.end());
    whole.values.insert(whole.values.end(), part.values.begin(), part.values.end());
    all.iterations = std::max(all.iterations, block.iterations);
    all.unconverged += block.unconverged;
  }
  whole.cols = std::ssize(whole.starts) - 1;
  return all;
}

}  // namespace covey::subspace
