// States are taken in rounds, each of which has three steps. The workers expand runs of states, and
// hash what they find. One thread then numbers the new states and stores the new rows, in order.
// The workers last copy the pairs into place. Runs are cut by counts alone, so the result is always
// the same.

#include "server/core/rules/explorer.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "server/core/base/memory.h"
#include "server/core/model/shifts.h"
#include "server/core/rules/expansion.h"
#include "server/core/rules/state_set.h"
#include "server/core/rules/sure_rewards.h"

namespace markval::rules {
namespace {

constexpr size_t kPartsOfARound = 32;
constexpr size_t kSizeOfAPart = 1 << 13;  // In pairs and entries, so that it stays in cache.
// Where states are found by search, narrower rows seldom repeat enough to be worth looking up.
constexpr size_t kWideRow = 12;
constexpr double kLeastInterval = 0.1;  // Of reports, in seconds.
constexpr double kIntervalGrowth = 1.02;
constexpr uint32_t kUnknown = UINT32_MAX;

// Lends each worker an expander.
class Expanders {
 public:
  explicit Expanders(const Rules& rules) : rules_(rules) {}

  absl::Status Expand(View<double> keys, Expansion& out) {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      ASSIGN_OR_RETURN(auto made, MakeExpander(rules_));
      batch_ = idle_.emplace_back(std::move(made))->batch();
    }
    std::unique_ptr<Expander> own = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    out.Reset(rules_.states.words());
    RETURN_IF_ERROR(own->Expand(keys, out));
    lock.lock();
    idle_.push_back(std::move(own));
    return absl::OkStatus();
  }
  size_t batch() const { return batch_; }

 private:
  const Rules& rules_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Expander>> idle_;
  size_t batch_ = 1;
};

// Room that is not touched costs nothing, while each copy to a larger block costs much.
template <typename T>
void Grow(Array<T>& array, size_t size) {
  const size_t most = limits().memory / sizeof(T);
  if (size > array.capacity()) array.reserve(std::max(size, std::min(16 * size, most)));
  array.resize(size);
}

void CopyRewards(const Expansion& from, size_t first_pair, std::vector<Array<double>>& rewards) {
  for (size_t r = 0, count = rewards.size(); r < count; ++r) {
    double* const to = rewards[r].data() + first_pair;
    for (size_t i = 0; i < from.pairs.size(); ++i) to[i] = from.rewards[i * count + r];
  }
}

// A run of states, on its way into the model.
struct Part {
  size_t first_state = 0;
  size_t count = 0;
  size_t first_pair = 0;
  absl::Status status;
  Expansion found;
  Array<double> buffer;
  Array<int32_t> column;  // For each entry.
  Array<uint32_t> hash;   // For each entry's key.
  // For each row: what was taken off its columns, its hash, and its number in the model.
  Array<int32_t> shift;
  Array<uint64_t> row_hash;
  Array<uint32_t> stored;
};

class Explorer {
 public:
  Explorer(const Rules& rules, std::optional<StateRange> own, Job& job)
      : rules_(rules),
        own_(own),
        job_(job),
        words_(rules.states.words()),
        expanders_(rules),
        set_(words_) {
    made_.states.variables = rules.states;
    made_.rewards.resize(rules.rewards.size());
  }

  absl::StatusOr<Explored> Run(View<double> starts, const Watcher& watcher) && {
    if (rules_.reachable) {
      Number(starts);
    } else {
      RETURN_IF_ERROR(CheckAllStatesFit());
    }
    const Job::Clock::time_point began = Job::Clock::now();
    for (double due = kLeastInterval; done() < found();) {
      RETURN_IF_ERROR(Round());
      RETURN_IF_ERROR(CheckRoom());
      const double seconds =
          watcher ? std::chrono::duration<double>(Job::Clock::now() - began).count() : 0;
      if (seconds < due) continue;
      due = kIntervalGrowth * seconds + kLeastInterval;
      watcher({static_cast<int64_t>(done()), static_cast<int64_t>(found()),
               static_cast<int64_t>(to_.transitions)});
    }
    parts_.clear();
    row_by_hash_ = {};
    // A state that is entered only as an episode ends has no pairs.
    made_.endings.column = Number(ending_keys_);
    to_.first_pair.resize(found() + 1, to_.first_pair.back());
    if (std::ranges::count(to_.termination, 0) == std::ssize(to_.termination)) {
      to_.termination = Array<double>();
      made_.endings = {};
    }
    to_.leaks = !to_.termination.empty() ||
                std::ranges::adjacent_find(to_.first_pair) != to_.first_pair.end();
    if (rules_.reachable) SortStates();
    return std::move(made_);
  }

 private:
  size_t done() const { return to_.states(); }
  size_t found() const { return rules_.reachable ? set_.size() : made_.states.size(); }
  double BytesOfAPair() const { return 12 + 8.0 * static_cast<double>(rules_.rewards.size()); }

  Array<int32_t> Number(View<double> keys) {
    Array<int32_t> numbers(keys.size() / words_);
    if (!rules_.reachable) {
      std::ranges::copy(keys, numbers.begin());
      return numbers;
    }
    Array<uint32_t> hashes(numbers.size());
    for (size_t i = 0; i < hashes.size(); ++i)
      hashes[i] = StateSet::Hash(&keys[i * words_], words_);
    set_.Intern(keys, hashes, numbers.data());
    return numbers;
  }

  // A few states tell about how many pairs there will be.
  absl::Status CheckAllStatesFit() {
    const double states = own_ ? own_->count : rules_.states.combinations();
    if (states > static_cast<double>(limits().states)) {
      return Error(kOverLimit,
                   "the variables have {:.4g} combinations of values; the server's limit `states` "
                   "is {}. Keep only the states that are reachable, or give --no-build to simulate "
                   "and learn without them",
                   states, limits().states);
    }
    const double first = own_ ? own_->first : 0;
    if (own_) {
      RETURN_IF_ERROR(ReserveMemory("the states", 8 * states));
      made_.states.keys.resize(own_->count);
      std::iota(made_.states.keys.begin(), made_.states.keys.end(), first);
    }
    constexpr size_t kSampled = 32;
    if (states < kSampled * kSampled) return absl::OkStatus();
    Expansion sample;
    double pairs = 0;
    for (size_t i = 0; i < kSampled; ++i) {
      job_.Poll();
      const double key = first + (i == 0 ? 0 : std::floor(states * Fraction(Scramble(i))));
      RETURN_IF_ERROR(expanders_.Expand({&key, 1}, sample));
      pairs += states / kSampled * static_cast<double>(sample.pairs.size());
    }
    constexpr double kMargin = 0.8;  // For the error of the sample.
    return ReserveMemory(
        fmt::format("{:.0f} states with about {:.2g} state-action pairs", states, pairs),
        kMargin * pairs * BytesOfAPair());
  }

  absl::Status CheckRoom() {
    const auto pairs = static_cast<int64_t>(to_.pair_count());
    const auto entries = std::ssize(to_.rows.column);
    absl::Status status = CheckLimit("states", static_cast<int64_t>(found()), limits().states);
    status.Update(CheckLimit("transitions", entries, limits().transitions));
    if (pairs > kMaxEntries)
      status.Update(Error(kOverLimit, "there are more than {} state-action pairs", kMaxEntries));
    // Sorting the states, or moving to a larger block, copies the model.
    const double bytes = BytesOfAPair() * static_cast<double>(pairs) +
                         12.0 * static_cast<double>(entries) + static_cast<double>(set_.bytes());
    constexpr double kBetweenChecks = 1.1;
    if (status.ok() && bytes > kBetweenChecks * checked_bytes_)
      status = ReserveMemory("the rest", (rules_.reachable ? 1.2 : 0.2) * (checked_bytes_ = bytes));
    if (status.ok()) return status;
    return Prefixed(
        fmt::format("the model is too large to build, with {} states found and {} of them done",
                    found(), done()),
        status);
  }

  absl::Status Round() {
    const size_t left = found() - done();
    const size_t batch = expanders_.batch();
    const size_t fitting = done() == 0 ? 1 : kSizeOfAPart * done() / (work_ + 1);
    // A narrow frontier is still shared among some workers.
    constexpr size_t kLeastParts = 4;
    constexpr size_t kLeastToShare = 32;
    const size_t run = std::min(RoundUp(std::max<size_t>(fitting, 1), batch),
                                std::max(left / kLeastParts + 1, std::min(batch, kLeastToShare)));
    const size_t count = std::min(kPartsOfARound, (left + run - 1) / run);
    if (parts_.size() < count) parts_.resize(count);
    const std::span<Part> parts = std::span(parts_).first(count);
    for (size_t i = 0; i < count; ++i) {
      parts[i].first_state = done() + i * run;
      parts[i].count = std::min(run, left - i * run);
    }
    job_.For(count, 1, [&](size_t i, size_t /*end*/) { Expand(parts[i]); });
    size_t pairs = to_.pair_count();
    for (Part& part : parts) {
      RETURN_IF_ERROR(part.status);
      Store(part);
      part.first_pair = std::exchange(pairs, pairs + part.found.pairs.size());
    }
    Grow(to_.first_pair, parts.back().first_state + parts.back().count + 1);
    Grow(to_.row_of_pair, pairs);
    Grow(to_.shifts, rules_.reachable ? 0 : pairs);
    Grow(made_.action, pairs);
    for (Array<double>& rewards : made_.rewards) Grow(rewards, pairs);
    to_.transitions +=
        job_.Sum(count, 1, [&](size_t i, size_t /*end*/) { return CopyPairs(parts[i]); });
    return absl::OkStatus();
  }

  void Expand(Part& part) {
    const View<double> keys =
        rules_.reachable ? set_.keys().subspan(part.first_state * words_, part.count * words_)
                         : made_.states.Keys(part.first_state, part.count, part.buffer);
    part.status = expanders_.Expand(keys, part.found);
    if (!part.status.ok()) return;
    const KeyedRows& rows = part.found.rows;
    part.column.resize(rows.weight.size());
    part.stored.resize(rows.size());
    part.row_hash.resize(rows.size());
    if (rules_.reachable) {
      part.hash.resize(part.column.size());
      for (size_t i = 0; i < part.hash.size(); ++i)
        part.hash[i] = StateSet::Hash(&rows.key[i * words_], words_);
      return;
    }
    part.shift.resize(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) {
      const double shift = rows.begin[row] < rows.begin[row + 1] ? rows.key[rows.begin[row]] : 0;
      part.shift[row] = static_cast<int32_t>(shift);
      for (uint32_t e = rows.begin[row]; e < rows.begin[row + 1]; ++e)
        part.column[e] = static_cast<int32_t>(rows.key[e] - shift);
      part.row_hash[row] = Hash(part, row);
    }
    for (size_t row = 0; row < rows.size(); ++row) {
      constexpr size_t kAhead = 8;
      row_by_hash_.prefetch(part.row_hash[std::min(row + kAhead, rows.size() - 1)]);
      part.stored[row] = Find(part, row);
    }
  }

  static uint64_t Hash(const Part& part, size_t row) {
    const KeyedRows& rows = part.found.rows;
    auto hash = std::bit_cast<uint64_t>(part.found.termination[row]);
    for (uint32_t e = rows.begin[row]; e < rows.begin[row + 1]; ++e)
      hash =
          std::rotl(hash, 7) + Scramble(std::bit_cast<uint64_t>(rows.weight[e]) + part.column[e]);
    return hash;
  }

  // The stored row that equals one of a part.
  uint32_t Find(const Part& part, size_t row) const {
    const auto known = row_by_hash_.find(part.row_hash[row]);
    if (known == row_by_hash_.end()) return kUnknown;
    const KeyedRows& rows = part.found.rows;
    const size_t first = rows.begin[row];
    const size_t size = rows.begin[row + 1] - first;
    const bool same =
        std::ranges::equal(to_.rows.columns(known->second),
                           View<int32_t>(part.column).subspan(first, size)) &&
        std::ranges::equal(to_.rows.values(known->second),
                           View<double>(rows.weight).subspan(first, size)) &&
        (to_.termination.empty() || to_.termination[known->second] == part.found.termination[row]);
    return same ? known->second : kUnknown;
  }

  void Store(Part& part) {
    const Expansion& expansion = part.found;
    const KeyedRows& rows = expansion.rows;
    if (rules_.reachable) set_.Intern(rows.key, part.hash, part.column.data());
    if (rules_.reachable && rows.weight.size() < kWideRow * rows.size()) {
      AppendRows(part, 0, rows.size());
    } else {
      for (size_t row = 0; row < rows.size(); ++row) StoreIfNew(part, row);
    }
    work_ += expansion.pairs.size() + rows.weight.size();
    to_.terms = std::max(to_.terms, static_cast<int32_t>(expansion.terms));
    for (const uint32_t state : expansion.deadlocks)
      made_.deadlocks.push_back(static_cast<int32_t>(part.first_state + state));
    if (!ends_) return;
    made_.overruns |= expansion.overruns;
    const KeyedRows& endings = expansion.endings;
    for (const Expansion::Pair& pair : expansion.pairs) {
      const size_t first = endings.begin[pair.row];
      const size_t size = endings.begin[pair.row + 1] - first;
      Append(ending_keys_, View<double>(endings.key).subspan(first * words_, size * words_));
      Append(made_.endings.value, View<double>(endings.weight).subspan(first, size));
      made_.endings.begin.push_back(made_.endings.value.size());
    }
  }

  void StoreIfNew(Part& part, size_t row) {
    if (rules_.reachable) part.row_hash[row] = Hash(part, row);
    if (rules_.reachable || part.stored[row] == kUnknown) part.stored[row] = Find(part, row);
    if (part.stored[row] != kUnknown) return;
    // Where even more rows differ than there are states, few will be seen again.
    constexpr size_t kAlwaysKept = 1 << 16;
    if (row_by_hash_.size() < found() + kAlwaysKept)
      row_by_hash_.try_emplace(part.row_hash[row], to_.rows.size());
    AppendRows(part, row, row + 1);
  }

  void AppendRows(Part& part, size_t first, size_t end) {
    const KeyedRows& from = part.found.rows;
    SparseRows& rows = to_.rows;
    const size_t known = rows.size();
    const uint32_t used = rows.begin.back();
    const size_t size = from.begin[end] - from.begin[first];
    Grow(rows.begin, known + 1 + end - first);
    Grow(rows.column, used + size);
    Grow(rows.value, used + size);
    std::copy_n(part.column.begin() + from.begin[first], size, rows.column.begin() + used);
    std::copy_n(from.weight.begin() + from.begin[first], size, rows.value.begin() + used);
    for (size_t row = first; row < end; ++row) {
      part.stored[row] = known + row - first;
      rows.begin[part.stored[row] + 1] = used + from.begin[row + 1] - from.begin[first];
      if (ends_) to_.termination.push_back(part.found.termination[row]);
    }
  }

  // Returns their transitions.
  size_t CopyPairs(const Part& part) {
    const Expansion& from = part.found;
    for (size_t i = 1; i <= part.count; ++i)
      to_.first_pair[part.first_state + i] = part.first_pair + from.first_pair[i];
    size_t transitions = 0;
    for (size_t i = 0; i < from.pairs.size(); ++i) {
      const auto [action, row, shift] = from.pairs[i];
      made_.action[part.first_pair + i] = action;
      to_.row_of_pair[part.first_pair + i] = part.stored[row];
      if (!rules_.reachable)
        to_.shifts[part.first_pair + i] = part.shift[row] + static_cast<int32_t>(shift);
      transitions += from.rows.begin[row + 1] - from.rows.begin[row];
    }
    CopyRewards(from, part.first_pair, made_.rewards);
    return transitions;
  }

  // Numbers the states in the order of their keys, in which the columns of each row already are.
  void SortStates() {
    Array<uint32_t> order;
    made_.states.keys = std::move(set_).Sorted(order);
    Array<int32_t> rank(order.size());
    Array<uint32_t> first_pair(order.size() + 1);
    first_pair[0] = 0;
    numeric::ForEach(order.size(), job_, [&](size_t i) {
      rank[order[i]] = static_cast<int32_t>(i);
      first_pair[i + 1] = to_.pairs(order[i]).size();
    });
    std::partial_sum(first_pair.begin(), first_pair.end(), first_pair.begin());
    Array<uint32_t> source(first_pair.back());
    numeric::ForEach(order.size(), job_, [&](size_t i) {
      std::ranges::copy(to_.pairs(order[i]), source.begin() + first_pair[i]);
    });
    to_.first_pair = std::move(first_pair);
    const auto renumber = [&](int32_t state, size_t /*row*/) { return rank[state]; };
    made_.action = Gather(made_.action, source, job_);
    for (Array<double>& rewards : made_.rewards) rewards = Gather(rewards, source, job_);
    if (made_.endings.size() > 0) made_.endings = GatherRows(made_.endings, source, job_, renumber);
    for (int32_t& state : made_.deadlocks) state = rank[state];
    std::ranges::sort(made_.deadlocks);

    source = Gather(std::exchange(to_.row_of_pair, {}), source, job_);
    if (2 * to_.rows.column.size() < to_.transitions) {
      to_.row_of_pair = std::exchange(source, Array<uint32_t>(to_.rows.size()));
      std::iota(source.begin(), source.end(), 0);
    }
    to_.rows = GatherRows(to_.rows, source, job_, renumber);
    to_.termination = Gather(to_.termination, source, job_);
  }

  const Rules& rules_;
  const std::optional<StateRange> own_;
  Job& job_;
  const size_t words_;
  const bool ends_ =
      std::holds_alternative<Step>(rules_.moves) && std::get<Step>(rules_.moves).ends != kNone;
  Expanders expanders_;
  StateSet set_;
  Explored made_;
  Dynamics& to_ = made_.dynamics;
  Array<double> ending_keys_;
  absl::flat_hash_map<uint64_t, uint32_t> row_by_hash_;
  std::vector<Part> parts_;
  size_t work_ = 0;  // The pairs and entries so far.
  double checked_bytes_ = 1e6;
};

}  // namespace

absl::StatusOr<Explored> Explore(const Rules& rules, View<double> starts,
                                 std::optional<StateRange> own, const Watcher& watcher, Job& job) {
  return Explorer(rules, own, job).Run(starts, watcher);
}

absl::StatusOr<std::vector<Array<double>>> ExploreRewards(const Rules& rules, const Model& model,
                                                          Job& job) {
  const Dynamics& dynamics = model.dynamics;
  const size_t pairs = dynamics.pair_count();
  RETURN_IF_ERROR(
      ReserveMemory("the rewards", 8.0 * static_cast<double>(pairs * rules.rewards.size())));
  std::vector<Array<double>> rewards(rules.rewards.size());
  for (Array<double>& column : rewards) column.resize(pairs);
  if (FindSureRewards(rules, model, rewards, job)) return rewards;
  const auto states = model.spaces->states.valuations();
  const size_t grain = 1 + 4 * kSizeOfAPart * states->size() / (pairs + 1);
  std::vector<absl::Status> statuses(states->size() / grain + 1);
  Expanders expanders(rules);
  job.For(states->size(), grain, [&](size_t begin, size_t end) {
    Array<double> keys;
    Array<double> buffer;
    for (size_t state = begin; state < end; ++state) {
      if (!dynamics.terminal(state)) Append(keys, states->Keys(state, 1, buffer));
    }
    Expansion found;
    found.wants_rows = false;
    absl::Status& status = statuses[begin / grain] = expanders.Expand(keys, found);
    if (status.ok() && found.pairs.size() != dynamics.first_pair[end] - dynamics.first_pair[begin])
      status = Error(kDamaged, "the model's rules do not give its pairs");
    if (status.ok()) CopyRewards(found, dynamics.first_pair[begin], rewards);
  });
  for (const absl::Status& status : statuses) RETURN_IF_ERROR(status);
  return rewards;
}

}  // namespace markval::rules
