// Lloyd's iteration (1982), searching only for the rows whose label may have changed.
//
// After Hamerly (2010), with his two bounds folded into one slack a row. Each iteration takes from
// it the shift of the row's own centre and the largest shift of any other. While some is left, a
// search would return the same label, so the labels are exactly those of the plain iteration.
#include <mutex>
#include <numeric>

#include "kmeans/furthest.hpp"
#include "kmeans/runs.hpp"
#include "kmeans/sums.hpp"

namespace covey {
namespace {

template <class Rows, class T>
class Lloyd {
 public:
  Lloyd(Rows rows, Weights weights, MatrixView<const T> start, const LloydOptions& options,
        Team& team)
      : rows_(rows),
        weights_(weights),
        options_(options),
        team_(team),
        centres_(start),
        labels_(rows.rows),
        slack_(rows.rows),
        shifts_(start.rows),
        losses_(round_up(start.rows + 1, 2 * kLanes), 0),
        changed_(start.rows),
        moves_(rows.rows, query_rows(rows.rows, team)),
        search_(rows, team),
        sums_(rows, weights, labels_, start.rows, team) {}

  Clustering<T> run() && {
    team_.begin_stage("k-means", options_.max_iterations);
    search_.expect(centres_.rows, true);
    assign_all(options_.cutoff);
    sums_.recount();
    sums_.update_means(changed_);
    const double tolerance = options_.tolerance > 0 ? options_.tolerance * mean_variance() : 0;
    Index iteration = 0;
    for (bool settled = false; !settled && iteration < options_.max_iterations;) {
      ++iteration;
      team_.advance();
      move_to_means();
      const bool revived = revive_empty_clusters();
      const double shift = std::accumulate(shifts_.begin(), shifts_.end(), 0.0);
      if (shift == 0) break;
      reassign();
      sums_.apply(moves_);
      sums_.update_means(changed_);
      settled = shift <= tolerance && !revived && empty_clusters().empty();
    }
    const double inertia = add_up([&](Index i, Label label) {
      return label < centres_.rows ? search_.squared_distance(i, label)
                                   : options_.cutoff * options_.cutoff;
    });
    if (options_.cutoff != kNoCutoff) assign_all(kNoCutoff);
    return {std::move(centres_), std::move(labels_), sums_.weights(), inertia, iteration};
  }

 private:
  static constexpr int kLanes = simd::kLanes<float>;

  void assign_all(double cutoff) {
    search_.set_centres(centres_.view(), cutoff);
    team_.for_blocks(rows_.rows, moves_.block, search_.nanoseconds(centres_.rows),
                     [&](Index begin, Index end, int worker) {
                       QueryBuffer buffer;
                       for (int i = 0; i < end - begin; ++i) buffer.picks[i] = i;
                       search_.find(buffer.query(begin, end - begin), worker);
                       std::copy_n(buffer.labels, end - begin, &labels_[begin]);
                       std::copy_n(buffer.slack, end - begin, &slack_[begin]);
                     });
  }

  void reassign() {
    set_losses();
    search_.set_centres(centres_.view(), options_.cutoff);
    team_.for_blocks(rows_.rows, moves_.block, 0.3 + search_.nanoseconds(centres_.rows) / 2,
                     [&](Index begin, Index end, int worker) {
                       QueryBuffer buffer;
                       Label before[kQueryRows + kQueryPadding];
                       const Query query =
                           buffer.query(begin, spend_slack(begin, end, buffer.picks, before));
                       search_.find(query, worker);
                       record(query, before);
                     });
  }

  // What the last shifts cost the rows of each label, rounded up.
  void set_losses() {
    double largest = 0, runner_up = 0;
    for (const double squared : shifts_) {
      runner_up = std::max(runner_up, std::min(largest, squared));
      largest = std::max(largest, squared);
    }
    const double margin = 1 + 2 * distance_rounding<float>(rows_.cols);
    const double furthest = std::sqrt(largest), second_furthest = std::sqrt(runner_up);
    for (Index j = 0; j <= centres_.rows; ++j) {
      const double own = j < centres_.rows ? shifts_[j] : 0;
      const double loss = margin * (std::sqrt(own) + (own == largest ? second_furthest : furthest));
      losses_[j] = static_cast<float>(loss) + std::numeric_limits<float>::min();
    }
  }

  // Lists the rows that have no slack left and their labels, and counts them.
  Index spend_slack(Index begin, Index end, std::int32_t* picks, Label* before) {
    constexpr float kRoundDown = 1 - 2 * std::numeric_limits<float>::epsilon();
    const Label* labels = &labels_[begin];
    const float* losses = losses_.data();
    float* slack = &slack_[begin];
    const Index rows = end - begin, kinds = centres_.rows + (options_.cutoff != kNoCutoff);
    Index count = 0;
    const auto spend = [&](int i, Index present) {
      const auto label = simd::load_first(labels + i, present);
      const auto left = simd::load_first(slack + i, present) * kRoundDown -
                        simd::gather_padded(losses, kinds, label);
      simd::store_first(slack + i, present, left);
      const std::uint64_t spent = spent_lanes(left, present);
      simd::compress(before + count, spent, label);
      count += simd::compress(picks + count, spent, simd::iota<std::int32_t>() + i);
    };
    int i = 0;
    for (; i + kLanes <= rows; i += kLanes) spend(i, kLanes);
    if (i < rows) spend(i, rows - i);
    return count;
  }

  void record(const Query query, const Label* before) {
    Label* labels = &labels_[query.first];
    float* slack = &slack_[query.first];
    for (Index i = 0; i < query.count; ++i) slack[query.picks[i]] = query.slack[i];
    std::int32_t places[kQueryRows + kQueryPadding];
    Index moved = 0;
    for (int i = 0; i < query.count; i += kLanes) {
      const Index left = query.count - i;
      const auto differ =
          simd::load_first(before + i, left) != simd::load_first(query.labels + i, left);
      moved += simd::compress(places + moved, simd::bits(differ), simd::iota<std::int32_t>() + i);
    }
    Array<Moves::Move>& moves = moves_.lists[query.first / moves_.block];
    moves.resize(moved);
    for (Index at = 0; at < moved; ++at) {
      const std::int32_t i = places[at];
      moves[at] = {query.picks[i], before[i], query.labels[i]};
      labels[query.picks[i]] = query.labels[i];
    }
  }

  void move_to_means() {
    const Index features = rows_.cols;
    team_.for_blocks(centres_.rows, ceil_div(4096, features), 5 + 0.3 * features,
                     [&](Index j, Index end, int) {
                       for (; j < end; ++j) {
                         shifts_[j] = 0;
                         if (changed_[j] && sums_.weights()[j] > 0) move(j, sums_.means().row(j));
                       }
                     });
  }

  void move(Index j, const T* target) {
    constexpr int kWidth = simd::kLanes<T>;
    const Index features = rows_.cols;
    const T length = options_.spherical ? std::sqrt(dot(target, target, features)) : 1;
    // Rows that cancel out have no mean direction.
    if (length == 0) return;
    T* centre = centres_.row(j);
    simd::Vec<T> squares{};
    for (Index f = 0; f < features; f += kWidth) {
      auto to = simd::load_first(target + f, features - f);
      if (options_.spherical) to /= length;
      squares = SquaredDifference{}(squares, to, simd::load_first(centre + f, features - f));
      simd::store_first(centre + f, features - f, to);
    }
    shifts_[j] = simd::reduce_sum(squares);
  }

  std::vector<Index> empty_clusters() const {
    std::vector<Index> empty;
    for (Index j = 0; j < centres_.rows; ++j) {
      if (sums_.weights()[j] <= 0) empty.push_back(j);
    }
    return empty;
  }

  // Puts each empty cluster's centre on a row that is far from its own. It takes one row at most
  // from a cluster, so that no two land on copies of one row.
  bool revive_empty_clusters() {
    const std::vector<Index> empty = empty_clusters();
    if (empty.empty()) return false;
    search_.set_centres(centres_.view(), options_.cutoff);
    const std::vector<Index> rows = furthest_rows(rows_, labels_, centres_.rows, search_, team_);
    const std::size_t count = std::min(empty.size(), rows.size());
    Array<T> target(rows_.cols);
    for (std::size_t place = 0; place < count; ++place) {
      copy_row(rows_, rows[place], target.data());
      move(empty[place], target.data());
    }
    return count > 0;
  }

  // The weighted sum of term(row, label).
  template <class Term>
  double add_up(Term term) {
    return team_.sum_blocks(rows_.rows, 1024, 1 + search_.nanoseconds(1),
                            [&](Index i, Index end, int) {
                              double sum = 0;
                              for (; i < end; ++i)
                                sum += (weights_.empty() ? 1 : weights_[i]) * term(i, labels_[i]);
                              return sum;
                            });
  }

  // Of a feature, over the rows within the cut-off. The clusters' means give the rows' own.
  double mean_variance() {
    double weight = 0;
    std::vector<double> sum(rows_.cols, 0);
    for (Index j = 0; j < centres_.rows; ++j) {
      const double share = sums_.weights()[j];
      const T* mean = sums_.means().row(j);
      weight += share;
      for (Index f = 0; share > 0 && f < rows_.cols; ++f) sum[f] += share * mean[f];
    }
    if (weight == 0) return 0;
    Matrix<T> mean(1, rows_.cols);
    for (Index f = 0; f < rows_.cols; ++f) mean(0, f) = static_cast<T>(sum[f] / weight);
    Search<Rows, T> ruler(rows_, team_);
    ruler.set_centres(mean.view());
    const double squares = add_up([&](Index i, Label label) {
      return label < centres_.rows ? ruler.squared_distance(i, 0) : 0;
    });
    return squares / weight / static_cast<double>(rows_.cols);
  }

  Rows rows_;
  Weights weights_;
  const LloydOptions& options_;
  Team& team_;
  Matrix<T> centres_;
  Array<Label> labels_;
  Array<float> slack_;
  std::vector<double> shifts_;  // squared
  Array<float> losses_;
  std::vector<char> changed_;
  Moves moves_;
  Search<Rows, T> search_;
  ClusterSums<Rows, T> sums_;
};

}  // namespace

template <class Rows, class T>
Clustering<T> lloyd(Rows rows, Weights weights, MatrixView<const T> starts,
                    const LloydOptions& options, Team& team) {
  constexpr Index kUsualIterations = 10;
  const Index k = options.clusters;
  const double pass = rows.rows * (1 + Search<Rows, T>(rows, team).nanoseconds(k));
  Clustering<T> best;
  Index best_run = -1;
  std::mutex mutex;
  for_runs(starts.rows / k, kUsualIterations, pass, team, [&](Index run) {
    const auto start = starts.slice(run * k, (run + 1) * k);
    Clustering<T> found = Lloyd<Rows, T>(rows, weights, start, options, team).run();
    const std::lock_guard lock(mutex);
    if (best_run < 0 || std::pair(found.inertia, run) < std::pair(best.inertia, best_run)) {
      best = std::move(found);
      best_run = run;
    }
  });
  return best;
}

#define COVEY_INSTANTIATE(Rows, T) \
  template Clustering<T> lloyd(Rows, Weights, MatrixView<const T>, const LloydOptions&, Team&);
COVEY_FOR_ALL_ROWS(COVEY_INSTANTIATE)

}  // namespace covey
