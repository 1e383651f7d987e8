// The two ways in which the working-set solver reads inner products: computed from the rows, in
// tiles, or looked up in their Gram matrix. Each thread has a dictionary of its own.
#pragma once

#include <vector>

#include "geometry/tiles.hpp"
#include "subspace/combine.hpp"

namespace covey::subspace {

// A row's current solution.
struct Code {
  Index row;
  std::vector<std::int32_t> atoms;
  std::vector<double> values;
  double multiplier = 0;
};

// The residual's weights: -1 on the row itself, then the code's values.
template <class T>
struct Residual {
  void assign(const Code& code, MatrixView<const T> source) {
    rows.assign(1, source.row(code.row));
    for (const Index atom : code.atoms) rows.push_back(source.row(atom));
    weights.assign(1, -1);
    weights.insert(weights.end(), code.values.begin(), code.values.end());
  }

  // Writes the entries [begin, end) of the row minus the combination of its atoms.
  void evaluate(Index begin, Index end, T* out) const {
    const Index whole = (end - begin) / simd::kLanes<T> * simd::kLanes<T>;
    const auto row = [&](Index k) { return rows[k] + begin; };
    combine<T>(nullptr, -1, weights.data(), std::ssize(rows), row, whole, out);
    const Index rest = end - begin - whole;
    if (rest == 0) return;
    simd::Vec<T> sum{};
    for (Index k = 0; k < std::ssize(rows); ++k) {
      sum -= weights[k] * simd::load_first(row(k) + whole, rest);
    }
    simd::store_first(out + whole, rest, sum);
  }

  std::vector<const T*> rows;
  std::vector<T> weights;
};

template <class T>
class RowDictionary {
 public:
  // Rows screened together share each pass over the atoms.
  static constexpr Index kBatch = 96;

  RowDictionary(MatrixView<const T> rows, const Panels<T>& panels)
      : rows_(rows), panels_(panels), residuals_(kBatch, rows.cols) {}

  Index size() const { return rows_.rows; }

  void set_residuals(std::span<Code* const> codes) {
    count_ = std::ssize(codes);
    for (Index i = 0; i < count_; ++i) {
      residual_.assign(*codes[i], rows_);
      residual_.evaluate(0, rows_.cols, residuals_.row(i));
    }
  }

  // The inner products of each residual with the atoms [begin, end).
  void correlate(Index begin, Index end, MatrixView<T> out) const {
    for_tiles(Product{}, residuals_.cview().slice(0, count_), panels_, begin / kLanes,
              ceil_div(end, kLanes), [out, begin](Index i, Index p, simd::Vec<T> sums) {
                simd::store(&out(i, p * kLanes - begin), sums);
              });
  }

  void set_working_set(std::span<const std::int32_t> atoms) {
    working_.assign([&](Index k) { return rows_.row(atoms[k]); }, std::ssize(atoms), rows_.cols);
  }

  // The inner products of the given rows with the working set, padded to whole vectors.
  void products(std::span<const std::int32_t> rows, MatrixView<T> out) const {
    for_tiles(
        Product{}, [&](Index i) { return rows_.row(rows[i]); }, std::ssize(rows), working_, 0,
        working_.count(),
        [out](Index i, Index p, simd::Vec<T> sums) { simd::store(&out(i, p * kLanes), sums); });
  }

 private:
  static constexpr int kLanes = simd::kLanes<T>;

  MatrixView<const T> rows_;
  const Panels<T>& panels_;
  Residual<T> residual_;
  Matrix<T> residuals_;
  Index count_ = 0;
  Panels<T> working_;
};

template <class T>
class GramDictionary {
 public:
  // One row at a time, so that its atoms' rows of the matrix stay in cache between rounds.
  static constexpr Index kBatch = 1;

  explicit GramDictionary(MatrixView<const T> gram) : gram_(gram) {}

  Index size() const { return gram_.rows; }
  void set_residuals(std::span<Code* const> codes) { residual_.assign(*codes[0], gram_); }
  void correlate(Index begin, Index end, MatrixView<T> out) const {
    residual_.evaluate(begin, end, out.data);
  }
  void set_working_set(std::span<const std::int32_t> atoms) { working_ = atoms; }

  void products(std::span<const std::int32_t> rows, MatrixView<T> out) const {
    for (Index i = 0; i < std::ssize(rows); ++i) {
      const T* source = gram_.row(rows[i]);
      T* target = out.row(i);
      for (const Index atom : working_) *target++ = source[atom];
      std::fill(target, out.row(i + 1), T(0));
    }
  }

 private:
  MatrixView<const T> gram_;
  Residual<T> residual_;
  std::span<const std::int32_t> working_;
};

}  // namespace covey::subspace
