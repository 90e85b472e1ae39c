#ifndef MARKVAL_SERVER_CORE_RULES_RULES_H_
#define MARKVAL_SERVER_CORE_RULES_RULES_H_

#include <string>
#include <variant>
#include <vector>

#include "server/core/model/model.h"
#include "server/core/rules/graph.h"

// A model as rules: what each state's choices lead to and pay, as expressions.
namespace markval::rules {

// The next value of a state variable.
struct Update {
  int32_t variable;
  NodeId value;
};

// One function of a state, an action and some random events. The fields mean what they do in Rules,
// in rules.proto.
struct Step {
  Variables actions;
  Variables events;                          // Each has the values 0, 1, 2, ...
  std::vector<std::vector<NodeId>> chances;  // For each event and value.
  std::vector<Update> updates;
  NodeId allowed = kNone;
  NodeId ends = kNone;
};

// Guarded commands, as in PRISM's language. An action is enabled if each module that has commands
// for it has one whose guard holds. One such command of each module makes a choice, whose branches
// are the combinations of theirs, with their weights multiplied.
struct Commands {
  struct Branch {
    NodeId weight;  // Or the high end of its interval.
    std::vector<Update> updates;
    NodeId low;
  };
  struct Command {
    int32_t action;
    int32_t module;
    NodeId guard;
    std::vector<Branch> branches;
    std::string place;  // For messages.
  };

  std::vector<std::string> actions;
  std::vector<Command> list;  // Sorted by action and module.
  // If not, a state's choices are merged: as equally likely or, with rates, as a race.
  bool chooses = true;
  bool intervals = false;  // Some weight is one, so a command's need not sum to 1.
  NodeId stop = kNone;     // A state where this holds stays where it is.
};

struct Reward {
  std::string name;
  NodeId flow = kNone;  // For being in a state, for a step or for a unit of time.
  // For a transition. A Step has at most one, and Commands none or one for each action.
  std::vector<NodeId> earned;
};

struct Label {
  std::string name;
  NodeId holds;
};

struct Rules {
  // Refuses a Step whose parts do not fit together.
  absl::Status Check() const;
  // Only a Step can be stored.
  void Exchange(Archive& archive);

  // The expressions that decide the states, pairs and transitions.
  std::vector<NodeId> Structure() const;

  Graph graph;
  Parameters parameters;
  Variables states;
  std::variant<Step, Commands> moves;
  std::vector<Reward> rewards;
  std::vector<Label> labels;
  std::vector<double> start;  // The value of each variable, or else
  NodeId initial = kNone;     // a condition on the states that episodes start in, or neither.
  bool rates = false;
  bool reachable = false;
};

// Gives some `parameters` other values. Refuses a name that they do not have.
absl::Status Assign(const Parameters& given, Parameters& parameters);

// For the end of a message about an unknown name: "; the KIND are ...", or that there are none.
std::string Known(std::string_view kind, const std::vector<std::string>& names);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_RULES_H_
