#include "base/magnitude.hpp"

#include "base/simd.hpp"

namespace covey {

template <class T>
T largest_magnitude(std::span<const T> values, Team& team) {
  // Read as integers, magnitudes keep their order, and NaN lies above infinity.
  using Bits = simd::Int<T>;
  constexpr Index kBlock = 1 << 16;
  std::vector<Bits> largest(team.size(), 0);
  team.for_blocks(
      std::ssize(values), kBlock, 0.02 * sizeof(T), [&](Index i, Index end, int worker) {
        simd::Vec<Bits> top{};
        for (; i < end; i += simd::kLanes<T>) {
          top = simd::max(top, (simd::Vec<Bits>)simd::abs(simd::load_first(&values[i], end - i)));
        }
        largest[worker] = std::max(largest[worker], simd::reduce_max(top));
      });
  return std::bit_cast<T>(std::ranges::max(largest));
}

template float largest_magnitude(std::span<const float>, Team&);
template double largest_magnitude(std::span<const double>, Team&);

}  // namespace covey
