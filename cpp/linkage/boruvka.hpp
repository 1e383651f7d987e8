// The Euclidean minimum spanning tree, whose edges in rising order are single linkage's merges.
#pragma once

#include "linkage/merges.hpp"

namespace covey::linkage {

// The heights are squared distances, in no order.
template <class T>
Merges spanning_tree(MatrixView<const T> points, Team& team);

}  // namespace covey::linkage
