// A module that runs on any processor, and says which of the others will.
#include <pybind11/pybind11.h>

// The symbol by which threadpoolctl recognises covey among the loaded libraries.
extern "C" PYBIND11_EXPORT void covey_thread_team() {}

PYBIND11_MODULE(_cpu, module) {
  pybind11::list supported;
  supported.append("baseline");
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    supported.append("avx2");
  }
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512cd")) {
    supported.append("avx512");
  }
#endif
  module.attr("instruction_sets") = supported;
}
