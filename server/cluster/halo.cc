#include "server/cluster/halo.h"

#include <algorithm>
#include <bit>

namespace markval::cluster {
namespace {

// A set of the states in a range, as bits.
class StateSet {
 public:
  explicit StateSet(StateRange range) : first_(range.first), words_(range.count / kBits + 1, 0) {}

  void Add(int32_t state) { words_[(state - first_) / kBits] |= Bit(state); }

  // The members in order. No more may be added.
  Array<PetscInt> Close() {
    Array<PetscInt> members;
    for (size_t word = 0; word < words_.size(); ++word) {
      before_.push_back(static_cast<int32_t>(members.size()));
      for (uint64_t bits = words_[word]; bits != 0; bits &= bits - 1)
        members.push_back(first_ + static_cast<int32_t>(word * kBits) + std::countr_zero(bits));
    }
    return members;
  }
  // How many members are less. REQUIRES: Close.
  int32_t Below(int32_t state) const {
    const size_t word = (state - first_) / kBits;
    return before_[word] + std::popcount(words_[word] & (Bit(state) - 1));
  }

 private:
  static constexpr int32_t kBits = 64;

  uint64_t Bit(int32_t state) const { return uint64_t{1} << (state - first_) % kBits; }

  const int32_t first_;
  Array<uint64_t> words_;
  Array<int32_t> before_;  // The members in earlier words.
};

// Calls `visit(columns, shift)` for each row, or each pair's if they are shifted.
template <typename Visit>
void ForEachRow(const Dynamics& dynamics, const Visit& visit) {
  const size_t count = dynamics.shifted() ? dynamics.pair_count() : dynamics.rows.size();
  for (size_t i = 0; i < count; ++i) {
    const View<int32_t> columns = dynamics.rows.columns(dynamics.shifted() ? dynamics.row(i) : i);
    if (!columns.empty()) visit(columns, dynamics.shift(i));
  }
}

}  // namespace

StateRange Reach(StateRange own, const Dynamics& dynamics) {
  int32_t first = own.first;
  int32_t end = own.end();
  ForEachRow(dynamics, [&](View<int32_t> columns, int32_t shift) {
    first = std::min(first, columns.front() + shift);
    end = std::max(end, columns.back() + shift + 1);
  });
  return {first, end - first};
}

Halo::Halo(MPI_Comm ranks, StateRange own, int32_t states, Dynamics& dynamics)
    : own_(own), window_(dynamics.shifted()) {
  const StateRange reach = Reach(own, dynamics);
  StateSet others(reach);
  ForEachRow(dynamics, [&](View<int32_t> columns, int32_t shift) {
    if (own.contains(columns.front() + shift) && own.contains(columns.back() + shift)) return;
    for (const int32_t column : columns) {
      if (!own.contains(column + shift)) others.Add(column + shift);
    }
  });
  ghost_states_ = others.Close();
  const int32_t before = others.Below(own.first);
  ghosts_ = dynamics.ghosts = window_ ? Ghosts{own.first - reach.first, reach.end() - own.end()}
                                      : Ghosts{before, static_cast<int32_t>(size()) - before};
  const auto column_of = [&](int32_t state) {
    if (window_) return state - reach.first;
    return others.Below(state) + std::clamp(state - own.first, 0, own.count);
  };
  for (int32_t& shift : dynamics.shifts) shift -= reach.first;
  if (!window_)
    std::ranges::transform(dynamics.rows.column, dynamics.rows.column.begin(), column_of);
  extended_.assign(dynamics.columns(), 0);

  Array<PetscInt> columns(size());
  std::ranges::transform(ghost_states_, columns.begin(), column_of);
  Owned<PetscLayout, PetscLayoutDestroy> layout;
  Check(PetscLayoutCreateFromSizes(ranks, own.count, states, 1, layout.get()));
  Check(PetscSFCreate(ranks, exchange_.get()));
  Check(PetscSFSetGraphLayout(*exchange_, *layout, static_cast<PetscInt>(size()), columns.data(),
                              PETSC_COPY_VALUES, ghost_states_.data()));
  Check(PetscSFSetUp(*exchange_));
}

int32_t Halo::StateOf(int32_t column) const {
  const int32_t state = column - ghosts_.before + own_.first;
  if (window_ || own_.contains(state)) return state;
  return ghost_states_[column < ghosts_.before ? column : column - own_.count];
}

View<double> Halo::Extend(const double* own) {
  Check(PetscSFBcastBegin(*exchange_, MPI_DOUBLE, own, extended_.data(), MPI_REPLACE));
  std::copy_n(own, own_.count, &extended_[ghosts_.before]);
  Check(PetscSFBcastEnd(*exchange_, MPI_DOUBLE, own, extended_.data(), MPI_REPLACE));
  return extended_;
}

}  // namespace markval::cluster
