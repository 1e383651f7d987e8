// The nearest-neighbour chain (Benzécri, 1982; Murtagh, 1983): follow nearest neighbours until two
// clusters are each other's, and merge those.
//
// Under a reducible method the rest of the chain stays valid, so n - 1 merges take at most 3n
// searches on any input. Ties go to the previous link and then to the lowest place, as in SciPy.
#include <vector>

#include "linkage/clusters.hpp"

namespace covey {

void merge_along_chain(Clusters& clusters, Merges& merges, Index remaining) {
  // Each link holds its distance from the one before, and those distances strictly fall.
  std::vector<Neighbour> chain;
  std::vector<bool> in_chain(clusters.places());
  const auto push = [&](Neighbour link) {
    chain.push_back(link);
    in_chain[link.place] = true;
  };
  const auto pop = [&] {
    const Id place = chain.back().place;
    chain.pop_back();
    in_chain[place] = false;
    return place;
  };

  for (Id first = 0; clusters.count() > remaining;) {
    if (chain.empty()) {
      while (clusters.is_empty(first)) ++first;
      push({0, first});
    }
    const Neighbour tip = chain.back();
    const Neighbour next = clusters.nearest(tip.place);
    // Only rounding can make an earlier link seem nearer, so that counts as a tie.
    if (chain.size() == 1 || (next.distance < tip.distance && !in_chain[next.place])) {
      push(next);
      continue;
    }
    const auto [a, b] = std::minmax({pop(), pop()});
    merges.push_back({tip.distance, clusters.row(a), clusters.row(b)});
    clusters.merge(a, b);
    if (const Array<Id> moved = clusters.close_gaps(); !moved.empty()) {
      in_chain.assign(clusters.places(), false);
      for (Neighbour& link : chain) in_chain[link.place = moved[link.place]] = true;
      first = 0;
    }
  }
}

}  // namespace covey
