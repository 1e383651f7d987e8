#include <pybind11/pybind11.h>

namespace covey {

void bind_simplex(pybind11::module_) {}

}  // namespace covey
