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

  // The same, if only `squared_distance` will follow.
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
    // Callers go through the rows in order, but masked loads do not start the hardware's prefetch.
    constexpr Index kRowsAhead = 48;
    __builtin_prefetch(rows_.row(std::min(row + kRowsAhead, rows_.rows - 1)));
    return covey::squared_distance(rows_.row(row), centres_.row(centre), rows_.cols);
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
