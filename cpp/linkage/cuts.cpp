#include "linkage/cuts.hpp"

#include <stdexcept>
#include <string>

namespace covey::linkage {
namespace {

void require_of_row(Index row, bool condition, const char* fault) {
  if (condition) return;
  throw std::invalid_argument("row " + std::to_string(row) + " of the linkage matrix " + fault);
}

// Checks the first two columns, and calls visit(row, observations in its cluster).
template <class Visit>
void walk_merges(MatrixView<const double> tree, Visit visit) {
  const Index n = tree.rows + 1;
  // Zero once a cluster has merged.
  Array<std::int32_t> sizes(n + tree.rows, 1);
  for (Index i = 0; i < tree.rows; ++i) {
    std::int32_t size = 0;
    for (const double part : {tree(i, 0), tree(i, 1)}) {
      require_of_row(i, part >= 0 && part < double(n + i) && part == double(Index(part)),
                     "names a cluster that does not exist by then");
      require_of_row(i, sizes[Index(part)] > 0, "names a cluster that has already merged");
      size += std::exchange(sizes[Index(part)], 0);
    }
    visit(i, sizes[n + i] = size);
  }
}

}  // namespace

void check_tree(MatrixView<const double> tree) {
  walk_merges(tree, [&](Index i, double size) {
    require_of_row(i, tree(i, 2) >= 0, "has a height that is negative or NaN");
    require_of_row(i, tree(i, 3) == size, "does not count the rows of its two clusters");
  });
}

void count_members(MatrixView<double> tree) {
  walk_merges(tree, [&](Index i, double size) { tree(i, 3) = size; });
}

Matrix<Index> cut_tree(MatrixView<const double> tree, std::span<const double> limits,
                       bool by_height, Team& team) {
  const Index n = tree.rows + 1, nodes = n + tree.rows;
  Array<double> levels(tree.rows);
  for (Index i = 0; i < tree.rows; ++i) {
    levels[i] = by_height ? tree(i, 2) : double(i);
    for (const Index part : {Index(tree(i, 0)), Index(tree(i, 1))}) {
      if (by_height && part >= n) levels[i] = std::max(levels[i], levels[part - n]);
    }
  }

  Matrix<Index> labels(std::ssize(limits), n);
  team.for_each(labels.rows, 5 * double(n), [&](Index cut, int) {
    // Each node's highest ancestor within the cut, and the label of each such ancestor.
    Array<std::uint32_t> top(nodes);
    Array<std::int32_t> label(nodes, -1);
    top[nodes - 1] = std::uint32_t(nodes - 1);
    for (Index i = tree.rows - 1; i >= 0; --i) {
      for (const Index part : {Index(tree(i, 0)), Index(tree(i, 1))}) {
        top[part] = levels[i] < limits[cut] ? top[n + i] : std::uint32_t(part);
      }
    }
    std::int32_t count = 0;
    for (Index row = 0; row < n; ++row) {
      if (label[top[row]] < 0) label[top[row]] = count++;
      labels(cut, row) = label[top[row]];
    }
  });
  return labels;
}

}  // namespace covey::linkage
