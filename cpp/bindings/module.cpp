// The table of contents of the compiled module: one submodule a family.
#include <pybind11/pybind11.h>

namespace covey {
void bind_base(pybind11::module_ module);
void bind_geometry(pybind11::module_ module);
void bind_linalg(pybind11::module_ module);
void bind_forest(pybind11::module_ module);
void bind_kmeans(pybind11::module_ module);
void bind_fuzzy(pybind11::module_ module);
void bind_linkage(pybind11::module_ module);
void bind_subspace(pybind11::module_ module);
void bind_simplex(pybind11::module_ module);
void bind_symnmf(pybind11::module_ module);
void bind_kernel_kmeans(pybind11::module_ module);
void bind_metrics(pybind11::module_ module);
}  // namespace covey

PYBIND11_MODULE(COVEY_MODULE, module) {
  covey::bind_base(module.def_submodule("base"));
  covey::bind_geometry(module.def_submodule("geometry"));
  covey::bind_linalg(module.def_submodule("linalg"));
  covey::bind_forest(module.def_submodule("forest"));
  covey::bind_kmeans(module.def_submodule("kmeans"));
  covey::bind_fuzzy(module.def_submodule("fuzzy"));
  covey::bind_linkage(module.def_submodule("linkage"));
  covey::bind_subspace(module.def_submodule("subspace"));
  covey::bind_simplex(module.def_submodule("simplex"));
  covey::bind_symnmf(module.def_submodule("symnmf"));
  covey::bind_kernel_kmeans(module.def_submodule("kernel_kmeans"));
  covey::bind_metrics(module.def_submodule("metrics"));
}
