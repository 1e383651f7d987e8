#include "linalg/eigensolver.hpp"

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "linalg/chebyshev.hpp"
#include "linalg/lobpcg.hpp"

namespace covey {
namespace {

// Once the whole block lies below these values, a factorisation is cheaper than the products that
// convergence would take without it.
constexpr double kSparseFactorBelow = 5e-4, kDenseFactorBelow = 0.1;
// Filters that have not converged after this many products hand over to LOBPCG.
constexpr Index kMostFilterProducts = 2000;
constexpr Index kMostSteps = 400;
// Keeps the factorised matrix definite, and is below any eigenvalue that can be told from zero.
constexpr double kShift = 1e-13;
// The factor of a dense affinity leaves out entries below this share of the block's highest value,
// and is computed anew when that value has fallen by the second ratio.
constexpr double kWeakEntry = 1e-3, kOutdatedRatio = 100;

void trace(const char* what, Index d, RitzBlock& b) {  // DEBUG
  static const bool on = std::getenv("TRACE");         // DEBUG
  static auto t0 = std::chrono::steady_clock::now();   // DEBUG
  if (!on) return;                                     // DEBUG
  auto t = std::chrono::steady_clock::now();
  double worst = 0;                                                                // DEBUG
  for (Index j = 0; j < b.wanted(); ++j) worst = std::max(worst, b.shortfall(j));  // DEBUG
  std::printf("%s %ld: k %.3g top %.3g short %.3g  %.2f ms\n", what, d, b.value(b.wanted() - 1),
              b.highest_value(), worst, std::chrono::duration<double>(t - t0).count() * 1e3);
  t0 = t;
  std::fflush(stdout);  // DEBUG
}  // DEBUG

// `preconditioner()` gives the one for the next step, or null.
template <class Preconditioner>
void run_lobpcg(RitzBlock& block, Team& team, Preconditioner preconditioner) {
  Lobpcg lobpcg(block, team);
  team.begin_stage("eigenvectors", kMostSteps);
  for (Index step = 0; step < kMostSteps && !block.is_converged(); ++step) {
    lobpcg.step(preconditioner());
    trace("lobpcg", step, block);  // DEBUG
    team.advance();
  }
}

void run_filters(const SparseLaplacian& laplacian, RitzBlock& block, Team& team) {
  ChebyshevFilter filter(laplacian, team);
  team.begin_stage("eigenvectors", kMostFilterProducts);
  for (Index products = 0; products < kMostFilterProducts;) {
    if (block.is_converged() || block.highest_value() < kSparseFactorBelow) return;
    const Index degree = filter.improve(block);
    trace("filter", degree, block);  // DEBUG
    products += degree;
    team.advance(degree);
  }
}

template <class T>
Eigenpairs solve(CsrView<T> affinity, const EigenProblem& problem, Team& team) {
  const SparseLaplacian laplacian(affinity, problem.scales, problem.order, team);
  RitzBlock block(laplacian, problem, team);
  trace("start", 0, block);  // DEBUG
  run_filters(laplacian, block, team);
  if (!block.is_converged()) {
    const ApproximateCholesky factor(laplacian.normalised(), laplacian.scales(), kShift, team);
    trace("factor", 0, block);  // DEBUG
    run_lobpcg(block, team, [&] { return &factor; });
  }
  return block.result();
}

template <class T>
Eigenpairs solve(MatrixView<const T> affinity, const EigenProblem& problem, Team& team) {
  const DenseLaplacian<T> laplacian(affinity, problem.scales);
  RitzBlock block(laplacian, problem, team);
  trace("start", 0, block);  // DEBUG
  std::optional<ApproximateCholesky> factor;
  double factor_below = kDenseFactorBelow;
  run_lobpcg(block, team, [&] {
    const double highest = std::max(block.highest_value(), kShift);
    if (highest < factor_below) {
      factor.emplace(laplacian.strong_entries(kWeakEntry * highest, team).view(),
                     laplacian.scales(), kShift + kWeakEntry * highest, team);
      factor_below = highest / kOutdatedRatio;
      trace("factor", 0, block);  // DEBUG
    }
    return factor ? &*factor : nullptr;
  });
  return block.result();
}

}  // namespace

template <class Affinity>
Eigenpairs lowest_eigenpairs(Affinity affinity, const EigenProblem& problem, Team& team) {
  return solve(affinity, problem, team);
}

template Eigenpairs lowest_eigenpairs(MatrixView<const float>, const EigenProblem&, Team&);
template Eigenpairs lowest_eigenpairs(MatrixView<const double>, const EigenProblem&, Team&);
template Eigenpairs lowest_eigenpairs(CsrView<float>, const EigenProblem&, Team&);
template Eigenpairs lowest_eigenpairs(CsrView<double>, const EigenProblem&, Team&);

}  // namespace covey
