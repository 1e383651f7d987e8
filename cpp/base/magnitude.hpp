// The one pass over its input that validation needs.
#pragma once

#include "base/array.hpp"
#include "base/team.hpp"

namespace covey {

// The largest absolute value; NaN if there is one, else infinity if there is one.
template <class T>
T largest_magnitude(std::span<const T> values, Team& team);

}  // namespace covey
