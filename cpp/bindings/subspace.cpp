#include <pybind11/pybind11.h>

namespace covey {

void bind_subspace(pybind11::module_) {}

}  // namespace covey
