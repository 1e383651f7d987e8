// Restarts: small inputs give each thread a run, large ones give each run all the threads.
#pragma once

#include <mutex>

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

// The result of lowest cost, and of the first run among equals, in whatever order they arrive.
template <class Result>
class BestRun {
 public:
  void offer(Index run, double cost, Result&& result) {
    const std::lock_guard lock(mutex_);
    if (rank_.second >= 0 && !(std::pair(cost, run) < rank_)) return;
    rank_ = {cost, run};
    best_ = std::move(result);
  }
  Result take() { return std::move(best_); }

 private:
  std::mutex mutex_;
  std::pair<double, Index> rank_{0, -1};
  Result best_;
};

}  // namespace covey
