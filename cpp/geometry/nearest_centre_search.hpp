// One interface to the searches for nearest centres, for dense and for sparse rows.
#pragma once

#include "geometry/nearest_centre_direct.hpp"
#include "geometry/nearest_centre_sparse.hpp"

namespace covey {

template <class T>
class DenseSearch {
 public:
  DenseSearch(DenseRows<T> rows, Team& team) : rows_(rows), team_(team), panels_(team.size()) {}

  // The centres must outlive their use here.
  void set_centres(MatrixView<const T> centres, double cutoff = kNoCutoff) {
    centres_ = centres;
    cutoff_ = {cutoff, centres.rows};
  }
  void find(Query query, int worker) {
    search_directly(rows_, centres_, cutoff_, query, panels_[worker], team_);
  }
  double squared_distance(Index row, Index centre) const {
    return covey::squared_distance(rows_.row(row), centres_.row(centre), rows_.cols);
  }
  // A rough time for one row.
  double nanoseconds(Index centres) const {
    return pair_nanoseconds<T>(rows_.cols) * static_cast<double>(centres + 4);
  }

 private:
  DenseRows<T> rows_;
  Team& team_;
  MatrixView<const T> centres_;
  Cutoff<T> cutoff_{kNoCutoff, 0};
  std::vector<Panels<T>> panels_;
};

template <class Rows>
inline constexpr bool kIsSparse = requires(Rows rows) { rows.starts; };

template <class Rows, class T>
using Search = std::conditional_t<kIsSparse<Rows>, SparseSearch<T>, DenseSearch<T>>;

// Instantiates a kernel for both types and both kinds of row.
#define COVEY_FOR_ALL_ROWS(instantiate)                                       \
  instantiate(DenseRows<float>, float) instantiate(DenseRows<double>, double) \
      instantiate(CsrView<float>, float) instantiate(CsrView<double>, double)

}  // namespace covey
