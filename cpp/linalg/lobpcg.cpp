#include "linalg/lobpcg.hpp"

namespace covey {
namespace {

// Rounding errors build up in the images. Computing them anew ends that, but forgets the last move.
constexpr Index kStepsBetweenRefreshes = 40;

}  // namespace

Lobpcg::Lobpcg(RitzBlock& block, Team& team)
    : block_(block),
      team_(team),
      directions_(block.laplacian().rows(), block.strips()),
      direction_images_(block.laplacian().rows(), block.strips()),
      moves_(block.laplacian().rows(), block.strips()),
      move_images_(block.laplacian().rows(), block.strips()) {}

Strips Lobpcg::search_directions(const ApproximateCholesky* preconditioner) {
  const Strips& directions = directions_.strips();
  for (Index s = 0; s < block_.strips(); ++s) block_.write_residuals(s, directions[s]);
  if (preconditioner) {
    preconditioner->solve(directions, team_);
    // The preconditioner magnifies most what the block already holds, which would drown the rest.
    const Strips& x = block_.vectors.strips();
    const Matrix<double> parts = cross_products(x, directions, false, team_);
    Matrix<double> weights(2 * parts.rows, parts.cols, 0.0);
    for (Index i = 0; i < parts.rows; ++i) {
      for (Index j = 0; j < parts.cols; ++j) weights(i, j) = -parts(i, j);
      weights(parts.rows + i, i) = 1;
    }
    combine(join(x, directions), weights.view(), directions, team_);
  }
  block_.remove_null_vectors(directions);
  return directions;
}

void Lobpcg::step(const ApproximateCholesky* preconditioner) {
  Strips basis = join(block_.vectors.strips(), search_directions(preconditioner));
  block_.laplacian().apply(directions_.strips(), direction_images_.strips(), team_);
  Strips images = join(block_.images.strips(), direction_images_.strips());
  if (steps_since_refresh_++ > 0) {
    basis = join(basis, moves_.strips());
    images = join(images, move_images_.strips());
  }
  const Index width = block_.strips() * kStripWidth;
  RitzPairs pairs = rayleigh_ritz(cross_products(basis, images, true, team_),
                                  cross_products(basis, basis, true, team_), width);
  if (std::ssize(pairs.values) < width) throw std::domain_error("the affinity is not finite");

  // The new vectors, and beside them the move: their part from outside the old block.
  Matrix<double> weights(pairs.weights.rows, 2 * width, 0.0);
  for (Index i = 0; i < weights.rows; ++i) {
    std::copy_n(pairs.weights.row(i), width, weights.row(i));
    if (i >= width) std::copy_n(pairs.weights.row(i), width, weights.row(i) + width);
  }
  combine(basis, weights.view(), join(block_.vectors.strips(), moves_.strips()), team_);
  combine(images, weights.view(), join(block_.images.strips(), move_images_.strips()), team_);
  block_.accept(std::move(pairs.values));
  if (steps_since_refresh_ == kStepsBetweenRefreshes) {
    block_.refresh();
    steps_since_refresh_ = 0;
  }
}

}  // namespace covey
