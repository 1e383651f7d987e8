#include "geometry/neighbours.hpp"

#include <limits>
#include <optional>

#include "geometry/kd_tree.hpp"
#include "geometry/tiles.hpp"

namespace covey {
namespace {

// The nearest rows so far of each query in a packet, as sorted lists that lie across the lanes.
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

template <class T>
class alignas(kCacheLine) TreeSearch {
 public:
  using V = simd::Vec<T>;
  static constexpr int kLanes = simd::kLanes<T>;
  // A whole number of packets and of tiles.
  static constexpr int kLeafRows = std::max(8, kLanes);

  explicit TreeSearch(const KdTree<T>& tree)
      : tree_(tree), scan_rows_(tree.points.cols <= 4 ? 16 : kMostScanRows) {}

  const Shortlist<T>& search(MatrixView<const T> queries, NeighbourOptions options) {
    packet_.assign(queries, std::numeric_limits<T>::infinity());
    shortlist_.reset(options, queries.rows);
    visit(0);
    return shortlist_;
  }

 private:
  // Nodes up to this size are scanned whole: with more features, boxes prune less.
  static constexpr int kMostScanRows = 64;

  V distances_to_box(Index node) const {
    const T *low = tree_.low(node), *high = tree_.high(node), *queries = packet_.panel(0);
    V sum{};
    for (Index f = 0; f < tree_.points.cols; ++f) {
      const V query = simd::load(queries + f * kLanes);
      const V nearest =
          simd::min(simd::max(query, simd::broadcast(low[f])), simd::broadcast(high[f]));
      sum = SquaredDifference{}(sum, query, nearest);
    }
    return sum;
  }

  void visit(Index node) {
    const auto [begin, end, right] = tree_.nodes[node];
    if (end - begin <= scan_rows_) return scan(begin, end);
    Index near = node + 1, far = right;
    V to_near = distances_to_box(near), to_far = distances_to_box(far);
    if (std::popcount(simd::less_bits(to_far, to_near)) >
        std::popcount(simd::less_bits(to_near, to_far))) {
      std::swap(near, far);
      std::swap(to_near, to_far);
    }
    if (shortlist_.would_take(to_near)) visit(near);
    if (shortlist_.would_take(to_far)) visit(far);
  }

  void scan(Index begin, Index end) {
    constexpr int kRows = 8;
    V distances[kMostScanRows];
    const auto row = [&](Index i) { return tree_.points.row(std::min(begin + i, end - 1)); };
    const auto keep = [&](Index i, Index, V sums) { distances[i] = sums; };
    for (Index i = 0; i < end - begin; i += kRows) {
      tile<kRows, 1>(SquaredDifference{}, row, i, packet_, 0, keep);
    }
    for (Index i = begin; i < end; ++i) shortlist_.offer(distances[i - begin], tree_.order[i]);
  }

  const KdTree<T>& tree_;
  const Index scan_rows_;
  Panels<T> packet_;
  Shortlist<T> shortlist_;
};

template <class T>
void search_tree(MatrixView<const T> rows, MatrixView<const T> queries, NeighbourOptions options,
                 Neighbours<T>& result, Team& team) {
  constexpr int kLanes = simd::kLanes<T>;
  const KdTree<T> tree(rows, TreeSearch<T>::kLeafRows, team);
  // A tree of the queries puts near ones in one packet.
  std::optional<KdTree<T>> query_tree;
  if (!options.skip_self) query_tree.emplace(queries, TreeSearch<T>::kLeafRows, team);
  const KdTree<T>& sorted = query_tree ? *query_tree : tree;
  std::vector<TreeSearch<T>> searches(team.size(), TreeSearch<T>(tree));
  const double time = 10.0 * static_cast<double>(options.count * rows.cols);
  team.for_blocks(queries.rows, 8 * kLanes, time, [&](Index first, Index last, int worker) {
    for (Index begin = first; begin < last; begin += kLanes) {
      const Index end = std::min(begin + kLanes, last);
      const auto& found = searches[worker].search(sorted.points.view().slice(begin, end), options);
      for (Index i = begin; i < end; ++i) found.write(i - begin, sorted.order[i], result);
    }
    team.advance(last - first);
  });
}

template <class T>
void search_all(MatrixView<const T> rows, MatrixView<const T> queries, NeighbourOptions options,
                Neighbours<T>& result, Team& team) {
  constexpr int kLanes = simd::kLanes<T>;
  constexpr Index kPackets = 2 * kTilePanels, kRows = 8 * kTileRows;
  const double time = pair_nanoseconds<T>(rows.cols) * static_cast<double>(rows.rows);
  team.for_blocks(queries.rows, kPackets * kLanes, time, [&](Index first, Index last, int) {
    const Panels<T> packets(queries.slice(first, last));
    Shortlist<T> shortlists[kPackets];
    for (Index p = 0; p < packets.count(); ++p) {
      shortlists[p].reset(options, last - first - p * kLanes);
    }
    simd::Vec<T> distances[kPackets][kRows];
    for (Index begin = 0; begin < rows.rows; begin += kRows) {
      team.checkpoint();
      const auto block = rows.slice(begin, std::min(begin + kRows, rows.rows));
      for_tiles(SquaredDifference{}, block, packets, 0, packets.count(),
                [&](Index i, Index p, simd::Vec<T> sums) { distances[p][i] = sums; });
      for (Index p = 0; p < packets.count(); ++p) {
        for (Index i = 0; i < block.rows; ++i) shortlists[p].offer(distances[p][i], begin + i);
      }
    }
    for (Index i = 0; i < last - first; ++i) {
      shortlists[i / kLanes].write(i % kLanes, first + i, result);
    }
    team.advance(last - first);
  });
}

template <class T>
T squared_length(CsrView<T> matrix, Index i) {
  const T* values = matrix.values + matrix.starts[i];
  return dot(values, values, matrix.starts[i + 1] - matrix.starts[i]);
}

}  // namespace

template <class T>
Neighbours<T> nearest_neighbours(MatrixView<const T> rows, MatrixView<const T> queries,
                                 NeighbourOptions options, Team& team) {
  // Beyond this many features boxes seldom prune; below this many queries, building costs more.
  constexpr Index kMostTreeFeatures = 32, kFewestTreeQueries = 128;
  Neighbours<T> result{{queries.rows, options.count}, {queries.rows, options.count}};
  team.begin_stage("neighbours", queries.rows);
  if (rows.cols <= kMostTreeFeatures && queries.rows >= kFewestTreeQueries) {
    search_tree(rows, queries, options, result, team);
  } else {
    search_all(rows, queries, options, result, team);
  }
  return result;
}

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
    for (Index i = 0; i < rows.rows; ++i) {
      V products{};
      for (Index e = rows.starts[i]; e < rows.starts[i + 1]; ++e) {
        products = Product{}(products, simd::broadcast(rows.values[e]), packet[rows.columns[e]]);
      }
      shortlist.offer(simd::max((query_lengths - products) + (lengths[i] - products), V{}), i);
    }
    for (Index q = first; q < last; ++q) shortlist.write(q - first, q, result);
    for (Index e = queries.starts[first]; e < queries.starts[last]; ++e) {
      packet[queries.columns[e]] = V{};
    }
    team.advance(last - first);
  });
  return result;
}

#define COVEY_INSTANTIATE(T)                                                          \
  template Neighbours<T> nearest_neighbours(MatrixView<const T>, MatrixView<const T>, \
                                            NeighbourOptions, Team&);                 \
  template Neighbours<T> nearest_neighbours(CsrView<T>, CsrView<T>, NeighbourOptions, Team&);
COVEY_INSTANTIATE(float)
COVEY_INSTANTIATE(double)

}  // namespace covey
