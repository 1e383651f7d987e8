// Following rows from root to leaf: the way to score few rows, sparse rows and deep trees, and to
// explain scores. Many walks take each level together and without branches, so their cache misses
// overlap. A leaf leads to itself, so every walk takes the same number of steps.
#pragma once

#include "forest/forest.hpp"

namespace covey::forest {

// Walks under way at once.
inline constexpr Index kWalks = 128;

inline int height_of(ForestView forest) { return height_limit(forest.nodes[0].size); }

// A rough time for one row's walks through all trees.
inline double walk_nanoseconds(ForestView forest) {
  return 0.7 * forest.trees() * (height_of(forest) + 1);
}

// Walk i is that of row first + i * step, and has reached the node at[i].
struct Walks {
  Index first, step, count;
  Index at[kWalks];
};

// Calls follow(walks) until each row has started from each root. Many rows pass through one tree
// before the next, which stays in cache meanwhile. Few rows each take many trees at once.
template <class Follow>
void start_walks(ForestView forest, Index rows, Team& team, Follow&& follow) {
  Walks walks;
  const bool by_tree = rows >= kWalks / 4;
  const Index outer = by_tree ? forest.trees() : rows, inner = by_tree ? rows : forest.trees();
  walks.step = by_tree;
  for (Index shared = 0; shared < outer; ++shared) {
    if (shared % 16 == 15) team.checkpoint();
    for (Index first = 0; first < inner; first += kWalks) {
      walks.count = std::min(kWalks, inner - first);
      walks.first = by_tree ? first : shared;
      if (by_tree) {
        std::fill_n(walks.at, walks.count, forest.starts[shared]);
      } else {
        std::copy_n(&forest.starts[first], walks.count, walks.at);
      }
      follow(walks);
    }
  }
}

// Calls visit(rows, first, worker) on dense blocks of X, for which a cell takes `cell_bytes`.
template <class T, class Visit>
void for_dense_blocks(MatrixView<const T> X, Index cell_bytes, double nanoseconds, Team& team,
                      Visit&& visit) {
  // More rows make better use of a tree once it is in cache, until they no longer fit there.
  constexpr Index kBlockBytes = 256 << 10;
  const Index block =
      std::min(ceil_div(kBlockBytes, X.cols * cell_bytes), ceil_div(X.rows, team.size()));
  team.for_blocks(X.rows, std::max<Index>(block, 1), nanoseconds,
                  [&](Index begin, Index end, int worker) {
                    visit(X.slice(begin, end), begin, worker);
                    team.advance(end - begin);
                  });
}

template <class T, class Visit>
void for_dense_blocks(CsrView<T> X, Index, double nanoseconds, Team& team, Visit&& visit) {
  std::vector<std::vector<T>> dense(team.size());
  team.for_blocks(X.rows, 32, nanoseconds, [&](Index begin, Index end, int worker) {
    std::vector<T>& row = dense[worker];
    row.resize(X.cols);
    for (Index i = begin; i < end; ++i) {
      for (Index k = X.starts[i]; k < X.starts[i + 1]; ++k) row[X.columns[k]] = X.values[k];
      visit(MatrixView<const T>{row.data(), 1, X.cols}, i, worker);
      for (Index k = X.starts[i]; k < X.starts[i + 1]; ++k) row[X.columns[k]] = 0;
    }
    team.advance(end - begin);
  });
}

}  // namespace covey::forest
