// The mean variance of a feature, which gives the stopping tolerance its scale.
#pragma once

#include "kmeans/kmeans.hpp"

namespace covey {

template <class T, class Rows>
double mean_variance(Rows rows, Weights weights, Team& team);

}  // namespace covey
