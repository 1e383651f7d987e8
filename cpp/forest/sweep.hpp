// Scoring many rows with no gathers: evaluate every split of a tree on a tile of rows, bottom-up,
// each by one vector compare and one blend of its children's path lengths.
//
// That is about 60 splits a tree where a walk takes 8 steps, but on 16-bit ranks a vector holds up
// to 32 rows.
#pragma once

#include "forest/forest.hpp"

namespace covey::forest {

// A rough time, to weigh against walking. Infinite where a tree is too large for 16-bit ranks.
template <class T>
double sweep_nanoseconds(ForestView forest, MatrixView<const T> X);

// Adds each row's path lengths to `sums`.
template <class T>
void sweep(ForestView forest, MatrixView<const T> X, double* sums, Team& team);

}  // namespace covey::forest
