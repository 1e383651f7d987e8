#include "geometry/neighbours.hpp"

#include <limits>
#include <optional>

#include "base/sparse_row.hpp"
#include "geometry/kd_tree.hpp"
#include "geometry/shortlist.hpp"
#include "geometry/tiles.hpp"

namespace covey {
namespace {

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
    shortlist_.settle();
    return shortlist_;
  }

 private:
  // Nodes up to this size are scanned whole: with more features, boxes prune less.
  static constexpr int kMostScanRows = Shortlist<T>::kMostOffers;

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
    V least = simd::broadcast(std::numeric_limits<T>::infinity());
    const auto keep = [&](Index i, Index, V sums) {
      least = simd::min(distances[i] = sums, least);
    };
    for (Index i = 0; i < end - begin; i += kRows) {
      tile<kRows, 1>(SquaredDifference{}, row, i, packet_, 0, keep);
    }
    if (!shortlist_.would_take(least)) return;
    shortlist_.offer(distances, end - begin,
                     [ids = &tree_.order[begin]](Index i) { return ids[i]; });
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
  team.begin_stage("neighbours", queries.rows);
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

auto counting_from(Index first) {
  return [first](Index i) { return first + i; };
}

// Consecutive rows, and a shortlist for each packet of them if they are looking for neighbours.
template <class T>
struct Party {
  MatrixView<const T> rows;
  Index first;
  Shortlist<T>* lists;
};

// Queries in a party: whole tiles, whether they are packed or not.
template <class T>
constexpr Index kPartySize = 3 * kTilePanels * simd::kLanes<T>;

// Offers `others` to the queries, and the queries to `others` if those have lists too.
template <class T>
void meet(Party<T> queries, Party<T> others, Team& team) {
  using V = simd::Vec<T>;
  constexpr int kLanes = simd::kLanes<T>;
  constexpr Index kRows = 8 * kTileRows;
  const Panels<T> packets(queries.rows);
  V distances[kPartySize<T> / kLanes][kRows] = {};
  for (Index begin = 0; begin < others.rows.rows; begin += kRows) {
    team.checkpoint();
    const auto block = others.rows.slice(begin, std::min(begin + kRows, others.rows.rows));
    for_tiles(SquaredDifference{}, block, packets, 0, packets.count(),
              [&](Index i, Index p, V sums) { distances[p][i] = sums; });
    for (Index p = 0; p < packets.count(); ++p) {
      queries.lists[p].offer(distances[p], block.rows, counting_from(others.first + begin));
    }
    for (Index i = 0; others.lists && i < block.rows; i += kLanes) {
      V turned[kPartySize<T> / kLanes][kLanes];
      for (Index p = 0; p < packets.count(); ++p) {
        V square[kLanes];
        std::copy_n(&distances[p][i], kLanes, square);
        simd::transpose(square);
        std::copy_n(square, kLanes, turned[p]);
      }
      for (Index q = 0; q < packets.rows(); q += kRows) {
        others.lists[(begin + i) / kLanes].offer(turned[q / kLanes],
                                                 std::min(kRows, packets.rows() - q),
                                                 counting_from(queries.first + q));
      }
    }
  }
}

template <class T>
void search_all(MatrixView<const T> rows, MatrixView<const T> queries, NeighbourOptions options,
                Neighbours<T>& result, Team& team) {
  constexpr int kLanes = simd::kLanes<T>;
  constexpr Index kSize = kPartySize<T>;
  const Index n = queries.rows, parties = ceil_div(n, kSize);
  std::vector<Shortlist<T>> lists(ceil_div(n, kLanes));
  for (Index p = 0; p < std::ssize(lists); ++p) lists[p].reset(options, n - p * kLanes);
  const auto party = [&](Index index, bool is_looking = true) {
    const Index first = index * kSize;
    return Party<T>{queries.slice(first, std::min(first + kSize, n)), first,
                    is_looking ? &lists[first / kLanes] : nullptr};
  };
  const double time = pair_nanoseconds<T>(rows.cols) * static_cast<double>(kSize);
  team.begin_stage("neighbours", parties);
  if (options.skip_self) {
    // Each pair of parties meets once, and nobody meets twice in a round.
    for (Index round = 0; round < parties; ++round, team.advance()) {
      team.for_each(parties, time * kSize / 2, [&](Index a, int) {
        const Index b = (round + parties - a) % parties;
        if (a <= b) meet(party(a), party(b, a != b), team);
      });
    }
  } else {
    team.for_each(parties, time * static_cast<double>(rows.rows), [&](Index a, int) {
      meet(party(a), {rows, 0, nullptr}, team);
      team.advance();
    });
  }
  team.for_blocks(n, 8 * kLanes, 3.0 * options.count, [&](Index i, Index end, int) {
    for (; i < end; ++i) {
      if (i % kLanes == 0) lists[i / kLanes].settle();
      lists[i / kLanes].write(i % kLanes, i, result);
    }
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

#define COVEY_INSTANTIATE(T)                                                          \
  template Neighbours<T> nearest_neighbours(MatrixView<const T>, MatrixView<const T>, \
                                            NeighbourOptions, Team&);                 \
  template Neighbours<T> nearest_neighbours(CsrView<T>, CsrView<T>, NeighbourOptions, Team&);
COVEY_INSTANTIATE(float)
COVEY_INSTANTIATE(double)

}  // namespace covey
