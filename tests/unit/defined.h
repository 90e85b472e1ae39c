#ifndef MARKVAL_TESTS_UNIT_DEFINED_H_
#define MARKVAL_TESTS_UNIT_DEFINED_H_

#include "server/core/question/definition.h"
#include "server/formats/umb.h"

// Small models that are given by their rules, for tests and fuzzers.
namespace markval {

// A walk with choices, two rewards and a label.
inline constexpr const char* kWalkProgram = R"(mdp
const int N = 4;
const double up = 0.4;
formula inside = x > 0 & x < N;
global tired : bool;
module walk
  x : [0..N] init 2;
  [step] inside -> up : (x'=x+1) + 1-up : (x'=x-1);
  [] inside & !tired -> (x'=min(x+2, N)) & (tired'=true);
endmodule
label "top" = x = N;
rewards "steps" [step] true : 1; endrewards
rewards "height" true : x / 2; endrewards
)";

// Two queues in a row, in continuous time. The second is a renamed copy of the first, so a customer
// passes between them at the product of their rates.
inline constexpr const char* kQueuesProgram = R"(ctmc
const int N = 3;
module first
  n : [0..N];
  [arrive] n < N -> 1 : (n'=n+1);
  [pass] n > 0 -> 3 : (n'=n-1);
endmodule
module second = first [n=m, arrive=pass, pass=leave] endmodule
rewards true : n + m; endrewards
)";

// A stock below `size` grows by an order of 0 or 1, and falls by a demand of 0, 1 or 2. Each unit
// held pays the parameter `pay`.
inline Definition StockRules(int64_t size) {
  using enum rules::Op;
  rules::Rules made{.parameters = {{"pay", 2}}, .start = {1}};
  made.states = Variables::Create({{"stock", 0, size}}).value();
  rules::Graph& graph = made.graph;
  auto& step = std::get<rules::Step>(made.moves);
  step.actions = Variables::Create({{"order", 0, 2}}).value();
  step.events = Variables::Create({{"demand", 0, 3}}).value();
  step.chances = {{graph.Number(0.5), graph.Number(0.3), graph.Number(0.2)}};
  const rules::NodeId stock = graph.Input(kState, 0);
  const rules::NodeId held = graph.Apply(kAdd, stock, graph.Input(kAction, 0));
  const rules::NodeId left = graph.Apply(kSubtract, held, graph.Input(kEvent, 0));
  step.updates = {{0, graph.Apply(kMaximum, left, graph.Number(0))}};
  step.allowed = graph.Apply(kLess, held, graph.Number(static_cast<double>(size)));
  made.rewards = {{.earned = {graph.Apply(kMultiply, stock, graph.Input(kParameter, 0))}}};
  return {.rules = Archive::Save(made)};
}

inline Model Defined(Definition definition, Pool& pool, bool build = true) {
  Job job(pool);
  return question::Define(std::move(definition), build, job).value();
}

inline std::string UmbOf(const Model& model) {
  std::string file;
  WriteUmb(model, [&](std::string_view bytes) {
    file += bytes;
    return absl::OkStatus();
  }).IgnoreError();
  return file;
}

}  // namespace markval

#endif  // MARKVAL_TESTS_UNIT_DEFINED_H_
