#include "base/magnitude.hpp"
#include "bindings/support.hpp"

namespace covey {
namespace {

template <class T>
void bind(py::module_& module) {
  module.def("largest_magnitude", [](std::span<const T> values, const Job& job) {
    return run(job, [&](Team& team) { return largest_magnitude(values, team); });
  });
}

}  // namespace

void bind_base(py::module_ module) {
  bind<double>(module);
  bind<float>(module);
}

}  // namespace covey
