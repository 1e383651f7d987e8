#include "symnmf/representation_step.hpp"

#include "symnmf/weighted_sums.hpp"

namespace covey {
namespace {

// Entries below this become zero, so that they never turn denormal and S grows sparse.
template <class T>
constexpr T kNegligible = std::is_same_v<T, float> ? 1e-10 : 1e-14;
// Columns between two checks for Ctrl-C: a multiple of every tile height.
constexpr Index kBatch = 384;

constexpr auto kWhole = [](auto entry) { return entry; };
constexpr auto kPositivePart = [](auto entry) { return std::max(entry, decltype(entry){}); };

}  // namespace

template <class T>
void RepresentationStep<T>::bind(const RepresentationProblem<T>& problem, RowGroup<T>& group,
                                 Team& team) {
  problem_ = problem;
  group_ = &group;
  team_ = &team;
  own_factor_.assign(problem.clusters * kGroupRows, T(0));
  for (Index i = 0; i < group.rows; ++i) {
    for (Index c = 0; c < problem.clusters; ++c) {
      own_factor_[c * kGroupRows + i] =
          problem.beta / 2 * problem.scaled_factor(group.first + i, c);
    }
  }
}

template <class T>
void RepresentationStep<T>::list_members() {
  columns_.resize(group_->size());
  for (std::int32_t s = 0; s < group_->size(); ++s) columns_[s] = {group_->columns[s], s};
}

// These columns of S part(K).
template <class T>
template <class Part>
void RepresentationStep<T>::kernel_products(std::span<const Column> columns, Part part, T* out) {
  const auto kernel = problem_.kernel;
  const std::int32_t* members = group_->columns.data();
  const T* values = group_->values.data();
  weighted_sums<T>(
      std::ssize(columns), group_->size(), kGroupRows,
      [=](Index c, Index s) { return part(kernel.row(columns[c].index)[members[s]]); },
      [=](Index s) { return values + s * kGroupRows; },
      [=](Index c, Index lane, simd::Vec<T> sums) {
        simd::store(out + c * kGroupRows + lane, sums);
      });
}

// These columns of (β/2) GGᵀ.
template <class T>
void RepresentationStep<T>::pulls(std::span<const Column> columns, T* out) const {
  const auto factor = problem_.scaled_factor;
  const T* own = own_factor_.data();
  weighted_sums<T>(
      std::ssize(columns), problem_.clusters, kGroupRows,
      [=](Index c, Index t) { return factor.row(columns[c].index)[t]; },
      [=](Index t) { return own + t * kGroupRows; },
      [=](Index c, Index lane, simd::Vec<T> sums) {
        simd::store(out + c * kGroupRows + lane, sums);
      });
}

// Half the gradient is rising - falling, and both are nonnegative if the kernel is split.
template <class T>
double RepresentationStep<T>::evaluate() {
  using V = simd::Vec<T>;
  list_members();
  rising_.resize(group_->values.size());
  falling_.resize(group_->values.size());
  alignas(kCacheLine) T pull[kTileRows * kGroupRows];
  double objective = 0;
  for (Index begin = 0; begin < group_->size(); begin += kTileRows) {
    if (begin % kBatch == 0) team_->checkpoint();
    const auto tile =
        std::span(columns_).subspan(begin, std::min<Index>(kTileRows, group_->size() - begin));
    T *rising = &rising_[begin * kGroupRows], *falling = &falling_[begin * kGroupRows];
    kernel_products(tile, kWhole, falling);
    if (problem_.has_negatives) kernel_products(tile, kPositivePart, rising);
    pulls(tile, pull);
    V sum{};
    for (Index c = 0; c < std::ssize(tile); ++c) {
      const T* targets = &problem_.kernel(tile[c].index, group_->first);
      for (Index lane = 0; lane < kGroupRows; lane += simd::kLanes<T>) {
        const Index e = c * kGroupRows + lane;
        const V target =
            lane < group_->rows ? simd::load_first(targets + lane, group_->rows - lane) : V{};
        const V entries = simd::load(group_->slot(begin) + e), whole = simd::load(falling + e);
        const V positive = problem_.has_negatives ? simd::load(rising + e) : whole;
        const V ridge = problem_.alpha * entries, drawn = simd::load(pull + e);
        sum += entries * (whole + ridge - 2 * (target + drawn));
        simd::store(rising + e, positive + ridge + simd::max(-target, V{}));
        simd::store(falling + e, simd::max(positive - whole, V{}) + drawn + simd::max(target, V{}));
      }
    }
    objective += simd::reduce_sum(sum);
  }
  return objective;
}

template <class T>
double RepresentationStep<T>::multiply() {
  using V = simd::Vec<T>;
  V change{};
  T* values = group_->values.data();
  for (Index e = 0; e < std::ssize(group_->values); e += simd::kLanes<T>) {
    const V before = simd::load(values + e);
    const V moved = before * simd::sqrt(simd::load(&falling_[e]) / simd::load(&rising_[e]));
    const V after = moved > kNegligible<T> ? moved : V{};  // 0 / 0 becomes 0 too
    change += (after - before) * (after - before);
    simd::store(values + e, after);
  }
  return simd::reduce_sum(change);
}

template <class T>
double RepresentationStep<T>::sweep(Random& random) {
  // A group's own rows are near each other, which makes them a good first guess.
  if (group_->size() == 0) {
    for (Index i = 0; i < group_->rows; ++i) group_->open(group_->first + i);
  }
  list_members();
  return descend(random);
}

template <class T>
double RepresentationStep<T>::expand(Random& random) {
  is_member_.assign(problem_.kernel.rows, false);
  for (const auto j : group_->columns) is_member_[j] = true;
  columns_.clear();
  for (std::int32_t j = 0; j < problem_.kernel.rows; ++j) {
    if (!is_member_[j]) columns_.push_back({j, -1});
  }
  return descend(random);
}

// The gradients of a tile of columns come from one product, and each column's move corrects those
// after it.
template <class T>
double RepresentationStep<T>::descend(Random& random) {
  using V = simd::Vec<T>;
  using Lane = simd::Int<T>;
  constexpr int kLanes = simd::kLanes<T>;
  const Index count = std::ssize(columns_), first = group_->first, rows = group_->rows;
  for (Index c = count; c > 1; --c) std::swap(columns_[c - 1], columns_[random.below(c)]);

  alignas(kCacheLine) T product[kTileRows * kGroupRows], pull[kTileRows * kGroupRows];
  V change{};
  for (Index begin = 0; begin < count; begin += kTileRows) {
    if (begin % kBatch == 0) team_->checkpoint();
    const auto tile = std::span(columns_).subspan(begin, std::min<Index>(kTileRows, count - begin));
    kernel_products(tile, kWhole, product);
    pulls(tile, pull);
    for (Index c = 0; c < std::ssize(tile); ++c) {
      const Index j = tile[c].index;
      const T* kernel = problem_.kernel.row(j);
      const T step = 1 / (kernel[j] + problem_.alpha);
      Index slot = tile[c].slot;
      for (Index lane = 0; lane < rows; lane += kLanes) {
        const Index e = c * kGroupRows + lane;
        const V before = slot < 0 ? V{} : simd::load(group_->slot(slot) + lane);
        const V gradient = simd::load(product + e) + problem_.alpha * before -
                           simd::load(pull + e) -
                           simd::load_first(kernel + first + lane, rows - lane);
        const V moved = before - step * gradient;
        const auto is_own = simd::iota<Lane>() == Lane(j - first - lane);
        const V after = (moved < kNegligible<T>) | is_own ? V{} : moved;
        const V difference = after - before;
        if (simd::bits(difference != 0) == 0) continue;
        if (slot < 0) slot = group_->open(j);
        simd::store(group_->slot(slot) + lane, after);
        change += difference * difference;
        for (Index later = c + 1; later < std::ssize(tile); ++later) {
          add_to(product + later * kGroupRows + lane, kernel[tile[later].index] * difference);
        }
      }
    }
  }
  return simd::reduce_sum(change);
}

template class RepresentationStep<float>;
template class RepresentationStep<double>;

}  // namespace covey
