#include <pybind11/pybind11.h>

namespace covey {

void bind_linalg(pybind11::module_) {}

}  // namespace covey
