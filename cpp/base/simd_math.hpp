// Exponential and logarithm of vectors, to a few units in the last place. Both split off a power
// of two and sum a short series on what remains.
#pragma once

#include <limits>
#include <numbers>

#include "base/simd.hpp"

namespace covey::simd {

namespace detail {
template <class T>
inline constexpr int kMantissaBits = std::numeric_limits<T>::digits - 1;

// Adding this rounds to an integer, and leaves that integer in the low bits.
template <class T>
inline constexpr T kRounder = T(1.5) * T(Int<T>{1} << kMantissaBits<T>);

constexpr double exp2_coefficient(int power) {
  return power == 0 ? 1 : exp2_coefficient(power - 1) * std::numbers::ln2 / power;
}

// The sum of Coefficient(p) x^(p - Power) for p from Power to Degree.
template <auto Coefficient, int Degree, int Power = 0, class V>
COVEY_INLINE V horner(V x) {
  constexpr auto kCoefficient = static_cast<Lane<V>>(Coefficient(Power));
  if constexpr (Power == Degree) {
    return broadcast(kCoefficient);
  } else {
    return horner<Coefficient, Degree, Power + 1>(x) * x + kCoefficient;
  }
}

constexpr double log2_coefficient(int power) { return 2 * std::numbers::log2e / (2 * power + 1); }
}  // namespace detail

// 2^x. Results that would be denormal are 0, and large ones stay finite.
template <class V>
COVEY_INLINE V exp2(V x) {
  using T = Lane<V>;
  using Bits = Vec<std::make_unsigned_t<Int<T>>>;
  constexpr T kLowest = std::numeric_limits<T>::min_exponent;
  constexpr T kHighest = std::numeric_limits<T>::max_exponent - 1;
  const V clamped = min(max(x, broadcast(kLowest)), broadcast(kHighest));
  const V rounded = clamped + detail::kRounder<T>;
  const V fraction = clamped - (rounded - detail::kRounder<T>);
  const V series = detail::horner<detail::exp2_coefficient, kIsFloat<V> ? 7 : 13>(fraction);
  const V result = (V)((Bits)series + ((Bits)rounded << detail::kMantissaBits<T>));
  return x < kLowest ? V{} : result;
}

// log2(x) for positive normal x. Zero and denormals give about the lowest exponent, not -inf.
template <class V>
COVEY_INLINE V log2(V x) {
  using T = Lane<V>;
  using Bits = Vec<Int<T>>;
  const Bits above_root = (Bits)x - (Bits)broadcast(std::numbers::sqrt2_v<T> / 2);
  const Bits exponent = above_root >> detail::kMantissaBits<T>;
  const V mantissa = (V)((Bits)x - exponent * (Int<T>{1} << detail::kMantissaBits<T>));
  const V whole = (V)(exponent + (Bits)broadcast(detail::kRounder<T>)) - detail::kRounder<T>;
  // ln m = 2 atanh((m - 1) / (m + 1)), and m lies within a factor of sqrt(2) of 1.
  const V ratio = (mantissa - 1) / (mantissa + 1);
  return whole +
         ratio * detail::horner<detail::log2_coefficient, kIsFloat<V> ? 4 : 10>(ratio * ratio);
}

}  // namespace covey::simd
