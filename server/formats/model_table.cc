#include "server/formats/model_table.h"

#include <algorithm>

#include <utility>

#include "server/core/limits.h"
#include "server/formats/cells.h"
#include "server/formats/columns.h"

namespace markval {
namespace {

enum : uint8_t { kState, kAction, kNextState, kProbability, kReward, kTerminated };

}  // namespace

ModelTable::ModelTable(const ReadOptions& options)
    : normalize_(options.normalize),
      table_(
          {columns::State(), columns::Action(), columns::NextState(), columns::Probability(true),
           columns::Reward(), columns::Terminated()},
          [this] { return ReadRow(); }, options) {}

absl::Status ModelTable::ReadRow() {
  Transition row{.row = static_cast<uint32_t>(table_.line())};
  ASSIGN_OR_RETURN(row.state, table_.Label(kState, spaces_.states));
  ASSIGN_OR_RETURN(row.action, table_.Label(kAction, spaces_.actions));
  ASSIGN_OR_RETURN(row.probability, table_.Chance(kProbability));
  ASSIGN_OR_RETURN(row.reward, table_.Number(kReward));
  ASSIGN_OR_RETURN(const bool terminated, table_.Flag(kTerminated));
  row.next_state = row.state;
  if (!terminated || !table_.Text(kNextState).empty()) {
    ASSIGN_OR_RETURN(row.next_state, table_.Label(kNextState, spaces_.states));
  }
  if (terminated) row.next_state = ~row.next_state;
  if (transitions_.size() == transitions_.capacity()) {
    RETURN_IF_ERROR(CheckLimit("transitions", std::ssize(transitions_), limits().transitions));
    const auto size = static_cast<int64_t>(transitions_.size());
    RETURN_IF_ERROR(CheckMemory("the model", 2.0 * sizeof row * static_cast<double>(size)));
    // Room that is not touched costs nothing, while each copy to a larger block costs much.
    transitions_.reserve(
        std::min({16 * size, limits().transitions, limits().memory / int64_t{sizeof row}}));
  }
  transitions_.push_back(row);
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

absl::StatusOr<Model> ModelTable::Finish() && {
  RETURN_IF_ERROR(table_.Finish());
  Renumber();
  ModelBuilder builder(spaces_.states.size(), 0, std::ssize(transitions_));
  if (normalize_) builder.Normalize();
  builder.spaces() = std::move(spaces_);
  absl::StatusOr<Model> built = BuildFromTransitions(transitions_, std::move(builder));
  if (const auto line = RowOf(built.status())) {
    const Transition& first = *std::ranges::find(transitions_, *line, &Transition::row);
    double total = 0;
    for (const Transition& row : transitions_) {
      if (row.state == first.state && row.action == first.action) total += row.probability;
    }
    const bool mixed = total > 1.5 && !table_.ignored().empty();
    return Error(
        kBadFile, "line {}: {}{}", *line, std::string(built.status().message()),
        mixed ? "; does the file hold several models, told apart by " + table_.ignored() + "?"
              : "");
  }
  ASSIGN_OR_RETURN(Model model, std::move(built));
  RETURN_IF_ERROR(CheckTerminalLabels(model));
  const Labels& actions = model.spaces->actions;
  const std::vector<bool> all(actions.size(), true);
  if (const auto twins = FindTwins(actions, all, all)) {
    model.notes.push_back(fmt::format("the actions {} and {} look alike, and are taken as two",
                                      Quote(actions[twins->first]), Quote(actions[twins->second])));
  }
  model.costs = columns::AreCosts(table_, kReward);
  if (model.costs) model.notes.emplace_back("the table has costs, so solves minimise");
  if (!table_.ignored().empty()) model.notes.push_back("ignored columns: " + table_.ignored());
  return model;
}

absl::Status ModelTable::CheckTerminalLabels(const Model& model) const {
  const Labels& labels = model.spaces->states;
  if (model.terminal_states == 0) return absl::OkStatus();
  std::vector<bool> entered(labels.size());
  std::vector<bool> left(labels.size());
  for (int32_t state = 0; state < labels.size(); ++state)
    left[state] = !model.dynamics.terminal(state);
  for (const int32_t next : model.dynamics.rows.column) entered[next] = !left[next];
  const auto twins = FindTwins(labels, entered, left);
  if (!twins) return absl::OkStatus();
  return TwinError(std::ranges::find(transitions_, twins->first, &Transition::next_state)->row,
                   labels, *twins);
}

}  // namespace markval
