// Nearest neighbours of sparse rows. A packet of queries is made dense, and meets every row.
#include "base/sparse_row.hpp"
#include "geometry/shortlist.hpp"
#include "geometry/tiles.hpp"

namespace covey {
namespace {

template <class T>
T squared_length(CsrView<T> matrix, Index i) {
  const T* values = matrix.values + matrix.starts[i];
  return dot(values, values, matrix.starts[i + 1] - matrix.starts[i]);
}

}  // namespace

template <class T>
Neighbours<T> nearest_neighbours(CsrView<T> rows, CsrView<T> queries, NeighbourOptions options,
                                 Team& team) {
  using V = simd::Vec<T>;
  constexpr int kLanes = simd::kLanes<T>;
  Neighbours<T> result{{queries.rows, options.count}, {queries.rows, options.count}};
  Array<T> lengths(rows.rows);
  for (Index i = 0; i < rows.rows; ++i) lengths[i] = squared_length(rows, i);
  std::vector<Array<V>> dense_packets(team.size());
  const double time = static_cast<double>(rows.nonzeros()) / kLanes;
  team.begin_stage("neighbours", queries.rows);
  team.for_blocks(queries.rows, kLanes, time, [&](Index first, Index last, int worker) {
    Array<V>& packet = dense_packets[worker];
    packet.resize(rows.cols, V{});
    V query_lengths{};
    for (Index q = first; q < last; ++q) {
      query_lengths[q - first] = squared_length(queries, q);
      for (Index e = queries.starts[q]; e < queries.starts[q + 1]; ++e) {
        packet[queries.columns[e]][q - first] = queries.values[e];
      }
    }
    Shortlist<T> shortlist;
    shortlist.reset(options, last - first);
    for (Index begin = 0; begin < rows.rows; begin += Shortlist<T>::kMostOffers) {
      V distances[Shortlist<T>::kMostOffers];
      const Index end = std::min(rows.rows, begin + Shortlist<T>::kMostOffers);
      for (Index i = begin; i < end; ++i) {
        const V products =
            sparse_row_product<1>(rows, i, [&](Index j, int) { return packet[j]; })[0];
        distances[i - begin] = simd::max((query_lengths - products) + (lengths[i] - products), V{});
      }
      shortlist.offer(distances, end - begin, counting_from(begin));
    }
    shortlist.settle();
    for (Index q = first; q < last; ++q) shortlist.write(q - first, q, result);
    for (Index e = queries.starts[first]; e < queries.starts[last]; ++e) {
      packet[queries.columns[e]] = V{};
    }
    team.advance(last - first);
  });
  return result;
}

template Neighbours<float> nearest_neighbours(CsrView<float>, CsrView<float>, NeighbourOptions,
                                              Team&);
template Neighbours<double> nearest_neighbours(CsrView<double>, CsrView<double>, NeighbourOptions,
                                               Team&);

}  // namespace covey
