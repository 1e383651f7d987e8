#include "linalg/copies.hpp"

#include <bit>

namespace covey {
namespace {

constexpr Index kRows = 256;

template <class T>
struct Row {
  const T* values;
  // Null for a dense row.
  const std::int32_t* columns;
  Index length;

  Index column(Index k) const { return columns ? columns[k] : k; }
  Index skip_zeros(Index k) const {
    while (k < length && values[k] == 0) ++k;
    return k;
  }
  bool operator==(const Row& other) const {
    Index a = skip_zeros(0), b = other.skip_zeros(0);
    for (; a < length && b < other.length; a = skip_zeros(a + 1), b = other.skip_zeros(b + 1)) {
      if (column(a) != other.column(b) || values[a] != other.values[b]) return false;
    }
    return a == length && b == other.length;
  }
};

template <class T>
Row<T> row_of(MatrixView<const T> rows, Index i) {
  return {rows.row(i), nullptr, rows.cols};
}

template <class T>
Row<T> row_of(CsrView<T> rows, Index i) {
  const Index start = rows.starts[i];
  return {rows.values + start, rows.columns + start, rows.starts[i + 1] - start};
}

// A sum over the entries, so that it runs on vectors.
template <class T>
std::uint64_t digest(Row<T> row) {
  std::uint64_t sum = 0;
  for (Index k = 0; k < row.length; ++k) {
    auto bits = std::bit_cast<std::uint64_t>(double(row.values[k]));
    bits = (bits ^ (bits >> 32) ^ std::uint64_t(row.column(k)) * 0x9e3779b97f4a7c15) *
           0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 29)) * 0x94d049bb133111eb;
    sum += row.values[k] == 0 ? 0 : bits ^ (bits >> 32);
  }
  return sum;
}

}  // namespace

template <class Rows>
Array<std::uint64_t> row_digests(Rows rows, Team& team) {
  Array<std::uint64_t> digests(rows.rows);
  const double row_time = 4 + 0.3 * double(row_of(rows, 0).length);
  team.for_blocks(rows.rows, kRows, row_time, [&](Index begin, Index end, int) {
    for (Index i = begin; i < end; ++i) digests[i] = digest(row_of(rows, i));
  });
  return digests;
}

template <class Rows>
Array<std::int32_t> first_copies(Rows rows, Team& team) {
  constexpr std::int32_t kEmpty = -1;
  constexpr Index kLookAhead = 16;
  const Index n = rows.rows;
  const Array<std::uint64_t> digests = row_digests(rows, team);
  Array<std::int32_t> table(std::bit_ceil(std::uint64_t(2 * n)), kEmpty), firsts(n);
  const std::uint64_t mask = table.size() - 1;
  for (Index i = 0; i < n; ++i) {
    if (i % kRows == 0) team.checkpoint();
    __builtin_prefetch(&table[digests[std::min(i + kLookAhead, n - 1)] & mask]);
    const auto is_copy = [&](Index j) {
      return digests[j] == digests[i] && row_of(rows, j) == row_of(rows, i);
    };
    std::uint64_t slot = digests[i] & mask;
    while (table[slot] != kEmpty && !is_copy(table[slot])) slot = (slot + 1) & mask;
    if (table[slot] == kEmpty) table[slot] = static_cast<std::int32_t>(i);
    firsts[i] = table[slot];
  }
  return firsts;
}

#define COVEY_INSTANTIATE(Rows)                           \
  template Array<std::uint64_t> row_digests(Rows, Team&); \
  template Array<std::int32_t> first_copies(Rows, Team&);
COVEY_INSTANTIATE(MatrixView<const float>)
COVEY_INSTANTIATE(MatrixView<const double>)
COVEY_INSTANTIATE(CsrView<float>)
COVEY_INSTANTIATE(CsrView<double>)

}  // namespace covey
