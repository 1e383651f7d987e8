// Rounds of reciprocal nearest neighbours (Bruynooghe, 1977; Murtagh, 1983).
//
// Under a reducible method, all pairs of mutual nearest neighbours can merge at once, and a cluster
// keeps its neighbour unless one of the two merged. A round's searches run in parallel and in
// packets. But it passes over every place, so when one merges few pairs, as on evenly widening
// gaps, a chain takes over until half the clusters are gone.
#include "linkage/centre_tree.hpp"

namespace covey::linkage {
namespace {

// Rounds go on while they remove at least one cluster in this many.
constexpr Index kLeastYield = 24;

void merge_mutual_pairs(CentreTree& clusters, Array<Neighbour>& neighbours, Merges& merges) {
  // A merged cluster's distance becomes NaN, which equals no other. With ties, it is enough that a
  // cluster's neighbour has none nearer.
  for (Id place = 0; place < clusters.places(); ++place) {
    const Neighbour near = neighbours[place];
    if (near.place == kNone || neighbours[near.place].distance != near.distance) continue;
    Id light = place, heavy = near.place;
    // The union lies nearer to the heavier part, so that place's box grows less.
    if (clusters.mass(light) > clusters.mass(heavy)) std::swap(light, heavy);
    merges.push_back({near.distance, clusters.row(light), clusters.row(heavy)});
    clusters.merge(light, heavy);
    neighbours[light] = neighbours[heavy] = {NAN, kNone};
  }
  for (Neighbour& near : neighbours) {
    const bool is_stale = std::isnan(neighbours[std::max(near.place, 0)].distance);
    near.place = is_stale ? kNone : near.place;
  }
}

Array<Neighbour> renumbered(const Array<Neighbour>& neighbours, const Array<Id>& moved,
                            Index places) {
  Array<Neighbour> result(places);
  for (Index old = 0; old < std::ssize(moved); ++old) {
    const Neighbour near = neighbours[old];
    if (moved[old] == kNone) continue;
    result[moved[old]] = {near.distance, near.place == kNone ? kNone : moved[near.place]};
  }
  return result;
}

}  // namespace

void merge_in_rounds(CentreTree& clusters, Merges& merges) {
  Array<Neighbour> neighbours(clusters.places(), {0, kNone});
  while (clusters.count() > 1) {
    const Index before = clusters.count();
    clusters.complete(neighbours);
    merge_mutual_pairs(clusters, neighbours, merges);
    if ((before - clusters.count()) * kLeastYield < before) {
      merge_along_chain(clusters, merges, ceil_div(clusters.count(), 2));
      neighbours.assign(clusters.places(), {0, kNone});
    } else if (const Array<Id> moved = clusters.close_gaps(); !moved.empty()) {
      neighbours = renumbered(neighbours, moved, clusters.places());
    }
  }
}

}  // namespace covey::linkage
