// The rows that each tree sees. The time for a tree does not grow with the number of rows.
#include "base/random.hpp"
#include "forest/forest.hpp"

namespace covey::forest {
namespace {

// Floyd's algorithm. `taken` is a hash table, sparse enough for collisions to be rare.
void draw_evenly(Index rows, std::span<Index> sample, Random random, std::vector<Index>& taken) {
  constexpr Index kFree = -1;
  taken.assign(std::bit_ceil(std::min<std::size_t>(rows, 8 * sample.size())), kFree);
  const Index mask = std::ssize(taken) - 1;
  const auto slot_of = [&](Index row) -> Index& {
    Index slot = row & mask;
    // An odd stride reaches every slot, and leaves the run of newest rows at once.
    while ((taken[slot] != kFree) & (taken[slot] != row)) slot = (slot + 0x9e3779b1) & mask;
    return taken[slot];
  };
  Index newest = rows - std::ssize(sample);
  for (Index& row : sample) {
    row = random.below(newest + 1);
    if (slot_of(row) == row) row = newest;
    slot_of(row) = row;
    ++newest;
  }
}

// While k places are open, the rows with room hold at least k places' worth of weight, so ψ places
// fill within about ψ ln ψ draws. `copies` has a count a row, zero before and after.
void draw_by_weight(std::span<const double> cumulative, std::span<Index> sample, Random random,
                    std::vector<std::int32_t>& copies) {
  copies.resize(cumulative.size());
  const double places_per_weight = static_cast<double>(sample.size()) / cumulative.back();
  for (Index& row : sample) {
    double share;
    do {
      const double point = random.uniform() * cumulative.back();
      row = 0;
      for (Index left = std::ssize(cumulative); left > 1; left -= left / 2) {
        row += (cumulative[row + left / 2 - 1] <= point) * (left / 2);
      }
      share = (cumulative[row] - (row > 0 ? cumulative[row - 1] : 0)) * places_per_weight;
    } while (copies[row] >= share);
    ++copies[row];
  }
  for (const Index row : sample) copies[row] = 0;
}

}  // namespace

Matrix<Index> draw_samples(Index rows, std::span<const double> cumulative_weights, Index trees,
                           Index sample_size, Streams streams, Team& team) {
  Matrix<Index> samples(trees, sample_size);
  std::vector<std::vector<Index>> taken(team.size());
  std::vector<std::vector<std::int32_t>> copies(team.size());
  const bool even = cumulative_weights.empty();
  team.for_each(trees, (even ? 2.0 : 40.0) * sample_size, [&](Index tree, int worker) {
    const Random random(streams.seed, streams.for_sample(tree));
    const std::span<Index> sample(samples.row(tree), sample_size);
    if (even) {
      draw_evenly(rows, sample, random, taken[worker]);
    } else {
      draw_by_weight(cumulative_weights, sample, random, copies[worker]);
    }
  });
  return samples;
}

}  // namespace covey::forest
