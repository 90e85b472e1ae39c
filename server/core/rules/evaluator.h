#ifndef MARKVAL_SERVER_CORE_RULES_EVALUATOR_H_
#define MARKVAL_SERVER_CORE_RULES_EVALUATOR_H_

#include <map>
#include <utility>
#include <vector>

#include "server/core/model/model.h"
#include "server/core/rules/instructions.h"

namespace markval::rules {

// Computes some nodes of a graph in many lanes at once, one operation after another. Constants are
// computed once, and what does not depend on the action apart from what does. Each thread needs its
// own.
class Evaluator {
 public:
  // A kind of input that has variables here is given as keys. Any other is given as values.
  struct Keyed {
    const Variables* states = nullptr;
    const Variables* actions = nullptr;
    const Variables* events = nullptr;
    // All lanes have one action, which is given to kPadding of them. What depends on it alone is
    // then computed once.
    bool one_action = false;
  };

  // The graph and variables must outlive it. Throws std::bad_alloc rather than pass the memory
  // limit.
  Evaluator(const Graph& graph, const Parameters& parameters, const Keyed& keyed,
            View<NodeId> roots, size_t most_lanes);

  // Where to put one word of the keys, or the values of one input. Null if no root needs it.
  double* input(Op kind, size_t index) {
    const auto found = inputs_.find({kind, index});
    return found == inputs_.end() ? nullptr : found->second;
  }
  // Gives each of some keys, of so many `words`, to `repeats` lanes in a row.
  void SetKeys(Op kind, View<double> keys, size_t words, size_t repeats = 1);

  void RunWithoutAction(size_t lanes) { Execute(early_.data(), early_.size(), lanes); }
  // Computes the rest, and may be repeated for other actions.
  void RunWithAction(size_t lanes) {
    if (!of_action_.empty()) Execute(of_action_.data(), of_action_.size(), kPadding);
    Execute(late_.data(), late_.size(), lanes);
  }
  void Run(size_t lanes) {
    RunWithoutAction(lanes);
    RunWithAction(lanes);
  }

  // The place of a root's results, which never moves. kNone gives 0.
  Column operator[](NodeId root) const { return root == kNone ? zero_ : columns_[root]; }

 private:
  class Compiler;

  std::vector<std::vector<double>> storage_;
  std::vector<Column> columns_;
  Column zero_;
  std::map<std::pair<Op, size_t>, double*> inputs_;
  std::vector<Instruction> early_;
  std::vector<Instruction> of_action_;
  std::vector<Instruction> late_;
};

// The value of one node, given those of the variables.
double ValueOf(const Graph& graph, const Parameters& parameters, NodeId node,
               View<double> state = {}, View<double> action = {}, View<double> event = {});

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_EVALUATOR_H_
