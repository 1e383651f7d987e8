// The search for dense rows: screened where that pays, and direct for whatever it leaves open.
#pragma once

#include <memory>
#include <optional>

#include "geometry/nearest_centre/direct.hpp"
#include "geometry/nearest_centre/screen.hpp"

namespace covey {

template <class T>
class DenseSearch {
 public:
  DenseSearch(DenseRows<T> rows, Team& team) : rows_(rows), team_(team), workers_(team.size()) {}

  // Prepares for `many` searches among this many centres, or for one over consecutive rows.
  void expect(Index centres, bool many) {
    if (Screen<T>::pays(rows_, centres, many)) screen_.emplace(rows_, many, team_);
  }

  // The centres must outlive their use here.
  void set_centres(MatrixView<const T> centres, double cutoff = kNoCutoff) {
    centres_ = centres;
    cutoff_ = {cutoff, centres.rows};
    if (screen_) screen_->set_centres(centres, cutoff_);
  }

  // The same, if only distances to named centres will follow.
  void measure_to(MatrixView<const T> centres) { centres_ = centres; }

  void find(Query query, int worker) {
    if (!screen_ || !screen_->find(query, worker)) return find_directly(query, worker);
    Worker& own = workers_[worker];
    if (!own.open) own.open.reset(new QueryBuffer);
    own.places.resize(kQueryRows + kQueryPadding);
    QueryBuffer& open = *own.open;
    std::int32_t* places = own.places.data();
    Index count = 0;
    for (int i = 0; i < query.count; i += kCodeLanes) {
      const std::uint64_t lanes = spent_lanes(simd::load(query.slack + i), query.count - i);
      if (lanes != 0)
        count += simd::compress(places + count, lanes, simd::iota<std::int32_t>() + i);
    }
    for (Index i = 0; i < count; ++i) open.picks[i] = query.picks[places[i]];
    find_directly(open.query(query.first, count), worker);
    for (Index i = 0; i < count; ++i) {
      query.labels[places[i]] = open.labels[i];
      query.slack[places[i]] = open.slack[i];
    }
  }

  double squared_distance(Index row, Index centre) const {
    return covey::squared_distance(row_in_turn(row), centres_.row(centre), rows_.cols);
  }

  // Of the rows from `first` on. A label past the last centre counts as that one's.
  void assigned_squares(Index first, std::span<const Label> labels, double* squares) const {
    constexpr int kLanes = simd::kLanes<T>;
    const Index count = std::ssize(labels), features = rows_.cols;
    const auto centre = [&](Index i) { return std::min<Index>(labels[i], centres_.rows - 1); };
    if (features >= kLanes) {
      for (Index i = 0; i < count; ++i) squares[i] = squared_distance(first + i, centre(i));
      return;
    }
    // A vector's worth of narrow rows shares the sums across lanes.
    for (Index begin = 0; begin < count; begin += kLanes) {
      simd::Vec<T> parts[kLanes];
      COVEY_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const Index i = std::min(begin + lane, count - 1);
        const auto offsets = simd::load_first(row_in_turn(first + i), features) -
                             simd::load_first(centres_.row(centre(i)), features);
        parts[lane] = offsets * offsets;
      }
      T sums[kLanes];
      simd::store(sums, simd::sum_each<kLanes>(parts));
      for (Index i = begin; i < std::min(count, begin + kLanes); i += simd::kLanes<double>) {
        simd::store_first(squares + i, count - i, simd::load_as<double>(sums + (i - begin)));
      }
    }
  }

  // A rough time for one row.
  double nanoseconds(Index centres) const {
    return pair_nanoseconds<T>(rows_.cols) * static_cast<double>(centres + 4);
  }

 private:
  struct alignas(kCacheLine) Worker {
    Panels<T> panels;
    // What the screen left open, and where in its query.
    std::unique_ptr<QueryBuffer> open;
    Array<std::int32_t> places;
  };

  // Callers go through the rows in order, but masked loads do not start the hardware's prefetch.
  COVEY_INLINE const T* row_in_turn(Index row) const {
    constexpr Index kRowsAhead = 48;
    __builtin_prefetch(rows_.row(std::min(row + kRowsAhead, rows_.rows - 1)));
    return rows_.row(row);
  }

  void find_directly(Query query, int worker) {
    search_directly(rows_, centres_, cutoff_, query, workers_[worker].panels, team_);
  }

  DenseRows<T> rows_;
  Team& team_;
  MatrixView<const T> centres_;
  Cutoff<T> cutoff_{kNoCutoff, 0};
  std::optional<Screen<T>> screen_;
  std::vector<Worker> workers_;
};

}  // namespace covey
