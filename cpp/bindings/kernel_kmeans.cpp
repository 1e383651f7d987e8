#include <pybind11/pybind11.h>

namespace covey {

void bind_kernel_kmeans(pybind11::module_) {}

}  // namespace covey
