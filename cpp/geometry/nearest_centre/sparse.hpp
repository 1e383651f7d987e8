// Distances from sparse rows to dense centres, in time proportional to the stored entries.
//
// |x|² - 2xc + |c|² gives estimates for all centres at once. Where it cancels, or the call is
// close, direct differences in double precision decide.
#pragma once

#include "geometry/nearest_centre/query.hpp"
#include "geometry/tiles.hpp"

namespace covey {

template <class T>
class SparseSearch {
 public:
  SparseSearch(CsrView<T> rows, Team& team) : rows_(rows), team_(team), scratch_(team.size()) {}

  void expect(Index, bool) {}
  // The centres must outlive their use here.
  void set_centres(MatrixView<const T> centres, double cutoff = kNoCutoff);
  // The same, if only distances to named centres will follow.
  void measure_to(MatrixView<const T> centres);
  void find(Query query, int worker);
  double squared_distance(Index row, Index centre) const;
  // Of the rows from `first` on. A label past the last centre counts as that one's.
  void assigned_squares(Index first, std::span<const Label> labels, double* squares) const {
    for (const Index label : labels) {
      *squares++ = squared_distance(first++, std::min(label, centres_.rows - 1));
    }
  }
  // To every centre. The result lasts until this worker's next call.
  const T* squared_distances(Index row, int worker);
  // A rough time for one row.
  double nanoseconds(Index centres) const {
    return 20 + pair_nanoseconds<T>(3 * rows_.nonzeros() / std::max<Index>(rows_.rows, 1)) *
                    static_cast<double>(round_up(centres, simd::kLanes<T>));
  }

 private:
  // Fills the worker's scratch with the estimates, and returns the row's squared length.
  T estimate(Index row, int worker);

  CsrView<T> rows_;
  Team& team_;
  MatrixView<const T> centres_;
  Cutoff<T> cutoff_{kNoCutoff, 0};
  Matrix<T> by_feature_;
  Array<double> lengths_;    // squared
  Array<T> padded_lengths_;  // infinite past the last centre
  std::vector<Array<T>> scratch_;
};

}  // namespace covey
