#include "server/formats/model_table.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/formats/cells.h"
#include "server/formats/columns.h"
#include "server/formats/reward_table.h"

namespace markval {
namespace {

enum : uint8_t {
  kState,
  kAction,
  kReward,
  kNextState,
  kProbability,
  kTerminated,
  kDone,
  kRate,
  kFlow,
  kLow,
  kHigh,
  kCount
};

std::vector<Column> ModelColumns() {
  return {columns::State(),
          columns::Action(false),
          columns::Reward(false),
          columns::NextState(true),
          columns::Probability(false),
          columns::Terminated(),
          columns::Done(),
          Column{{"rate", "rates"}, false, Column::Holds::kNumbers},
          Column{{"flow"}, false, Column::Holds::kNumbers},
          Column{{"low", "lower"}, false, Column::Holds::kNumbers},
          Column{{"high", "upper"}, false, Column::Holds::kNumbers},
          Column{{"count", "counts"}, false, Column::Holds::kNumbers}};
}

bool NamesRates(std::string_view header) {
  std::string name = Folded(header);
  name.resize(std::min(name.find_first_of("(["), name.size()));
  return name.starts_with("rate") || name.ends_with("rate") || name.ends_with("rates") ||
         name.ends_with("intensity") || name.ends_with("hazard");
}

// Whether a column's first rows are numbers, and not just an identifier of each row.
bool HoldsAmounts(const TableStart& start, int position) {
  const std::string name = Folded(start.names[position]);
  if (name == "id" || name == "index" || name == "row" || name == "#") return false;
  NumberReader numbers;
  const auto is_number = [&](const TableStart::Row& row) {
    return numbers.Read(row.cells[position], row.line, /*may_be_money=*/true).has_value();
  };
  const auto is_empty = [&](const TableStart::Row& row) { return row.cells[position].empty(); };
  return 2 * std::ranges::count_if(start.rows, is_number) >
         std::ssize(start.rows) - std::ranges::count_if(start.rows, is_empty);
}

// Where most pairs' probabilities sum to about 1 or 100, describes the pair furthest from that, if
// it is further than rounding explains. `transitions` are sorted by pair.
std::string OddSum(View<Transition> transitions, const Spaces& spaces) {
  std::vector<std::pair<double, const Transition*>> sums;
  bool counts = true;
  for (const Transition& t : transitions) {
    if (sums.empty() || t.state != sums.back().second->state ||
        t.action != sums.back().second->action)
      sums.emplace_back(0, &t);
    sums.back().first += t.probability;
    counts &= t.probability == std::round(t.probability);
  }
  const double usual =
      std::ranges::count_if(sums, [](auto& sum) { return sum.first > 10; }) * 2 > std::ssize(sums)
          ? 100
          : 1;
  const auto distance = [&](const auto& sum) { return std::abs(sum.first / usual - 1); };
  const auto fits =
      std::ranges::count_if(sums, [&](auto& sum) { return distance(sum) <= kRoundingShare; });
  if (2 * fits < std::ssize(sums) || fits == std::ssize(sums) || (counts && usual == 1)) return "";
  const auto& [sum, first] = *std::ranges::max_element(sums, {}, distance);
  return fmt::format("line {}: {}: the probabilities sum to {:.6g}, and most others to about {}",
                     first->row, spaces.Name(first->state, first->action), sum, usual);
}

}  // namespace

ModelTable::ModelTable(const ReadOptions& options)
    : table_({ModelColumns(), [this](const TableStart& start) { return Start(start); },
              [this] { return wide_ ? ReadWideRow() : ReadRow(); }, /*may_be_matrix=*/true},
             options),
      rates_(options.rates),
      weight_(kProbability) {}

absl::Status ModelTable::Start(const TableStart& start) {
  wide_ = FindWideLayout(start, table_.options().columns);
  if (wide_) {
    RETURN_IF_ERROR(StartWide(start));
  } else {
    ASSIGN_OR_RETURN(Header header, table_.Match(start));
    if (header.Has(kProbability) && !header.Chosen(kRate)) header.Ignore(kRate);
    rates_ |= header.Has(kRate);
    if (!rates_) header.Ignore(kFlow);
    const bool exact = header.Has(kProbability) || header.Has(kRate);
    if (!header.Has(kLow) || !header.Has(kHigh) || (exact && !header.Chosen(kLow))) {
      header.Ignore(kLow);
      header.Ignore(kHigh);
    }
    if (exact || header.Has(kLow)) header.Ignore(kCount);
    weight_ = header.Has(kLow)     ? kLow
              : header.Has(kRate)  ? kRate
              : header.Has(kCount) ? kCount
                                   : kProbability;
    table_.SetHeader(std::move(header), start);
  }
  const Header& header = table_.header();
  for (const int position : header.others()) {
    if (HoldsAmounts(start, position)) numeric_others_.push_back(position);
    if (!wide_ && !header.Has(kTerminated) && !header.Has(kDone) && !header.Chosen(kTerminated) &&
        NamesAnEnd(Folded(header.name(position))) && HoldsFlags(start, position))
      return header.Missing(kTerminated, {position}, /*may_lack=*/true);
  }
  if (!header.Has(kAction)) spaces_.actions = Labels(1);
  if (!wide_ && (header.Has(kReward) || header.Has(kFlow)))
    rewards_.Begin(table_, kReward, numeric_others_);
  if (wide_ || header.Has(weight_)) return absl::OkStatus();
  for (const int position : header.others()) {
    if (!NamesRates(header.name(position))) continue;
    return Error(kBadFile,
                 "the header has no column probability, and {} seems to hold rates; if they are of "
                 "continuous time, give --column rate=NAME, and only if "
                 "they are the chances of one step, rename the column probability",
                 Quote(header.name(position)));
  }
  return header.Missing(kProbability, header.others(), /*may_lack=*/false);
}

absl::Status ModelTable::StartWide(const TableStart& start) {
  std::set<int> reserved = {wide_->state, wide_->total};
  std::vector<int> numeric;
  for (const auto& [position, label] : wide_->next_states) {
    reserved.insert(numeric.emplace_back(position));
    if (label.empty() || label.size() > kMaxLabelBytes || spaces_.states.Find(label) ||
        (IsMissingMark(label) && !table_.options().exact_labels)) {
      return Error(kBadFile, "the header {} is not a state's label, or is there twice",
                   Quote(start.names[position]));
    }
    wide_states_.push_back(spaces_.states.Intern(label));
  }
  std::vector<Column> columns = ModelColumns();
  columns[kState].required = false;
  std::fill(columns.begin() + kNextState, columns.end(), Column{{}, false});
  ASSIGN_OR_RETURN(Header header,
                   Header::Match(start.names, columns, table_.options().columns, reserved));
  header.Assign(kState, wide_->state);
  table_.SetHeader(std::move(header), start, numeric);
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status ModelTable::ReadPair(Transition& row) {
  row.row = static_cast<uint32_t>(table_.line());
  ASSIGN_OR_RETURN(row.state, table_.Label(kState, spaces_.states));
  if (table_.Has(kAction)) {
    ASSIGN_OR_RETURN(row.action, table_.Label(kAction, spaces_.actions));
  }
  if (table_.Has(kReward)) {
    ASSIGN_OR_RETURN(row.reward, table_.Number(kReward));
  }
  return absl::OkStatus();
}

absl::Status ModelTable::ReadRow() {
  Transition row{};
  RETURN_IF_ERROR(ReadPair(row));
  ASSIGN_OR_RETURN(row.probability, table_.Chance(weight_));
  if (weight_ == kLow) {
    low_.push_back(row.probability);
    ASSIGN_OR_RETURN(high_.emplace_back(), table_.Chance(kHigh));
  }
  ASSIGN_OR_RETURN(const bool terminated,
                   table_.Flag(table_.Has(kTerminated) ? kTerminated : kDone));
  row.next_state = row.state;
  if (!terminated || !table_.Blank(kNextState)) {
    ASSIGN_OR_RETURN(row.next_state, table_.Label(kNextState, spaces_.states));
  }
  if (terminated) row.next_state = ~row.next_state;
  if (table_.Has(kFlow) && !table_.Blank(kFlow)) {
    ASSIGN_OR_RETURN(const double flow, table_.Number(kFlow));
    RETURN_IF_ERROR(AddFlow(row, flow));
  }
  rewards_.Read(table_, transitions_.size());
  return Add(row);
}

// A pair's flow may stand in each of its rows, or in one.
absl::Status ModelTable::AddFlow(const Transition& row, double flow) {
  if (flow == 0) return absl::OkStatus();
  const auto [known, is_new] = flows_.try_emplace({row.state, row.action}, flow);
  if (is_new) return Add({row.state, row.action, row.state, row.row, 1, flow});
  if (known->second == flow) return absl::OkStatus();
  return Error(kBadFile,
               "line {}: {} has the flow {}, and before that {}; it is paid for each unit of time, "
               "whatever comes next",
               row.row, spaces_.Name(row.state, row.action), flow, known->second);
}

absl::Status ModelTable::SettleRates(const Companions& companions) {
  const auto is_diagonal = [](const Transition& row) { return row.next_state == row.state; };
  absl::flat_hash_map<std::pair<int32_t, int32_t>, std::pair<double, double>>
      sums;  // And of magnitudes.
  const bool negative = std::ranges::any_of(transitions_, [&](const Transition& row) {
    return is_diagonal(row) && row.probability < -kNegativeTolerance;
  });
  const bool guessed =
      rates_ && !table_.options().rates && !table_.header().Chosen(kRate) && !table_.Has(kFlow);
  for (const Transition& row :
       (negative && !rates_) || guessed ? View<Transition>(transitions_) : View<Transition>()) {
    auto& [sum, size] = sums[{row.state, row.action}];
    sum += row.probability;
    size += std::abs(row.probability);
  }
  const auto all_sum_to = [&](double total) {
    return std::ranges::all_of(sums, [&](const auto& pair) {
      return std::abs(pair.second.first - total) <= kSumTolerance * pair.second.second;
    });
  };
  if (guessed && all_sum_to(1) && std::ranges::any_of(transitions_, is_diagonal)) {
    return Error(
        kBadFile,
        "each pair's rates sum to 1, like the chances of one step; if they are such, rename the "
        "column probability, and if they are rates in continuous time, give --rates");
  }
  rates_ |= negative && all_sum_to(0);
  if (!rates_) return absl::OkStatus();
  if (!companions.state_rewards.empty() || !companions.transition_rewards.empty())
    return Error(kBadOption,
                 "a table of rates takes no second table; give it the columns reward and flow");
  // A matrix has one reward for each row, which is its flow.
  for (size_t i = 0, count = wide_ ? transitions_.size() : 0; i < count; ++i) {
    const double flow = std::exchange(transitions_[i].reward, 0);
    RETURN_IF_ERROR(AddFlow(Transition(transitions_[i]), flow));
  }
  return absl::OkStatus();
}

absl::Status ModelTable::ReadWideRow() {
  // Leaves out a row of sums, and the empty one in which pandas names the index.
  const auto is_blank = [&](const WideLayout::NextState& next) {
    return table_.TextAt(next.position).empty();
  };
  if (!spaces_.states.Find(LabelOf(table_.Text(kState))) &&
      (IsTotal(table_.Text(kState)) ||
       (transitions_.empty() && std::ranges::all_of(wide_->next_states, is_blank))))
    return absl::OkStatus();
  Transition row{};
  RETURN_IF_ERROR(ReadPair(row));
  has_wide_row_.resize(spaces_.states.size());
  has_wide_row_[row.state] = true;
  if (!table_.Has(kAction)) wide_rows_.push_back(row.state);
  const size_t before = transitions_.size();
  double sum = 0;
  for (size_t i = 0; i < wide_states_.size(); ++i) {
    const int position = wide_->next_states[i].position;
    if (std::isnan(table_.PlainAt(position))) {
      const std::string_view text = table_.TextAt(position);
      if (text.empty() || text == "-" || text == "\u2013" || text == "\u2014") continue;
    }
    ASSIGN_OR_RETURN(row.probability, table_.ChanceAt(position));
    row.next_state = wide_states_[i];
    sum += row.probability;
    if (row.probability != 0) RETURN_IF_ERROR(Add(row));
  }
  if (wide_->total >= 0) {
    ASSIGN_OR_RETURN(const double total, table_.ChanceAt(wide_->total));
    if (std::abs(total - sum) > kRoundingShare * std::abs(total))
      return table_.CellError(wide_->total, fmt::format("the sum of its row, {:.6g}", sum));
  }
  // A chain's empty row that pays nothing is a terminal state. Any other is refused for its sum.
  if (transitions_.size() > before || (!table_.Has(kAction) && row.reward == 0))
    return absl::OkStatus();
  row.next_state = row.state;
  return Add(row);
}

absl::Status ModelTable::MakeRoom() {
  const auto size = std::ssize(transitions_);
  RETURN_IF_ERROR(CheckLimit("transitions", size, limits().transitions));
  constexpr int64_t kBytes = sizeof(Transition);
  RETURN_IF_ERROR(ReserveMemory("the model", 2.0 * kBytes * static_cast<double>(size)));
  // Room that is not touched costs nothing, while each copy to a larger block costs much.
  transitions_.reserve(std::min({16 * size, limits().transitions, limits().memory / kBytes}));
  return absl::OkStatus();
}

void ModelTable::Renumber() {
  const std::vector<int32_t> state = spaces_.states.SortIfIntegers();
  const std::vector<int32_t> action = spaces_.actions.SortIfIntegers();
  for (Transition& row : transitions_) {
    row.state = state[row.state];
    row.action = action[row.action];
    row.next_state = row.next_state < 0 ? ~state[~row.next_state] : state[row.next_state];
  }
}

absl::Status ModelTable::CheckLabels() const {
  if (table_.options().exact_labels) return absl::OkStatus();
  RETURN_IF_ERROR(CheckNoLookAlikes(spaces_));
  for (const int32_t state : DoubtfulLabels(spaces_.states)) {
    const auto entry = std::ranges::find(transitions_, state, &Transition::next_state);
    if (entry != transitions_.end() && !wide_ &&
        std::ranges::count(transitions_, state, &Transition::state) == 0)
      return MissingStateError(entry->row, spaces_.states[state]);
  }
  return absl::OkStatus();
}

absl::Status ModelTable::CheckSquare() const {
  if (table_.options().exact_labels || wide_rows_.size() != wide_states_.size())
    return absl::OkStatus();
  for (size_t i = 0; i < wide_rows_.size(); ++i) {
    // The columns' labels were the first to be numbered.
    if (has_wide_row_[wide_states_[i]] || wide_rows_[i] < std::ssize(wide_states_)) continue;
    return Error(
        kBadFile,
        "the matrix has the row {} in the place of the column {}; spell them alike if they "
        "are one state or, only if they are really two, give --exact-labels",
        Quote(spaces_.states[wide_rows_[i]]), Quote(spaces_.states[wide_states_[i]]));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ModelTable::AddOtherRewards(const Companions& companions,
                                                 std::vector<std::string>& notes) {
  const Header& header = table_.header();
  std::optional<bool> costs;
  for (const auto& [name, table] : {std::pair("the state rewards", &companions.state_rewards),
                                    {"the transition rewards", &companions.transition_rewards}}) {
    if (table->empty()) continue;
    if (header.Has(kReward)) {
      return Error(kBadOption,
                   "the model has the column {}, and a second table of rewards too; give "
                   "--column reward= to use only the second, or put both in one column, with costs "
                   "taken from rewards",
                   Quote(header.name(header.position(kReward))));
    }
    const absl::StatusOr<bool> added = AddRewards(*table, spaces_, transitions_, notes);
    if (!added.ok()) return Prefixed(name, added.status());
    if (costs.value_or(*added) != *added)
      return Error(kBadFile, "one table has rewards and the other costs; put both in one form");
    costs = *added;
  }
  if (!costs && !header.Has(kReward) && !header.Has(kFlow) && !header.Chosen(kReward) &&
      !numeric_others_.empty())
    return header.Missing(kReward, numeric_others_, /*may_lack=*/true);
  return costs.value_or(columns::AreCosts(header, kReward));
}

std::string ModelTable::DoubtAboutSums() const {
  if (rates_ || weight_ != kProbability) return "";
  const Header& header = table_.header();
  const int32_t states = spaces_.states.size();
  absl::flat_hash_map<std::pair<int32_t, int32_t>, double> row_sums;
  std::vector<double> column_sums(states);
  for (const Transition& row : transitions_) {
    row_sums[{row.state, row.action}] += row.probability;
    column_sums[row.reached()] += row.probability;
  }
  const auto is_one = [](double sum) { return std::abs(sum - 1) <= kSumTolerance; };
  if (std::ranges::all_of(row_sums, [&](const auto& entry) { return is_one(entry.second); }))
    return "";
  const std::string& title = header.name(header.position(wide_ ? kState : kProbability));
  if (NamesRates(title)) {
    return fmt::format(
        "{} seems to hold rates, which are not shares of their sum; for a model in continuous "
        "time, give --rates",
        Quote(title));
  }
  if (!header.Has(kAction) && std::ranges::all_of(column_sums, is_one))
    return "the probabilities into each state sum to 1, so from and to seem to be swapped";
  if (!header.Has(kAction) && !header.Chosen(kAction) && !header.others().empty())
    return std::string(header.Missing(kAction, header.others(), /*may_lack=*/true).message());
  if (!rowless_.empty() && !header.Has(kReward) && !header.Chosen(kReward))
    return std::string(header.Missing(kReward, rowless_, /*may_lack=*/true).message());
  const auto holds_several = [&](const auto& entry) {
    return entry.second > 1.5 && is_one(entry.second - std::round(entry.second) + 1);
  };
  const auto is_share = [](const Transition& row) { return row.probability <= 1; };
  if (!std::ranges::any_of(row_sums, holds_several) || !std::ranges::all_of(transitions_, is_share))
    return "";
  if (!header.Has(kAction))
    return "the header has no column action, so is there a choice that the table leaves out?";
  if (header.others().empty()) return "";
  absl::flat_hash_set<std::array<int32_t, 3>> seen;
  const bool repeats = std::ranges::any_of(transitions_, [&](const Transition& row) {
    return !seen.insert({row.state, row.action, row.next_state}).second;
  });
  if (!repeats) return "";
  return fmt::format(
      "does the file hold several models, told apart by {}? To solve one, keep only its rows; to "
      "average them, remove those columns and give --normalize",
      header.ignored());
}

absl::StatusOr<Model> ModelTable::Finish(const Companions& companions) && {
  RETURN_IF_ERROR(table_.Finish());
  has_wide_row_.resize(spaces_.states.size());
  const bool second_table =
      !companions.state_rewards.empty() || !companions.transition_rewards.empty();
  for (size_t i = 0; i < wide_states_.size() && !second_table; ++i) {
    if (!has_wide_row_[wide_states_[i]]) rowless_.push_back(wide_->next_states[i].position);
  }
  const absl::Status square = CheckSquare();
  RETURN_IF_ERROR(SettleRates(companions));
  Renumber();
  RETURN_IF_ERROR(CheckLabels());
  RETURN_IF_ERROR(square);
  std::vector<std::string> notes;
  ASSIGN_OR_RETURN(const bool costs, AddOtherRewards(companions, notes));

  const bool normalize = table_.options().normalize || weight_ == kCount;
  const std::string doubt = normalize ? DoubtAboutSums() : "";
  ModelBuilder builder(spaces_.states.size(), 0, std::ssize(transitions_));
  if (normalize && doubt.empty()) builder.Normalize();
  if (rates_) builder.TakeRates();
  builder.spaces() = spaces_;
  TransitionColumns more = std::move(rewards_).Finish(transitions_.size(), notes);
  std::vector<int> ignored = table_.header().others();
  std::erase_if(ignored, [&](int position) {
    return std::ranges::count(more.names, table_.header().name(position)) > 0;
  });
  more.low = std::move(low_);
  more.high = std::move(high_);
  absl::StatusOr<Model> built = BuildWithColumns(transitions_, std::move(more), std::move(builder));
  if (const auto line = RowOf(built.status())) {
    std::string fault(built.status().message());
    // The cause, if it is known, takes the place of the builder's advice.
    const std::string cause = normalize ? doubt : DoubtAboutSums();
    if (normalize && !cause.empty()) return Error(kBadFile, "{}", cause);
    if (!cause.empty()) fault = fault.substr(0, fault.rfind(';')) + "; " + cause;
    // Advice that suits one pair would hide a fault in another.
    const bool advises = cause.empty() && fault.find("--normalize") != std::string::npos;
    if (const std::string odd = advises ? OddSum(transitions_, spaces_) : ""; !odd.empty())
      return Error(kBadFile, "{}; is one missing, repeated or mistyped?", odd);
    return Error(kBadFile, "line {}: {}", *line, fault);
  }
  ASSIGN_OR_RETURN(Model model, std::move(built));
  if (const std::string odd = normalize && weight_ != kCount ? OddSum(transitions_, spaces_) : "";
      !odd.empty())
    notes.push_back(odd);
  model.costs = model.one_cost = costs;
  if (model.has_intervals())
    notes.emplace_back("the table has intervals, so answers are for the worst case");
  if (!model.counts.empty())
    notes.emplace_back(
        "the shares of the counts are taken as exact; --confidence 0.95 allows for their error");
  if (rates_) notes.emplace_back("the table has rates, so time is continuous");
  if (!table_.Has(kReward) && !table_.Has(kFlow) && !second_table) {
    model.no_rewards =
        "the question needs rewards, and the model's table has no column reward or cost; add one, "
        "or give a second table with --state-rewards FILE";
    notes.emplace_back("the table has no rewards");
  }
  if (costs)
    notes.emplace_back(model.named_rewards.empty() ? "the table has costs, so solves minimise"
                                                   : "the table has costs, which solves minimise");
  if (!ignored.empty()) notes.push_back("ignored columns: " + table_.header().Phrase(ignored));
  model.notes.insert(model.notes.end(), notes.begin(), notes.end());
  return model;
}

}  // namespace markval
