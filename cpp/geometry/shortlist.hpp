// The nearest rows so far of each query in a packet, as sorted lists that lie across the lanes.
#pragma once

#include <limits>

#include "base/simd.hpp"
#include "geometry/neighbours.hpp"

namespace covey {

template <class T>
class Shortlist {
 public:
  using V = simd::Vec<T>;
  using Id = simd::Int<T>;
  static constexpr int kLanes = simd::kLanes<T>;

  // Lanes from `queries` on are unused, and accept nothing.
  void reset(NeighbourOptions options, Index queries) {
    options_ = options;
    const Index length = options.count + options.skip_self;
    const V lanes = simd::iota<T>();
    distances_.assign(length, lanes < T(std::min<Index>(queries, kLanes)) ? V{} + kFar : V{});
    ids_.assign(length, simd::Vec<Id>{});
  }

  bool would_take(V distances) const { return simd::less_bits(distances, distances_.back()) != 0; }

  void offer(V distances, Index id) {
    if (!would_take(distances)) return;
    // Carry the candidate down from the last place, while any lane has further to go.
    const auto ids = simd::broadcast(static_cast<Id>(id));
    V* list = distances_.data();
    simd::Vec<Id>* list_ids = ids_.data();
    Index place = std::ssize(distances_) - 1;
    for (; place > 0 && simd::less_bits(distances, list[place - 1]) != 0; --place) {
      const auto kept = distances < list[place] ? ids : list_ids[place];
      list_ids[place] = distances < list[place - 1] ? list_ids[place - 1] : kept;
      list[place] = simd::max(list[place - 1], simd::min(distances, list[place]));
    }
    list_ids[place] = distances < list[place] ? ids : list_ids[place];
    list[place] = simd::min(distances, list[place]);
  }

  void write(int lane, Index query, Neighbours<T>& result) const {
    Index place = 0;
    bool must_skip = options_.skip_self;
    for (Index j = 0; j < options_.count; ++j, ++place) {
      if (must_skip && ids_[place][lane] == query) {
        must_skip = false;
        ++place;
      }
      result.indices(query, j) = static_cast<std::int32_t>(ids_[place][lane]);
      result.squared_distances(query, j) = distances_[place][lane];
    }
  }

 private:
  static constexpr T kFar = std::numeric_limits<T>::infinity();
  NeighbourOptions options_{};
  Array<V> distances_;
  Array<simd::Vec<Id>> ids_;
};

}  // namespace covey
