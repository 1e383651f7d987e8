#include "simplex/least_squares.hpp"

#include <limits>
#include <memory>
#include <stdexcept>

#include "simplex/active_set.hpp"

namespace covey {
namespace {

// Relative to the mean diagonal: the least ridge, which outweighs the rounding in the Gram matrix,
// and how far below the level a gradient must be to count.
template <class T>
constexpr double kResolution = std::is_same_v<T, float> ? 2e-6 : 1e-11;
// More candidates a pass mean fewer passes, but more atoms that join only to leave again.
constexpr Index kLeastCandidates = 16;
// Only rounding could make a row cycle, and this many passes end that.
constexpr int kMostPasses = 1000;

// out = base_weight * base + Σ_t weight(t) row(t), with the sums in registers.
template <class T, class Weight, class Row>
void combine(const T* base, T base_weight, Index terms, Weight weight, Row row, Index width,
             T* out) {
  constexpr int kLanes = simd::kLanes<T>, kVectors = 8;
  Index j = 0;
  for (; j + kVectors * kLanes <= width; j += kVectors * kLanes) {
    simd::Vec<T> sums[kVectors];
    COVEY_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = base_weight * simd::load(base + j + v * kLanes);
    for (Index t = 0; t < terms; ++t) {
      const T factor = weight(t);
      const T* source = row(t) + j;
      COVEY_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] += factor * simd::load(source + v * kLanes);
    }
    COVEY_UNROLL
    for (int v = 0; v < kVectors; ++v) simd::store(out + j + v * kLanes, sums[v]);
  }
  for (; j < width; j += kLanes) {
    auto sum = base_weight * simd::load_first(base + j, width - j);
    for (Index t = 0; t < terms; ++t) sum += weight(t) * simd::load_first(row(t) + j, width - j);
    simd::store_first(out + j, width - j, sum);
  }
}

template <class T>
class RowSolver {
 public:
  RowSolver(const SimplexProblem<T>& problem, double scale)
      : problem_(problem),
        atoms_(problem.gram.rows),
        tolerance_(kResolution<T> * scale),
        set_(problem.gram, std::max(problem.ridge, tolerance_), scale),
        linear_(atoms_),
        gradient_(round_up(atoms_, kLanes), kInfinity) {}

  void solve(Index i, CsrView<T> start, Team& team) {
    combine(
        problem_.products.row(i), T(problem_.product_weight), problem_.row_factors.cols,
        [&](Index t) { return problem_.row_factors(i, t); },
        [&](Index t) { return problem_.atom_factors.row(t); }, atoms_, linear_.data());
    if (problem_.skip_own) linear_[i] = -kInfinity;
    set_.reset(linear_.data());
    if (start.rows > 0) {
      for (Index e = start.starts[i]; e < start.starts[i + 1]; ++e) {
        if (e % kLongRow == kLongRow - 1) team.checkpoint();
        set_.place(start.columns[e], start.values[e]);
      }
    }
    if (set_.size() == 0) set_.place(best_single_atom(i), 1);
    set_.settle();
    for (int pass = 0; pass < kMostPasses; ++pass) {
      if (!improve(team)) break;
    }
  }

  void append_to(Csr<T>& rows) {
    entries_.clear();
    for (Index p = 0; p < set_.size(); ++p) entries_.emplace_back(set_.atom(p), T(set_.weight(p)));
    std::ranges::sort(entries_, {}, &Entry::first);
    for (const Entry& entry : entries_) {
      if (!std::isfinite(entry.second)) {
        throw std::invalid_argument("the kernel matrix is not positive semidefinite, or overflows");
      }
      rows.columns.push_back(entry.first);
      rows.values.push_back(entry.second);
    }
    rows.starts.push_back(std::ssize(rows.values));
  }

 private:
  using Entry = std::pair<std::int32_t, T>;
  static constexpr int kLanes = simd::kLanes<T>;
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  // From this many nonzeros on, a row is slow enough to check for Ctrl-C within it.
  static constexpr Index kLongRow = 256;

  std::int32_t best_single_atom(Index i) {
    for (Index j = 0; j < atoms_; ++j) gradient_[j] = half_diagonal_[j] - linear_[j];
    find_candidates(kLanes, kInfinity);
    return entries_.empty() ? problem_.skip_own && i == 0 : entries_[0].first;
  }

  // One pass over all atoms. False once the row is optimal.
  bool improve(Team& team) {
    combine(
        linear_.data(), T(-1), set_.size(), [&](Index p) { return T(set_.weight(p)); },
        [&](Index p) { return problem_.gram.row(set_.atom(p)); }, atoms_, gradient_.data());
    // A float32 gradient is coarser than the updates that it would correct.
    if constexpr (std::is_same_v<T, double>) {
      if (problem_.ridge < kIllConditioned * tolerance_) set_.refine(gradient_.data());
    }
    for (Index p = 0; p < set_.size(); ++p) gradient_[set_.atom(p)] = kInfinity;
    find_candidates(round_up(std::max(kLeastCandidates, 2 * set_.size()), kLanes),
                    T(set_.level() - tolerance_));
    bool improved = false;
    for (const Entry& candidate : entries_) {
      if (set_.size() >= kLongRow) team.checkpoint();
      improved |= set_.offer(candidate.first, tolerance_);
    }
    return improved;
  }

  // The lowest gradient in each class of atoms modulo `classes`, if below `bound`, lowest first.
  // That needs no selection among all atoms, and always holds the lowest of all.
  void find_candidates(Index classes, T bound) {
    using Lanes = simd::Vec<simd::Int<T>>;
    entries_.clear();
    for (Index first = 0; first < std::min(classes, atoms_); first += kLanes) {
      auto lowest = simd::broadcast(bound);
      Lanes where{};
      for (Index j = first; j < atoms_; j += classes) {
        const auto values = simd::load(&gradient_[j]);
        where = values < lowest ? simd::broadcast(simd::Int<T>(j)) : where;
        lowest = simd::min(values, lowest);
      }
      simd::for_each_bit(simd::less_bits(lowest, simd::broadcast(bound)), [&](int lane) {
        entries_.emplace_back(std::int32_t(where[lane] + lane), T(lowest[lane]));
      });
    }
    std::ranges::sort(entries_, {}, &Entry::second);
  }

  Array<T> half_diagonal() const {
    Array<T> halves(atoms_);
    for (Index j = 0; j < atoms_; ++j) halves[j] = problem_.gram(j, j) / 2;
    return halves;
  }

  // Below this many tolerances, a ridge lets rounding gather in the active set.
  static constexpr double kIllConditioned = 1e7;

  const SimplexProblem<T>& problem_;
  const Index atoms_;
  const double tolerance_;
  const Array<T> half_diagonal_ = half_diagonal();
  ActiveSet<T> set_;
  Array<T> linear_, gradient_;
  std::vector<Entry> entries_;
};

template <class T>
Csr<T> stack(const std::vector<Csr<T>>& parts, Index cols) {
  Csr<T> whole;
  whole.cols = cols;
  for (const Csr<T>& part : parts) {
    const Index before = whole.starts.back();
    for (Index i = 1; i < std::ssize(part.starts); ++i) {
      whole.starts.push_back(before + part.starts[i]);
    }
  }
  whole.columns.resize(whole.starts.back());
  whole.values.resize(whole.starts.back());
  Index next = 0;
  for (const Csr<T>& part : parts) {
    std::ranges::copy(part.columns, whole.columns.begin() + next);
    std::ranges::copy(part.values, whole.values.begin() + next);
    next += std::ssize(part.values);
  }
  return whole;
}

}  // namespace

template <class T>
Csr<T> simplex_least_squares(const SimplexProblem<T>& problem, CsrView<T> start, Team& team) {
  constexpr Index kRowsPerTask = 32;
  const Index rows = problem.products.rows, atoms = problem.gram.rows;
  double scale = 0;
  for (Index j = 0; j < atoms; ++j) scale += problem.gram(j, j) / static_cast<double>(atoms);
  if (!(scale > 0)) scale = 1;

  std::vector<std::unique_ptr<RowSolver<T>>> solvers(team.size());
  std::vector<Csr<T>> parts(ceil_div(rows, kRowsPerTask));
  team.begin_stage("convex combinations", rows);
  const double row_time = 2000 + 20 * static_cast<double>(atoms);
  team.for_blocks(rows, kRowsPerTask, row_time, [&](Index begin, Index end, int worker) {
    auto& solver = solvers[worker];
    if (!solver) solver = std::make_unique<RowSolver<T>>(problem, scale);
    for (Index i = begin; i < end; ++i) {
      team.checkpoint();
      solver->solve(i, start, team);
      solver->append_to(parts[begin / kRowsPerTask]);
    }
    team.advance(end - begin);
  });
  return stack(parts, atoms);
}

template Csr<float> simplex_least_squares(const SimplexProblem<float>&, CsrView<float>, Team&);
template Csr<double> simplex_least_squares(const SimplexProblem<double>&, CsrView<double>, Team&);

}  // namespace covey
