// ADMM for the elastic net, in its one-variable (Douglas-Rachford) form. With z the sum of a row's
// coefficients and its scaled dual, and μ its penalty, an iteration is
//
//     c = soft(z, ρ/μ) μ/(μ + 1 − ρ),  c_i = 0      the penalty's proximal step
//     v = 2c − z
//     a = v + U diag(f) Uᵀ (e_i − v)                the linear solve
//     z = z + α (a − c)                             the dual step, over-relaxed
//
// U is an orthonormal basis of the data's span, with eigenvalues Λ, and f = λΛ/(λΛ + μ). An
// infinite eigenvalue makes its direction a constraint, which is how rows come to sum to one.
// Since μ enters through f alone, each row has its own. It follows ‖dual‖/‖c‖ (Lorenz and
// Tran-Dinh, 2019) at doubling intervals, so it is constant for ever longer and ADMM converges.
//
// With ρ = 1 and sparse noise a row is a linear programme, on which z circles its limit slowly.
// There α is 2, and z is pulled towards an anchor that is renewed now and then (Halpern, 1967).
#pragma once

#include "base/team.hpp"
#include "subspace/elastic_net.hpp"

namespace covey::subspace {

// The rows of `basis` are the atoms: the data's rows, then one for each feature if the noise is
// sparse. Those last atoms cost `noise_weight` times their magnitude, and are not returned.
template <class T>
struct Span {
  MatrixView<const T> basis;
  std::span<const double> eigenvalues;
  Index data_rows;
  double noise_weight;
  // The basis spans the directions that are left free, and all others are constraints.
  bool is_complement;
};

// A row has converged when ‖a − c‖ ≤ tol ‖z‖.
template <class T>
Representation<T> admm(const Span<T>& span, const ElasticNet& model, Team& team);

}  // namespace covey::subspace
