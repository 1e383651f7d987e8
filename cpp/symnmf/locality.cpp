#include "symnmf/locality.hpp"

#include <cmath>

#include "symnmf/row_groups.hpp"

namespace covey::symnmf {

template <class T>
Array<Index> locality_order(MatrixView<const T> kernel, Team& team) {
  const Index rows = kernel.rows;
  // Negated cosines in the kernel's space: rows that point the same way represent each other.
  std::vector<std::pair<T, Index>> ranked(rows);
  Array<T> inverse_lengths(rows);
  for (Index i = 0; i < rows; ++i) {
    ranked[i].second = i;
    inverse_lengths[i] = kernel(i, i) > 0 ? 1 / std::sqrt(kernel(i, i)) : 0;
  }
  for (Index first = 0; first + kGroupRows < rows; first += kGroupRows) {
    team.checkpoint();
    const T* seed = kernel.row(ranked[first].second);
    for (Index p = first; p < rows; ++p) {
      const Index i = ranked[p].second;
      const T cosine = seed[i] * inverse_lengths[i];
      ranked[p].first = std::isnan(cosine) ? 0 : -cosine;
    }
    std::partial_sort(&ranked[first], &ranked[first] + kGroupRows + 1, ranked.data() + rows);
  }
  Array<Index> order(rows);
  for (Index p = 0; p < rows; ++p) order[p] = ranked[p].second;
  return order;
}

template <class T>
Matrix<T> reordered(MatrixView<const T> kernel, std::span<const Index> order, Team& team) {
  double trace = 0;
  for (Index i = 0; i < kernel.rows; ++i) trace += kernel(i, i);
  const T factor = trace > 0 ? T(static_cast<double>(kernel.rows) / trace) : 1;
  Matrix<T> result(kernel.rows, kernel.rows);
  team.for_blocks(kernel.rows, kGroupRows, static_cast<double>(kernel.rows),
                  [&](Index begin, Index end, int) {
                    for (Index i = begin; i < end; ++i) {
                      // A plain copy fetches the row faster than scattered reads would.
                      const std::vector<T> row(kernel.row(order[i]), kernel.row(order[i] + 1));
                      for (Index j = 0; j < kernel.rows; ++j) result(i, j) = factor * row[order[j]];
                    }
                  });
  return result;
}

template Array<Index> locality_order(MatrixView<const float>, Team&);
template Array<Index> locality_order(MatrixView<const double>, Team&);
template Matrix<float> reordered(MatrixView<const float>, std::span<const Index>, Team&);
template Matrix<double> reordered(MatrixView<const double>, std::span<const Index>, Team&);

}  // namespace covey::symnmf
