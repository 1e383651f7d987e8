// Rulers measure squared distances from a few candidate rows to all rows, for seeding.
//
// Runs share a ruler, and each has its own probe. After probe.aim(candidates),
// probe.measure(begin, end, worker, sink) calls sink(candidate, i, distances) for each vector of
// rows from i on.
#pragma once

#include "geometry/nearest_centre_search.hpp"
#include "kmeans/rows.hpp"

namespace covey {

template <class T>
class DirectRuler {
 public:
  using Value = T;
  static constexpr int kLanes = simd::kLanes<T>;

  DirectRuler(DenseRows<T> rows, Team&) : rows_(rows), panels_(rows) {}
  Index rows() const { return rows_.rows; }
  double nanoseconds(Index candidates) const {
    return candidates * pair_nanoseconds<T>(rows_.cols + 4);
  }

  class Probe {
   public:
    Probe(const DirectRuler& ruler, Team&) : ruler_(ruler) {}
    void aim(std::span<const Index> candidates) { candidates_ = candidates; }

    template <class Sink>
    void measure(Index begin, Index end, int, Sink sink) const {
      for_tiles(
          SquaredDifference{}, [&](Index c) { return ruler_.rows_.row(candidates_[c]); },
          std::ssize(candidates_), ruler_.panels_, begin / kLanes, ceil_div(end, kLanes),
          [sink](Index c, Index p, simd::Vec<T> distances) { sink(c, p * kLanes, distances); });
    }

   private:
    const DirectRuler& ruler_;
    std::span<const Index> candidates_;
  };

 private:
  DenseRows<T> rows_;
  Panels<T> panels_;
};

template <class T>
struct SparseRuler {
  using Value = T;
  static constexpr int kLanes = simd::kLanes<T>;

  CsrView<T> source;

  Index rows() const { return source.rows; }
  double nanoseconds(Index) const {
    return 20 + static_cast<double>(source.nonzeros()) / source.rows;
  }

  class Probe {
   public:
    Probe(const SparseRuler& ruler, Team& team) : rows_(ruler.source), search_(rows_, team) {}

    void aim(std::span<const Index> candidates) {
      if (centres_.rows != std::ssize(candidates))
        centres_ = Matrix<T>(candidates.size(), rows_.cols);
      for (Index c = 0; c < centres_.rows; ++c) copy_row(rows_, candidates[c], centres_.row(c));
      search_.set_centres(centres_.view());
    }

    template <class Sink>
    void measure(Index begin, Index end, int worker, Sink sink) {
      Matrix<T> by_candidate(centres_.rows, kLanes, 0);
      for (Index first = begin; first < end; first += kLanes) {
        for (Index i = first; i < std::min(first + kLanes, end); ++i) {
          const T* distances = search_.squared_distances(i, worker);
          for (Index c = 0; c < centres_.rows; ++c) by_candidate(c, i - first) = distances[c];
        }
        for (Index c = 0; c < centres_.rows; ++c) sink(c, first, simd::load(by_candidate.row(c)));
      }
    }

   private:
    CsrView<T> rows_;
    Matrix<T> centres_;
    SparseSearch<T> search_;
  };
};

}  // namespace covey
