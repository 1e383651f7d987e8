// Following rows from root to leaf: the way to score few rows, sparse rows and deep trees, and to
// explain scores. Many walks take each level together and without branches, so their cache misses
// overlap. A leaf leads to itself, so every walk takes the same number of steps.
#include <cmath>
#include <limits>

#include "base/simd_math.hpp"
#include "forest/forest.hpp"
#include "forest/sweep.hpp"

namespace covey::forest {
namespace {

// Walks under way at once.
constexpr Index kWalks = 128;
// Rows that pass through one tree before the next. More of them make better use of a tree once it
// is in cache, until they no longer fit there themselves.
constexpr Index kBlockBytes = 256 << 10;
constexpr double kStepNanoseconds = 0.7;

int height_of(ForestView forest) { return height_limit(forest.nodes[0].size); }

double row_nanoseconds(ForestView forest) {
  return kStepNanoseconds * forest.trees() * (height_of(forest) + 1);
}

// Moves each at[i] to its leaf, reading the row at rows + i * stride, and calls
// on_step(value, depth, from, to) on the way.
template <class T, class OnStep>
void walk(ForestView forest, const T* rows, Index stride, std::size_t features, Index* at,
          Index count, OnStep&& on_step) {
  const Node* nodes = forest.nodes.data();
  const double* thresholds = forest.thresholds.data();
  const std::size_t size = forest.nodes.size();
  for (int depth = 0, height = height_of(forest); depth < height; ++depth) {
    const T* row = rows;
    for (Index i = 0; i < count; ++i, row += stride) {
      const Index from = at[i];
      const std::size_t feature = nodes[from].feature;
      require_sound(feature < features);
      const double value = row[feature];
      Index to = from + nodes[from].to_left + (value >= thresholds[from]);
      if (std::isnan(value) && to != from) [[unlikely]] {
        require_sound(static_cast<std::size_t>(to) < size - 1);
        to += sends_nan_right(nodes + to);
      }
      require_sound(static_cast<std::size_t>(to) < size);
      on_step(value, depth, from, to);
      at[i] = to;
    }
  }
}

constexpr auto kIgnoreStep = [](double, int, Index, Index) {};

// One row through every tree; returns the sum of its path lengths.
template <class T, class OnStep>
double walk_row(ForestView forest, const T* row, Index features, OnStep&& on_step) {
  Index sum = 0;
  for (Index first = 0; first < forest.trees(); first += kWalks) {
    const Index count = std::min(kWalks, forest.trees() - first);
    Index at[kWalks];
    std::copy_n(&forest.starts[first], count, at);
    walk(forest, row, 0, features, at, count, on_step);
    for (Index i = 0; i < count; ++i) sum += forest.nodes[at[i]].length;
  }
  return static_cast<double>(sum);
}

// Calls visit(i, row, worker) for each row, as a dense array.
template <class T, class Visit>
void for_each_row(MatrixView<const T> X, double nanoseconds, Team& team, Visit&& visit) {
  team.for_blocks(X.rows, 32, nanoseconds, [&](Index begin, Index end, int worker) {
    for (Index i = begin; i < end; ++i) visit(i, X.row(i), worker);
    team.advance(end - begin);
  });
}

template <class T, class Visit>
void for_each_row(CsrView<T> X, double nanoseconds, Team& team, Visit&& visit) {
  std::vector<std::vector<T>> dense(team.size());
  team.for_blocks(X.rows, 32, nanoseconds, [&](Index begin, Index end, int worker) {
    std::vector<T>& row = dense[worker];
    row.resize(X.cols);
    for (Index i = begin; i < end; ++i) {
      for (Index k = X.starts[i]; k < X.starts[i + 1]; ++k) row[X.columns[k]] = X.values[k];
      visit(i, row.data(), worker);
      for (Index k = X.starts[i]; k < X.starts[i + 1]; ++k) row[X.columns[k]] = 0;
    }
    team.advance(end - begin);
  });
}

template <class Rows>
void sum_row_by_row(ForestView forest, Rows X, double* sums, Team& team) {
  team.begin_stage("scoring", X.rows);
  for_each_row(X, row_nanoseconds(forest), team, [&](Index i, const auto* row, int) {
    sums[i] = walk_row(forest, row, X.cols, kIgnoreStep);
  });
}

template <class T>
void sum_tree_by_tree(ForestView forest, MatrixView<const T> X, Index block, double* sums,
                      Team& team) {
  team.begin_stage("scoring", X.rows);
  team.for_blocks(X.rows, block, row_nanoseconds(forest), [&](Index begin, Index end, int) {
    for (Index tree = 0; tree < forest.trees(); ++tree) {
      if (tree % 16 == 15) team.checkpoint();
      for (Index first = begin; first < end; first += kWalks) {
        const Index count = std::min(kWalks, end - first);
        Index at[kWalks];
        std::fill_n(at, count, forest.starts[tree]);
        walk(forest, X.row(first), X.cols, X.cols, at, count, kIgnoreStep);
        for (Index i = 0; i < count; ++i) sums[first + i] += forest.nodes[at[i]].length;
      }
    }
    team.advance(end - begin);
  });
}

template <class T>
void sum_lengths(ForestView forest, CsrView<T> X, double* sums, Team& team) {
  sum_row_by_row(forest, X, sums, team);
}

template <class T>
void sum_lengths(ForestView forest, MatrixView<const T> X, double* sums, Team& team) {
  const Index block =
      std::min<Index>(kBlockBytes / (X.cols * sizeof(T)), ceil_div(X.rows, team.size()));
  if (X.rows >= kWalks && sweep_nanoseconds(forest, X) < row_nanoseconds(forest) * X.rows) {
    sweep(forest, X, sums, team);
  } else if (block >= kWalks / 4) {
    sum_tree_by_tree(forest, X, block, sums, team);
  } else {
    sum_row_by_row(forest, X, sums, team);
  }
}

}  // namespace

template <class Rows>
Array<double> score(ForestView forest, Rows X, Team& team) {
  Array<double> scores(X.rows, 0.0);
  sum_lengths(forest, X, scores.data(), team);
  const double mean_sum = static_cast<double>(kMeanLength) * forest.trees();
  team.for_blocks(X.rows, 1 << 14, 0.5, [&](Index i, Index end, int) {
    for (; i < end; i += simd::kLanes<double>) {
      const auto sums = simd::load_first(&scores[i], end - i);
      simd::store_first(&scores[i], end - i, -simd::exp2(sums / -mean_sum));
    }
  });
  return scores;
}

// A step from a node of m rows to one of m' saves c(m) - 1 - c(m') of the path that was to be
// expected. But a value far outside the node's range steps as one just inside does. Had its row
// been in the sample, the split would have isolated it, saving c(m) - 1, with the chance
// gap / (gap + range); that is credited too. How often a feature was drawn is luck, so its credit
// is a mean over its splits.
template <class Rows>
Matrix<double> explain(ForestView forest, Rows X, Team& team) {
  // Gaps are the less noisy sign of a lone outlier; steps are the only sign of a group of them.
  constexpr double kGapWeight = 4;
  constexpr double kTiny = std::numeric_limits<double>::min();
  const double step_length = kMeanLength / mean_path_length(forest.nodes[0].size);
  Matrix<double> shares(X.rows, X.cols);
  using Tally = simd::Vec<double, 2>;  // A feature's credit and its number of splits.
  std::vector<Array<Tally>> tallies(team.size());
  team.begin_stage("explaining", X.rows);
  for_each_row(X, 2 * row_nanoseconds(forest), team, [&](Index i, const auto* row, int worker) {
    // One split that saved nothing keeps a single lucky one from leading.
    tallies[worker].assign(X.cols, Tally{0, 1});
    Tally* tally = tallies[worker].data();
    walk_row(forest, row, X.cols, [=](double value, int depth, Index from, Index to) {
      const Node& node = forest.nodes[from];
      const double low = forest.ranges[from].low, high = forest.ranges[from].high;
      const double above_low = value > low ? value : low;
      const double inside = above_low < high ? above_low : high;
      const double gap = std::abs(value / 2 - inside / 2);
      const double chance = std::isnan(value) ? 0 : gap / (gap + (high / 2 - low / 2) + kTiny);
      const double step = static_cast<double>(node.length) - forest.nodes[to].length;
      const double isolation = node.length - (depth + 1) * step_length;
      // 0 in a leaf, by arithmetic: a comparison would become a branch that cannot be predicted.
      const double splits = -static_cast<std::uint32_t>(node.to_left) >> 31;
      tally[node.feature] += Tally{step + kGapWeight * chance * isolation, 1} * splits;
    });
    const std::span<double> credits(shares.row(i), X.cols);
    double total = 0;
    for (Index f = 0; f < X.cols; ++f) {
      total += credits[f] = (tally[f][0] + std::abs(tally[f][0])) / tally[f][1];
    }
    for (double& credit : credits) credit = total > 0 ? credit / total : 1.0 / X.cols;
  });
  return shares;
}

template Array<double> score(ForestView, MatrixView<const float>, Team&);
template Array<double> score(ForestView, MatrixView<const double>, Team&);
template Array<double> score(ForestView, CsrView<float>, Team&);
template Array<double> score(ForestView, CsrView<double>, Team&);
template Matrix<double> explain(ForestView, MatrixView<const float>, Team&);
template Matrix<double> explain(ForestView, MatrixView<const double>, Team&);
template Matrix<double> explain(ForestView, CsrView<float>, Team&);
template Matrix<double> explain(ForestView, CsrView<double>, Team&);

}  // namespace covey::forest
