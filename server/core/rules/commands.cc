// All guards, weights and new values are computed for a batch of states at once. Each state then
// goes through only the commands that are enabled in it.

#include "server/core/rules/commands.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

#include "server/core/rules/evaluator.h"

namespace markval::rules {
namespace {

constexpr size_t kMostLanes = 256;
// The most transitions of one state. Synchronisation multiplies them.
constexpr size_t kMostTransitions = 1 << 24;

// A flag for each lane.
using Lanes = std::array<uint64_t, kMostLanes / 64>;

class CommandExpander final : public Expander {
 public:
  explicit CommandExpander(const Rules& rules)
      : rules_(rules),
        commands_(std::get<Commands>(rules.moves)),
        words_(rules.states.words()),
        graph_(rules.graph),
        evaluator_(Compile()),
        masks_(list_.size()),
        enabled_(lanes_ * list_.size()) {
    for (Command& command : list_) command.guard.Bind(evaluator_);
    for (Branch& branch : branches_) branch.weight.Bind(evaluator_);
    for (Change& change : changes_) {
      change.from.Bind(evaluator_);
      change.to.Bind(evaluator_);
    }
  }

  size_t batch() const override { return lanes_; }

  absl::Status Expand(View<double> keys, Expansion& out) override {
    for (size_t at = 0; at < keys.size(); at += lanes_ * words_) {
      const View<double> part = keys.subspan(at, std::min(lanes_ * words_, keys.size() - at));
      const size_t count = part.size() / words_;
      evaluator_.SetKeys(Op::kState, part, words_);
      evaluator_.Run(count);
      ListEnabled(count);
      for (lane_ = 0; lane_ < count; ++lane_) {
        key_ = &part[lane_ * words_];
        if (!AddState(out))
          return Error(reason_, "in the state {}: {}", rules_.states.Label(key_), fault_);
      }
    }
    return absl::OkStatus();
  }

 private:
  struct Root : Column {
    explicit Root(NodeId id) : node(id) {}
    void Bind(const Evaluator& evaluator) { Column::operator=(evaluator[node]); }

    NodeId node;
  };
  // An update, from one index of its variable to another.
  struct Change {
    Root from;
    Root to;
    Variables::Place place;
    Update update;
  };
  struct Branch {
    Root weight;
    size_t first_change;
    size_t end_change;
  };
  struct Command {
    Root guard;
    int32_t action;
    int32_t module;
    size_t first_branch;
    size_t end_branch;
  };

  Evaluator Compile() {
    std::vector<NodeId> roots = {commands_.stop};
    const auto root = [&](NodeId node) { return Root(roots.emplace_back(node)); };
    for (const Commands::Command& command : commands_.list) {
      list_.push_back({root(command.guard), command.action, command.module, branches_.size(),
                       branches_.size() + command.branches.size()});
      for (const Commands::Branch& branch : command.branches) {
        branches_.push_back(
            {root(branch.weight), changes_.size(), changes_.size() + branch.updates.size()});
        for (const Update& update : branch.updates) {
          const Variable& variable = rules_.states[update.variable];
          const NodeId from = graph_.Apply(Op::kSubtract, graph_.Input(Op::kState, update.variable),
                                           graph_.Number(static_cast<double>(variable.low)));
          changes_.push_back({root(from), root(graph_.IndexIn(variable, update.value)),
                              rules_.states.place(update.variable), update});
        }
      }
    }
    for (const Reward& reward : rules_.rewards) {
      roots.push_back(reward.flow);
      roots.insert(roots.end(), reward.earned.begin(), reward.earned.end());
    }
    // The guards' columns should fit in the second cache.
    constexpr size_t kNumbersInCache = 1 << 16;
    lanes_ =
        std::clamp<size_t>(std::bit_floor(kNumbersInCache / (list_.size() + 1)), 64, kMostLanes);
    return {graph_, rules_.parameters, {.states = &rules_.states}, roots, lanes_};
  }

  // Lists, for each lane, the commands whose guards hold and whose actions are enabled.
  void ListEnabled(size_t count) {
    const size_t used = (count + 63) / 64;
    counts_.fill(0);
    for (size_t first = 0, end = 0; first < list_.size(); first = end) {
      Lanes all;
      all.fill(~uint64_t{0});
      for (Lanes any{}; end < list_.size() && list_[end].action == list_[first].action; ++end) {
        NonzeroLanes(list_[end].guard, count, masks_[end].data());
        for (size_t i = 0; i < used; ++i) any[i] |= masks_[end][i];
        if (end + 1 < list_.size() && Together(end, end + 1)) continue;
        for (size_t i = 0; i < used; ++i) all[i] &= std::exchange(any[i], 0);
      }
      for (size_t command = first; command < end; ++command) {
        for (size_t i = 0; i < used; ++i) {
          for (uint64_t bits = masks_[command][i] & all[i]; bits != 0; bits &= bits - 1) {
            const size_t lane = 64 * i + std::countr_zero(bits);
            enabled_[lane * list_.size() + counts_[lane]++] = command;
          }
        }
      }
    }
  }

  // Whether two commands are alternatives.
  bool Together(size_t a, size_t b) const {
    return list_[a].action == list_[b].action && list_[a].module == list_[b].module;
  }

  // These return false if the state has a fault.
  bool AddState(Expansion& out) {
    const bool stops = std::abs(evaluator_[commands_.stop][lane_]) > 0;
    const View<uint32_t> enabled(enabled_.data() + lane_ * list_.size(),
                                 stops ? 0 : counts_[lane_]);
    first_entry_ = out.rows.weight.size();
    earned_.assign(rules_.rewards.size(), 0);
    choices_ = 0;
    for (size_t first = 0, end = 0; first < enabled.size(); first = end) {
      chosen_.clear();
      const int32_t action = list_[enabled[first]].action;
      for (; end < enabled.size() && list_[enabled[end]].action == action; ++end) {
        if (end == first || !Together(enabled[end - 1], enabled[end]))
          chosen_.push_back(&enabled[end]);
      }
      do {
        if (!AddChoice(action, out) || (commands_.chooses && !EndPair(action, out))) return false;
      } while (NextChoice(enabled.data() + first, enabled.data() + end));
    }
    const bool stuck = out.rows.weight.size() == first_entry_ && (choices_ == 0 || rules_.rates);
    if (stuck) {
      if (!stops) out.deadlocks.push_back(out.first_pair.size() - 1);
      Append(out.rows.key, {key_, words_});
      out.rows.weight.push_back(1);
    }
    if ((stuck || !commands_.chooses) &&
        !EndPair(commands_.chooses ? static_cast<int32_t>(commands_.actions.size()) : 0, out))
      return false;
    out.first_pair.push_back(out.pairs.size());
    return true;
  }

  // Moves to the next combination of the commands from `first` to `end`, one for each module.
  bool NextChoice(const uint32_t* first, const uint32_t* end) {
    for (const uint32_t*& command : chosen_ | std::views::reverse) {
      if (command + 1 < end && Together(*command, command[1])) {
        ++command;
        return true;
      }
      while (command > first && Together(command[-1], *command)) --command;
    }
    return false;
  }

  bool AddChoice(int32_t action, Expansion& out) {
    KeyedRows& rows = out.rows;
    const size_t first = rows.weight.size();
    for (size_t word = 0; word < words_; ++word) rows.key.push_back(key_[word]);
    rows.weight.push_back(1);
    // The first module comes last, so that the keys tend to come out in order.
    for (const uint32_t* const command : chosen_ | std::views::reverse) {
      if (!Multiply(*command, first, rows)) return false;
    }
    ++choices_;
    const double times =
        rules_.rates
            ? std::reduce(rows.weight.begin() + static_cast<ptrdiff_t>(first), rows.weight.end())
            : 1;
    for (size_t r = 0; r < earned_.size(); ++r) {
      const std::vector<NodeId>& earned = rules_.rewards[r].earned;
      if (!earned.empty() && times > 0) earned_[r] += times * evaluator_[earned[action]][lane_];
    }
    return true;
  }

  // Replaces each entry from `first` on by one for each branch of a command that has weight.
  bool Multiply(size_t index, size_t first, KeyedRows& rows) {
    const Command& command = list_[index];
    if (std::isnan(command.guard[lane_])) return Fail(index, "the guard is " + Described(NAN));
    const size_t count = rows.weight.size() - first;
    size_t taken = 0;
    double total = 0;
    for (size_t b = command.first_branch; b < command.end_branch; ++b) {
      const double weight = branches_[b].weight[lane_];
      if (!IsWeight(rules_.rates, weight)) return Fail(index, WeightFault(rules_.rates, weight));
      total += weight;
      taken += weight > 0 ? 1 : 0;
    }
    if (!rules_.rates && !commands_.intervals && std::abs(total - 1) > kSumTolerance)
      return Fail(index,
                  fmt::format("the probabilities sum to {:.10g}; they must sum to 1", total));
    if (first + count * taken - first_entry_ > kMostTransitions) {
      reason_ = kOverLimit;
      return Fail(index, fmt::format("there are more than {} transitions", kMostTransitions));
    }
    // The entries that were there are the last to be overwritten.
    rows.key.resize((first + count * taken) * words_);
    rows.weight.resize(first + count * taken);
    for (size_t b = command.end_branch; b-- > command.first_branch;) {
      const double weight = branches_[b].weight[lane_];
      if (!(weight > 0) || count == 0) continue;
      const size_t to = first + count * --taken;
      double* const keys = &rows.key[to * words_];
      for (size_t i = 0; i < count; ++i) rows.weight[to + i] = rows.weight[first + i] * weight;
      for (size_t i = 0; taken > 0 && i < count * words_; ++i)
        keys[i] = rows.key[first * words_ + i];
      for (size_t c = branches_[b].first_change; c < branches_[b].end_change; ++c) {
        const Change& change = changes_[c];
        const double step = change.place.stride * (change.to[lane_] - change.from[lane_]);
        if (std::isnan(step)) return Fail(index, RangeFault(change.update));
        for (size_t i = 0; i < count; ++i) keys[i * words_ + change.place.word] += step;
      }
    }
    return true;
  }

  bool EndPair(int32_t action, Expansion& out) {
    const double share = commands_.chooses || rules_.rates || choices_ == 0
                             ? 1
                             : 1.0 / static_cast<double>(choices_);
    for (size_t i = out.rows.begin.back(); !out.normalises && i < out.rows.weight.size(); ++i)
      out.rows.weight[i] *= share;
    out.pairs.push_back({action, out.EndRow(0, rules_.rates ? key_ : nullptr), 0});
    for (size_t r = 0; r < earned_.size(); ++r) {
      const Reward& named = rules_.rewards[r];
      const double reward = evaluator_[named.flow][lane_] + share * std::exchange(earned_[r], 0);
      out.rewards.push_back(reward);
      if (std::abs(reward) <= kMaxReward) continue;
      fault_ = RewardFault(named, reward);
      return false;
    }
    return true;
  }

  std::string RangeFault(const Update& update) const {
    Array<double> state;
    rules_.states.AppendPoint(key_, state);
    const Variable& variable = rules_.states[update.variable];
    return fmt::format("{} becomes {}; it must be {}", variable.name,
                       Described(ValueOf(graph_, rules_.parameters, update.value, state)),
                       variable.Range());
  }

  bool Fail(size_t command, const std::string& fault) {
    fault_ = fmt::format("{} (the command at {})", fault, commands_.list[command].place);
    return false;
  }

  const Rules& rules_;
  const Commands& commands_;
  const size_t words_;
  Graph graph_;
  std::vector<Command> list_;
  std::vector<Branch> branches_;
  std::vector<Change> changes_;
  size_t lanes_ = 0;
  Evaluator evaluator_;

  std::vector<Lanes> masks_;  // For each command.
  Array<uint32_t> enabled_;   // Room for all commands, for each lane.
  std::array<uint32_t, kMostLanes> counts_{};

  // The state at hand.
  size_t lane_ = 0;
  const double* key_ = nullptr;
  size_t first_entry_ = 0;
  size_t choices_ = 0;
  std::vector<const uint32_t*> chosen_;
  std::vector<double> earned_;
  Reason reason_ = kBadModel;
  std::string fault_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Expander>> MakeCommandExpander(const Rules& rules) {
  return std::make_unique<CommandExpander>(rules);
}

}  // namespace markval::rules
