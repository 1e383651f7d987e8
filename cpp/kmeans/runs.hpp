// Restarts: small inputs give each thread a run, large ones give each run all the threads.
#pragma once

#include "base/team.hpp"

namespace covey {

// Calls task(run) for each run. `pass_nanoseconds` is the time of one of its `passes` over the
// rows.
template <class Task>
void for_runs(Index runs, Index passes, double pass_nanoseconds, Team& team, Task&& task) {
  // Shorter passes lose more by sharing out than they gain from even finishing times.
  constexpr double kLongPassNanoseconds = 300'000;
  if (pass_nanoseconds < kLongPassNanoseconds) {
    team.for_each(runs, passes * pass_nanoseconds, [&](Index run, int) { task(run); });
  } else {
    for (Index run = 0; run < runs; ++run) task(run);
  }
}

}  // namespace covey
