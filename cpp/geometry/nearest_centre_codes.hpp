// Rows rounded to one byte a feature, whose products cost a quarter of those of floats or less.
//
// A row x, less a common origin, is step * code + e. Each row keeps its own step and the length of
// its own e, so every product of codes comes with a bound on its error.
#pragma once

#include "geometry/nearest_centre_query.hpp"
#include "geometry/tiles.hpp"

namespace covey {

// Four codes a word, each stored plus 128.
using Word = std::int32_t;

// The floats that follow a row's words. Lengths are squared.
enum CodeField { kStep, kError, kLength, kCodedLength, kCodeFields };

inline constexpr int kCodeLanes = simd::kLanes<Word>;
inline constexpr int kCodedCentresATile = 4;
// Wider rows could overflow a 32-bit product.
inline constexpr Index kMostCodedFeatures = 1 << 15;

constexpr Index code_words(Index features) { return ceil_div(features, 4); }
constexpr Index code_size(Index features) { return code_words(features) + kCodeFields; }

// A panel holds the words and fields of kCodeLanes rows, one row a lane.
struct CodePanels {
  Word* data;
  Index words;

  Word* operator[](Index p) const { return data + p * (words + kCodeFields) * kCodeLanes; }
  CodePanels from(Index p) const { return {(*this)[p], words}; }
  simd::Vec<float> field(Index p, CodeField field) const {
    return (simd::Vec<float>)simd::load((*this)[p] + (words + field) * kCodeLanes);
  }
};

template <class T>
class Coder {
 public:
  // The origin is the mean of some of `sample`.
  Coder(DenseRows<T> sample, Team& team);

  // Codes up to kCodeLanes rows into a panel, within ±largest. Missing rows are 0.
  void code(std::span<const T* const> rows, int largest, Word* panel, int worker) const;
  // Codes the rows row(0) to row(count - 1) into a panel.
  template <class Row>
  void code(Row&& row, Index count, int largest, Word* panel, int worker) const {
    const T* rows[kCodeLanes];
    count = std::min<Index>(count, kCodeLanes);
    for (Index lane = 0; lane < count; ++lane) rows[lane] = row(lane);
    code(std::span(rows, count), largest, panel, worker);
  }
  // One row of the result a row of `rows`.
  Matrix<Word> code_rows(DenseRows<T> rows, int largest, Team& team) const;

  Index features() const { return std::ssize(origin_); }
  double nanoseconds() const { return 1 + 0.03 * sizeof(T) * features(); }

 private:
  Array<T> origin_;
  mutable std::vector<Array<float>> scratch_;  // by worker
};

// The signed side of the products, padded to whole tiles.
struct CodedCentres {
  Matrix<Word> words;
  Array<Word> biases;    // cancels the 128 in the rows' codes
  Matrix<float> fields;  // by CodeField and centre, padded for simd::gather_padded

  template <class T>
  void assign(const Coder<T>& coder, MatrixView<const T> centres, Team& team);
};

// Writes the products of the codes of `count` panels with those of each padded centre: one vector a
// centre, panel after panel. It is apart from what follows, so that its sums get the registers.
void multiply_codes(const CodedCentres& centres, CodePanels panels, Index count, Word* products);

// A rough time for one pair of codes.
inline double coded_pair_nanoseconds(Index features) {
  const double word = simd::with_byte_products([](auto step) { return step.kCost; });
  return pair_nanoseconds<float>(0) + 0.17 * (word * code_words(features) + 2) / kCodeLanes;
}

}  // namespace covey
