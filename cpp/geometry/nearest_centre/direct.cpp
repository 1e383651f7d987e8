#include "geometry/nearest_centre/direct.hpp"

namespace covey {
namespace {

// Leaves registers for the running minima.
constexpr int kCentresATile = 4;

template <class T>
COVEY_INLINE void answer(const TwoLowest<T>& lowest, Index features, const Query& query, Index i) {
  simd::store_as(query.labels + i, lowest.label);
  simd::store_as(query.slack + i,
                 slack_between(lowest.first, lowest.second, distance_rounding<T>(features)));
}

template <int Width, class T>
[[gnu::noinline]] void search_panels(const Panels<T>& panels, Index first_panel,
                                     const MatrixView<const T>& centres, Cutoff<T> cutoff,
                                     const Query& query) {
  TwoLowest<T> lowest[Width];
  COVEY_UNROLL
  for (auto& lanes : lowest) lanes.start(simd::broadcast(cutoff.squared), cutoff.label);
  const auto centre = [centres](Index j) { return centres.row(j); };
  const auto offer = [&](Index j, Index p, simd::Vec<T> distances) {
    lowest[p - first_panel].offer(distances, j);
  };
  Index j = 0;
  for (; j + kCentresATile <= centres.rows; j += kCentresATile) {
    tile<kCentresATile, Width>(SquaredDifference{}, centre, j, panels, first_panel, offer);
  }
  for (; j < centres.rows; ++j) {
    tile<1, Width>(SquaredDifference{}, centre, j, panels, first_panel, offer);
  }
  COVEY_UNROLL
  for (int w = 0; w < Width; ++w)
    answer(lowest[w], centres.cols, query, (first_panel + w) * simd::kLanes<T>);
}

template <class T>
void search_narrow(DenseRows<T> rows, MatrixView<const T> centres, Cutoff<T> cutoff, Query query,
                   Panels<T>& panels, Team& team) {
  constexpr Index kGroup = kTilePanels * simd::kLanes<T>;
  for (Index begin = 0; begin < query.count; begin += kGroup) {
    if (centres.size() >= kLongSearch) team.checkpoint();
    const Query group = query.part(begin, kGroup);
    panels.resize(group.count, rows.cols);
    for (Index p = 0; p < panels.count(); ++p) {
      gather_panel(rows, group.part(p * simd::kLanes<T>, kGroup), panels.panel(p));
    }
    // Masked loads do not start the hardware's prefetch. Only the narrowest rows do without it.
    if (rows.cols * sizeof(T) >= kCacheLine / 4)
      prefetch_rows(rows, query.part(begin + group.count, kGroup));
    if (panels.count() == kTilePanels) {
      search_panels<kTilePanels>(panels, 0, centres, cutoff, group);
    } else {
      for (Index p = 0; p < panels.count(); ++p)
        search_panels<1>(panels, p, centres, cutoff, group);
    }
  }
}

template <class T>
inline constexpr int kWideRowsATile = std::min(kTilePanels, simd::kLanes<T>);

// Leaves the squared differences of row r and centre c, spread over the lanes, in
// parts[c * kLanes + r]. Meanwhile it asks for the rows `ahead`.
template <class T>
[[gnu::noinline]] void wide_tile(const T* const* rows, const T* const* ahead,
                                 const T* const* centres, Index features, simd::Vec<T>* parts) {
  constexpr int kLanes = simd::kLanes<T>, kRows = kWideRowsATile<T>;
  simd::Vec<T> sums[kCentresATile][kRows] = {};
  const auto add = [&](Index f, Index count) {
    simd::Vec<T> x[kRows];
    COVEY_UNROLL
    for (int r = 0; r < kRows; ++r) {
      x[r] = simd::load_first(rows[r] + f, count);
      __builtin_prefetch(ahead[r] + f, 0, 2);
    }
    COVEY_UNROLL
    for (int c = 0; c < kCentresATile; ++c) {
      const auto centre = simd::load_first(centres[c] + f, count);
      COVEY_UNROLL
      for (int r = 0; r < kRows; ++r) sums[c][r] = SquaredDifference{}(sums[c][r], x[r], centre);
    }
  };
  const Index rest = features & (kLanes - 1);
  for (Index f = 0; f < features - rest; f += kLanes) add(f, kLanes);
  if (rest > 0) add(features - rest, rest);
  COVEY_UNROLL
  for (int c = 0; c < kCentresATile; ++c) {
    COVEY_UNROLL
    for (int r = 0; r < kRows; ++r) parts[c * kLanes + r] = sums[c][r];
  }
}

template <class T>
void search_wide(DenseRows<T> rows, MatrixView<const T> centres, Cutoff<T> cutoff, Query query,
                 Team& team) {
  constexpr int kLanes = simd::kLanes<T>;
  simd::Vec<T> parts[kCentresATile * kLanes] = {};
  for (Index begin = 0; begin < query.count; begin += kLanes) {
    if (centres.size() >= kLongSearch) team.checkpoint();
    // These rows and the next. The last row and the last centre fill up their tiles.
    const T* left[2 * kLanes];
    for (int r = 0; r < 2 * kLanes; ++r)
      left[r] = rows.row(query.row(std::min(begin + r, query.count - 1)));
    TwoLowest<T> lowest;
    lowest.start(simd::broadcast(cutoff.squared), cutoff.label);
    for (Index j = 0; j < centres.rows; j += kCentresATile) {
      const T* right[kCentresATile];
      for (int c = 0; c < kCentresATile; ++c)
        right[c] = centres.row(std::min(j + c, centres.rows - 1));
      for (int r = 0; r < std::min<Index>(kLanes, query.count - begin); r += kWideRowsATile<T>) {
        wide_tile(left + r, left + kLanes + r, right, rows.cols, parts + r);
      }
      for (int c = 0; c < std::min<Index>(kCentresATile, centres.rows - j); ++c) {
        lowest.offer(simd::sum_each<kLanes>(parts + c * kLanes), j + c);
      }
    }
    answer(lowest, rows.cols, query, begin);
  }
}

}  // namespace

template <class T>
void search_directly(DenseRows<T> rows, MatrixView<const T> centres, Cutoff<T> cutoff, Query query,
                     Panels<T>& panels, Team& team) {
  if (rows.cols >= kWideFeatures<T>) return search_wide(rows, centres, cutoff, query, team);
  search_narrow(rows, centres, cutoff, query, panels, team);
}

template void search_directly(DenseRows<float>, MatrixView<const float>, Cutoff<float>, Query,
                              Panels<float>&, Team&);
template void search_directly(DenseRows<double>, MatrixView<const double>, Cutoff<double>, Query,
                              Panels<double>&, Team&);

}  // namespace covey
