// Exact Euclidean nearest neighbours.
//
// Queries travel in packets, one a vector lane, so distances, box tests and the sorted lists of
// the best so far are all vector operations. With few features a packet of nearby queries walks a
// k-d tree together; with many, or on sparse rows, it meets every row.
#pragma once

#include "base/array.hpp"
#include "base/team.hpp"

namespace covey {

// One row a query, nearest first.
template <class T>
struct Neighbours {
  Matrix<std::int32_t> indices;
  Matrix<T> squared_distances;
};

struct NeighbourOptions {
  Index count;
  // The queries are the rows themselves, and a row is not its own neighbour.
  bool skip_self;
};

template <class T>
Neighbours<T> nearest_neighbours(MatrixView<const T> rows, MatrixView<const T> queries,
                                 NeighbourOptions options, Team& team);

template <class T>
Neighbours<T> nearest_neighbours(CsrView<T> rows, CsrView<T> queries, NeighbourOptions options,
                                 Team& team);

}  // namespace covey
