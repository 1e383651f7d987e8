#include "geometry/nearest_centre_direct.hpp"

namespace covey {
namespace {

// Leaves registers for the running minima.
constexpr int kCentresATile = 4;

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
  const T rounding = distance_rounding<T>(centres.cols);
  COVEY_UNROLL
  for (int w = 0; w < Width; ++w) {
    const Index i = (first_panel + w) * simd::kLanes<T>;
    simd::store_as(query.labels + i, lowest[w].label);
    simd::store_as(query.slack + i, slack_between(lowest[w].first, lowest[w].second, rounding));
  }
}

}  // namespace

template <class T>
void search_directly(DenseRows<T> rows, MatrixView<const T> centres, Cutoff<T> cutoff, Query query,
                     Panels<T>& panels, Team& team) {
  constexpr Index kGroup = kTilePanels * simd::kLanes<T>;
  for (Index begin = 0; begin < query.count; begin += kGroup) {
    if (centres.size() >= kLongSearch) team.checkpoint();
    const Query group = query.part(begin, kGroup);
    panels.resize(group.count, rows.cols);
    for (Index p = 0; p < panels.count(); ++p) {
      gather_panel(rows, group.part(p * simd::kLanes<T>, kGroup), panels.panel(p));
    }
    if (rows.cols * sizeof(T) >= kCacheLine)
      prefetch_rows(rows, query.part(begin + group.count, kGroup));
    if (panels.count() == kTilePanels) {
      search_panels<kTilePanels>(panels, 0, centres, cutoff, group);
    } else {
      for (Index p = 0; p < panels.count(); ++p)
        search_panels<1>(panels, p, centres, cutoff, group);
    }
  }
}

template void search_directly(DenseRows<float>, MatrixView<const float>, Cutoff<float>, Query,
                              Panels<float>&, Team&);
template void search_directly(DenseRows<double>, MatrixView<const double>, Cutoff<double>, Query,
                              Panels<double>&, Team&);

}  // namespace covey
