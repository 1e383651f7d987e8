// A round-robin of blocks, for work on pairs of rows that serves both rows.
#pragma once

#include "base/team.hpp"

namespace covey {

// Calls meet(a, b, worker) once for each a ≤ b, and advances the progress `blocks` times. Nobody
// meets twice in a round, so a meeting may write to both blocks, in the same order on any team.
template <class Meet>
void for_block_pairs(Index blocks, double nanoseconds, Team& team, Meet&& meet) {
  for (Index round = 0; round < blocks; ++round, team.advance()) {
    // The pairs whose sum is `round`, modulo the blocks, are those up to the middle of two runs.
    const Index low = round / 2 + 1, high = (blocks - round) / 2;
    team.for_each(low + high, nanoseconds, [&](Index pair, int worker) {
      const Index a = pair < low ? pair : round + 1 + (pair - low);
      meet(a, (round + blocks - a) % blocks, worker);
    });
  }
}

}  // namespace covey
