#include "server/formats/reward_table.h"

#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/formats/cells.h"
#include "server/formats/columns.h"
#include "server/formats/table.h"

namespace markval {
namespace {

// These also index a Key.
enum : uint8_t { kState, kAction, kNextState, kReward };

constexpr int32_t kAny = -1;
using Key = std::array<int32_t, 3>;

bool NamesAGain(std::string_view header) {
  const std::string name = Folded(header);
  constexpr std::array kGains = {"reward",  "profit",  "payoff", "revenue", "income",
                                 "utility", "benefit", "gain",   "value",   "qaly"};
  // The first is what pandas calls a Series with no name.
  return name == "0" ||
         std::ranges::any_of(kGains, [&](const char* word) { return name.starts_with(word); });
}

class RewardTable {
 public:
  explicit RewardTable(const Spaces& spaces)
      : spaces_(spaces),
        table_({{StateOrFirst(), columns::Action(false), columns::NextState(false),
                 columns::Reward(false)},
                [this](const TableStart& start) { return Start(start); },
                [this] { return ReadRow(); },
                /*may_be_matrix=*/true},
               {.exact_labels = true}) {}

  absl::Status Read(const Companion& source) {
    RETURN_IF_ERROR(table_.Feed(source.text));
    for (const Frame& frame : source.frames) RETURN_IF_ERROR(table_.Feed(frame));
    return table_.Finish();
  }

  bool costs() const { return columns::AreCosts(table_.header(), kReward); }

  absl::Status AddTo(std::span<Transition> transitions, std::vector<std::string>& notes) const {
    std::vector<bool> left(spaces_.states.size());
    absl::flat_hash_set<std::pair<int32_t, int32_t>> pairs;
    const Transition* unpaid = nullptr;
    for (Transition& t : transitions) {
      left[t.state] = true;
      const auto found =
          rewards_.find(Key{Tells(kState) ? t.state : kAny, Tells(kAction) ? t.action : kAny,
                            Tells(kNextState) ? t.reached() : kAny});
      if (found != rewards_.end()) t.reward += found->second;
      pairs.insert({t.state, t.action});
      if (found == rewards_.end() && unpaid == nullptr && t.probability > 0) unpaid = &t;
    }
    std::optional<Key> lost;
    std::optional<Key> unavailable;  // A full table has a cell for each, but a list has no need to.
    for (const auto& [key, reward] : rewards_) {
      if (reward != 0 && !across_ && Tells(kState) && Tells(kAction) &&
          !pairs.contains(std::pair(key[kState], key[kAction])))
        unavailable = std::min(unavailable.value_or(key), key);
      if (reward != 0 && Tells(kState) && !left[key[kState]])
        lost = std::min(lost.value_or(key), key);
    }
    if (lost) {
      return Error(
          kBadFile,
          "{} has a reward, but no row in the model, so the reward would never be paid; "
          "to pay it on arrival, put it in a table of next_state and reward, and to pay it "
          "at every step, give the state a row that stays there",
          spaces_.Name((*lost)[kState]));
    }
    if (unavailable) {
      return Error(kBadFile,
                   "{} has a reward, but no row in the model; add its rows, or remove the reward",
                   spaces_.Name((*unavailable)[kState], (*unavailable)[kAction]));
    }
    if (!table_.header().others().empty())
      notes.push_back("ignored columns of the table of rewards: " + table_.header().ignored());
    if (unpaid != nullptr) {
      notes.push_back(fmt::format("what the table of rewards leaves out pays 0, as in {}",
                                  spaces_.Name(unpaid->state)));
    }
    return absl::OkStatus();
  }

 private:
  static Column StateOrFirst() { return {columns::State().names, false}; }

  const Labels& LabelsOf(int part) const {
    return part == kAction ? spaces_.actions : spaces_.states;
  }
  // Whether the rewards depend on a part of the key.
  bool Tells(int part) const { return table_.Has(part) || across_ == part; }

  absl::Status Start(const TableStart& start) {
    // The first of the actions and the states of which every header that is left is a label.
    for (const int part : {kAction, kNextState}) {
      std::set<int> labelled;
      std::vector<std::pair<int, int32_t>> cells;
      for (int position = 1; position < std::ssize(start.names); ++position) {
        const auto label = LabelsOf(part).Find(LabelOf(start.names[position]));
        if (!label) continue;
        labelled.insert(position);
        cells.emplace_back(position, *label);
      }
      absl::StatusOr<Header> header = table_.Match(start, labelled);
      if (cells.size() < 2 || !header.ok()) continue;
      if (!header->Has(kState)) header->Assign(kState, 0);
      if (header->Has(part) || header->Has(kReward) || !header->others().empty()) continue;
      const auto is_state = [&](int position) {
        return spaces_.states.Find(LabelOf(start.names[position])).has_value();
      };
      if (part == kAction && std::ssize(cells) == spaces_.states.size() &&
          std::ranges::all_of(labelled, is_state)) {
        return Error(kBadFile,
                     "the columns could be actions or next states; give a row to each reward, "
                     "under state,action,reward or state,next_state,reward");
      }
      across_ = part;
      cells_ = std::move(cells);
      table_.SetHeader(*std::move(header), start, {labelled.begin(), labelled.end()});
      return absl::OkStatus();
    }
    absl::StatusOr<Header> matched = table_.Match(start);
    if (!matched.ok()) {  // Its advice would be of options that do not reach this table.
      const std::string fault(matched.status().message());
      return Error(kBadFile, "{}; keep only one", fault.substr(0, fault.find(';')));
    }
    Header header = *std::move(matched);
    if (!header.Has(kState) && header.position(kAction) != 0 && header.position(kNextState) != 0)
      header.Assign(kState, 0);
    for (const int position : std::vector(header.others())) {
      const auto is_action = [&](const TableStart::Row& row) {
        return spaces_.actions.Find(LabelOf(row.cells[position])).has_value();
      };
      const bool spare = header.Has(kReward) || header.others().size() > 1;
      if (spare && !header.Has(kAction) && spaces_.actions.size() > 1 &&
          std::ranges::all_of(start.rows, is_action)) {
        return Error(kBadFile,
                     "the column {} seems to hold actions; call it action, or else remove it",
                     Quote(header.name(position)));
      }
    }
    if (!header.Has(kReward) && header.others().size() == 1) {
      const int position = header.others()[0];
      if (spaces_.actions.size() > 1 && !NamesAGain(header.name(position))) {
        return Error(kBadFile, "call the column {} reward if more is better, or cost if less is",
                     Quote(header.name(position)));
      }
      header.Assign(kReward, position);
    }
    if (!header.Has(kReward) || header.position(kReward) == header.position(kState)) {
      return Error(kBadFile,
                   "the header must be state[,action][,next_state] and then reward or cost, or a "
                   "column for each action or each next state{}",
                   header.others().empty() ? "" : "; it has " + header.ignored());
    }
    cells_ = {{header.position(kReward), kAny}};
    table_.SetHeader(std::move(header), start);
    return absl::OkStatus();
  }

  absl::Status ReadRow() {
    Key key = {kAny, kAny, kAny};
    for (const int part : {kState, kAction, kNextState}) {
      if (!table_.Has(part)) continue;
      ASSIGN_OR_RETURN(key[part], table_.KnownLabel(part, LabelsOf(part)));
    }
    for (const auto& [position, label] : cells_) {
      if (across_) key[*across_] = label;
      if (across_ && table_.TextAt(position).empty()) continue;
      ASSIGN_OR_RETURN(const double reward, table_.NumberAt(position));
      if (!rewards_.emplace(key, reward).second) {
        return Error(kBadFile, "line {}: an earlier row gives the same reward", table_.line());
      }
    }
    return absl::OkStatus();
  }

  const Spaces& spaces_;
  Table table_;
  std::optional<int> across_;                   // The part of the key that the headers give.
  std::vector<std::pair<int, int32_t>> cells_;  // The position of each reward, and that label.
  absl::flat_hash_map<Key, double> rewards_;
};

}  // namespace

absl::StatusOr<bool> AddRewards(const Companion& table, const Spaces& spaces,
                                std::span<Transition> transitions,
                                std::vector<std::string>& notes) {
  RewardTable rewards(spaces);
  RETURN_IF_ERROR(rewards.Read(table));
  RETURN_IF_ERROR(rewards.AddTo(transitions, notes));
  return rewards.costs();
}

}  // namespace markval
