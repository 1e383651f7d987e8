// Steps that lower NLRSC's objective in a group of S's rows, for fixed G = D^-½ H:
//
//   tr(K - 2SK + SKSᵀ) + α|S|² - β Σ S ∘ GGᵀ,   S ≥ 0, diag(S) = 0.
//
// A row's share is sᵀQs - 2bᵀs, for Q = K + αI and b its row of K + (β/2) GGᵀ. The paper's step
// multiplies s by the root of the gradient's negative part over its positive part.
//
// Coordinate descent instead minimises exactly, so entries reach zero and return from it. A wide
// kernel's entries are all alike, and there one entry can hardly move unless the others make room.
// So each move also rescales the whole row, which costs nothing until the sweep ends: at its best
// scale, a row's share is -(bᵀs)² / sᵀQs. Each sweep takes the columns in a new random order, as a
// fixed one crawls on such kernels too (Lee and Wright, 2019).
#pragma once

#include <array>

#include "base/random.hpp"
#include "symnmf/row_groups.hpp"

namespace covey::symnmf {

template <class T>
struct RepresentationProblem {
  MatrixView<const T> kernel;
  MatrixView<const T> scaled_factor;  // G, with padded rows
  Index clusters;
  T alpha, beta;
  bool is_split;  // into positive and negative parts, as the paper's step needs
};

// One thread's scratch space, and the steps that use it. Each step returns its squared length.
template <class T>
class RepresentationStep {
 public:
  void bind(const RepresentationProblem<T>& problem, RowGroup<T>& group, Team& team);

  // The group's share of the objective, without tr(K).
  double evaluate();

  // The steps use what `evaluate` leaves. This is the paper's.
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
  void move(std::span<const Column> tile, Index c, T* products, const T* pull);
  double rescale();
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
  // For each row: sᵀQs, bᵀs, and the squared length of this sweep's moves.
  std::array<T, kGroupRows> quadratic_, linear_, change_;
};

}  // namespace covey::symnmf
