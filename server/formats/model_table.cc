#include "server/formats/model_table.h"

#include <algorithm>

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

#include "server/formats/columns.h"

namespace markval {
namespace {

enum : uint8_t { kState, kAction, kNextState, kProbability, kReward, kTerminated };

// A label without its case, spacing and leading zeros.
std::string Likeness(const std::string& label) {
  const std::string bare =
      absl::StrReplaceAll(absl::AsciiStrToLower(label), {{" ", ""}, {"\t", ""}, {"\u00A0", ""}});
  return bare.substr(std::min(bare.find_first_not_of('0'), bare.size()));
}

}  // namespace

ModelTable::ModelTable()
    : table_({columns::State(), columns::Action(), columns::NextState(), columns::Probability(true),
              columns::Reward(), columns::Terminated()},
             [this] { return ReadRow(); }) {}

absl::Status ModelTable::ReadRow() {
  Transition row{.row = static_cast<uint32_t>(table_.line())};
  ASSIGN_OR_RETURN(row.state, table_.Label(kState, spaces_.states));
  ASSIGN_OR_RETURN(row.action, table_.Label(kAction, spaces_.actions));
  ASSIGN_OR_RETURN(row.probability, table_.Number(kProbability));
  ASSIGN_OR_RETURN(row.reward, table_.Number(kReward));
  ASSIGN_OR_RETURN(const bool terminated, table_.Flag(kTerminated));
  row.next_state = row.state;
  if (!terminated || !table_.Text(kNextState).empty()) {
    ASSIGN_OR_RETURN(row.next_state, table_.Label(kNextState, spaces_.states));
  }
  if (terminated) row.next_state = ~row.next_state;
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
  if (!table_.ignored().empty()) model.notes.push_back("ignored columns: " + table_.ignored());
  return model;
}

absl::Status ModelTable::CheckTerminalLabels(const Model& model) const {
  const Labels& labels = model.spaces->states;
  if (model.terminal_states == 0 || labels.numbered()) return absl::OkStatus();
  absl::flat_hash_map<std::string, int32_t> terminal;
  for (int32_t state = 0; state < labels.size(); ++state) {
    if (model.dynamics.terminal(state)) terminal.emplace(Likeness(labels[state]), state);
  }
  for (int32_t state = 0; state < labels.size(); ++state) {
    const auto twin = terminal.find(Likeness(labels[state]));
    if (twin == terminal.end() || model.dynamics.terminal(state)) continue;
    const auto use = std::ranges::find(transitions_, twin->second, &Transition::next_state);
    if (use == transitions_.end()) continue;
    return Error(kBadFile,
                 "line {}: next_state {} has no actions, but {} has; spell them alike, or "
                 "more differently if they are two states",
                 use->row, Quote(labels[twin->second]), Quote(labels[state]));
  }
  return absl::OkStatus();
}

}  // namespace markval
