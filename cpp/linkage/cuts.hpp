// Flat clusters from a linkage matrix. The tree is checked once, then walked unchecked and without
// recursion: every merge comes after its parts, so one pass from the last merge reaches them all.
#pragma once

#include "base/array.hpp"
#include "base/team.hpp"

namespace covey::linkage {

// Throws std::invalid_argument, naming the row, unless the four columns describe a tree.
void check_tree(MatrixView<const double> tree);

// Fills in the last column from the first two, which it checks likewise.
void count_members(MatrixView<double> tree);

// Row c labels the observations after the merges below limits[c], numbering clusters by their first
// observation. A limit is a count of merges or, with `by_height`, a height that a merge and all
// those under it must be below.
Matrix<Index> cut_tree(MatrixView<const double> tree, std::span<const double> limits,
                       bool by_height, Team& team);

}  // namespace covey::linkage
