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

// Joins blocks of rows into one square matrix.
template <class T>
Representation<T> join(std::vector<Representation<T>>& blocks, Index rows) {
  Representation<T> all{
      stack<T>(std::ssize(blocks), rows, [&](Index b) -> auto& { return blocks[b].coefficients; })};
  for (const auto& block : blocks) {
    all.iterations = std::max(all.iterations, block.iterations);
    all.unconverged += block.unconverged;
  }
  return all;
}

}  // namespace covey::subspace
