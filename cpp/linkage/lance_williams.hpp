// The distance from the union of clusters a and b to a third cluster k, from the distances among
// the three (Lance and Williams, 1967). Ward, centroid and median linkage work on squares.
#pragma once

#include "base/simd.hpp"
#include "linkage/linkage.hpp"

namespace covey::linkage {

// The weight of a in its union with b.
constexpr double share_of(double mass_a, double mass_b, Linkage method) {
  const bool halves = method == Linkage::weighted || method == Linkage::median;
  return halves ? 0.5 : mass_a / (mass_a + mass_b);
}

// Calls apply(update), where update(d_ak, d_bk, mass_k) works on vectors of clusters k. The clamps
// keep rounding from undoing a tie or a method's reducibility.
template <class T, class Apply>
void with_lance_williams(Linkage method, T mass_a, T mass_b, T d_ab, Apply&& apply) {
  using V = simd::Vec<T>;
  using simd::max, simd::min;
  const T a = static_cast<T>(share_of(mass_a, mass_b, method));
  const T b = static_cast<T>(share_of(mass_b, mass_a, method));
  switch (method) {
    case Linkage::single:
      return apply([](V d_a, V d_b, V) { return min(d_a, d_b); });
    case Linkage::complete:
      return apply([](V d_a, V d_b, V) { return max(d_a, d_b); });
    case Linkage::average:
    case Linkage::weighted:
      return apply([=](V d_a, V d_b, V) {
        return min(max(a * d_a + b * d_b, min(d_a, d_b)), max(d_a, d_b));
      });
    case Linkage::ward:
      return apply([=](V d_a, V d_b, V mass) {
        const V sum = mass_a * d_a + mass_b * d_b + mass * (d_a + d_b - d_ab);
        return max(sum / (mass_a + mass_b + mass), min(d_a, d_b));
      });
    case Linkage::centroid:
    case Linkage::median:
      return apply([=](V d_a, V d_b, V) { return a * d_a + b * d_b - a * b * d_ab; });
  }
}

// Ward's squared distance between two clusters, from that between their centroids.
template <class V>
COVEY_INLINE V ward_distance(V squared_distance, V mass_a, V mass_b) {
  return squared_distance * (2 * mass_a * mass_b / (mass_a + mass_b));
}

}  // namespace covey::linkage
