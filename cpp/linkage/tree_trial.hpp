// Whether a k-d tree would beat scanning all pairs.
//
// That depends on the data's intrinsic dimension, which the number of features only bounds: boxes
// prune well on most tables of 16 features, and hardly at all on noise in 12. So a few searches are
// tried, and their work is counted. Counts, unlike times, give the same choice in every run.
#pragma once

#include "linkage/linkage.hpp"

namespace covey::linkage {

template <class T>
bool is_tree_faster(MatrixView<const T> points, Linkage method, Team& team);

}  // namespace covey::linkage
