// Least squares on the simplex: each row as the best convex combination of some atoms.
//
// Row i of the result minimises ½ zᵀ(gram + ridge I)z - b_iᵀz over z ≥ 0, Σ z = 1. An active set
// solves that exactly. One pass over all atoms finds a batch of candidates, so a row takes a few
// passes, and not one for each nonzero. Rows with hundreds of nonzeros go to wide_rows.hpp.
#pragma once

#include "base/array.hpp"
#include "base/team.hpp"

namespace covey::simplex {

// An atom may stand for several equal ones. They share its weight evenly, which lowers its ridge.
struct Ridge {
  double whole = 0;
  std::span<const double> copies;  // of each atom, at least 1

  double of(Index atom) const { return whole / copies[atom]; }
};

template <class T>
struct SimplexProblem {
  MatrixView<const T> gram;      // atoms by atoms
  MatrixView<const T> products;  // rows by atoms
  // b is product_weight products + row_factors atom_factors. The factors may be empty.
  double product_weight = 1;
  MatrixView<const T> row_factors;
  MatrixView<const T> atom_factors;
  Ridge ridge;
  bool skip_own = false;  // row i may not use atom i
};

// `start` is an earlier solution to begin from, or has no rows.
template <class T>
Csr<T> simplex_least_squares(const SimplexProblem<T>& problem, CsrView<T> start, Team& team);

}  // namespace covey::simplex
