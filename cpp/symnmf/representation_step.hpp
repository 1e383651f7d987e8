// Steps that lower NLRSC's objective in a group of S's rows, for fixed G = D^-½ H:
//
//   tr(K - 2SK + SKSᵀ) + α|S|² - β Σ S ∘ GGᵀ,   S ≥ 0, diag(S) = 0.
//
// Half its gradient is SK + αS - K - (β/2) GGᵀ. The paper's step multiplies S by the root of that
// gradient's negative part over its positive part. Coordinate descent instead minimises exactly in
// one column at a time, so entries reach zero and return from it. It visits the columns in a new
// random order each sweep, as any fixed order crawls when the kernel's entries are all alike
// (Lee and Wright, 2019).
#pragma once

#include "base/random.hpp"
#include "symnmf/row_groups.hpp"

namespace covey {

template <class T>
struct RepresentationProblem {
  MatrixView<const T> kernel;
  MatrixView<const T> scaled_factor;  // G, with padded rows
  Index clusters;
  T alpha, beta;
  bool has_negatives;
};

// One thread's scratch space, and the steps that use it. Each step returns its squared length.
template <class T>
class RepresentationStep {
 public:
  void bind(const RepresentationProblem<T>& problem, RowGroup<T>& group, Team& team);

  // The group's share of the objective, without tr(K).
  double evaluate();
  // The paper's step. It uses the gradient that `evaluate` left.
  double multiply();

  // Coordinate descent over the columns that the group has, and over all the others.
  double sweep(Random& random);
  double expand(Random& random);

 private:
  struct Column {
    std::int32_t index;
    std::int32_t slot;  // -1 if the group lacks it
  };

  void list_members();
  double descend(Random& random);
  template <class Part>
  void kernel_products(std::span<const Column> columns, Part part, T* out);
  void pulls(std::span<const Column> columns, T* out) const;

  RepresentationProblem<T> problem_;
  RowGroup<T>* group_;
  Team* team_;
  std::vector<Column> columns_;
  std::vector<char> is_member_;
  Array<T> own_factor_;  // (β/2) G of the group's rows, transposed
  Array<T> rising_, falling_;
};

}  // namespace covey
