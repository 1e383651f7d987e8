// The nearest centre by direct differences, which stay accurate far from the origin.
//
// Each vector lane holds a row, so the running minimum needs no reduction across lanes. This search
// defines the labels of dense rows: any faster one hands it the calls that are too close.
#pragma once

#include "geometry/nearest_centre_query.hpp"
#include "geometry/tiles.hpp"

namespace covey {

// `panels` is scratch space.
template <class T>
void search_directly(DenseRows<T> rows, MatrixView<const T> centres, Cutoff<T> cutoff, Query query,
                     Panels<T>& panels, Team& team);

}  // namespace covey
