#include "server/core/rules/evaluator.h"

#include <algorithm>

#include "server/core/base/memory.h"

namespace markval::rules {

// Turns nodes into instructions. A column is used again once its last reader has run, so that most
// stay in the nearest cache.
class Evaluator::Compiler {
 public:
  Compiler(Evaluator& made, const Graph& graph, const Keyed& keyed, size_t lanes)
      : made_(made), graph_(graph), keyed_(keyed), lanes_(RoundUp(lanes, kPadding)) {}

  void Compile(const Parameters& parameters, View<NodeId> roots) {
    made_.zero_ = {Allocate(kPadding)};
    made_.columns_.resize(graph_.size());
    const Flags needed = graph_.Needed(roots);
    std::vector<NodeId> ids;
    for (NodeId id = 0; graph_.Has(id); ++id) {
      if (needed[id]) ids.push_back(id);
    }
    std::ranges::stable_sort(ids, {}, [&](NodeId id) { return Stage(id); });
    last_reader_.resize(graph_.size(), kNone);
    for (const NodeId id : ids) {
      for (int i = 0; i < Arity(graph_[id].op); ++i) {
        const NodeId operand = graph_[id].operand(i);
        last_reader_[operand] = Stage(operand) == Stage(id) ? id : kNone;
      }
    }
    for (const NodeId root : roots) {
      if (root != kNone) last_reader_[root] = kNone;
    }
    for (const NodeId id : ids) graph_.IsConstant(id) ? AddConstant(id, parameters) : Add(id);
  }

 private:
  enum : uint8_t { kConstant, kEarly, kOfAction, kLate };

  int Stage(NodeId id) const {
    if (!graph_.Uses(id, Op::kAction)) return graph_.IsConstant(id) ? kConstant : kEarly;
    const bool alone = !graph_.Uses(id, Op::kState) && !graph_.Uses(id, Op::kEvent);
    return keyed_.one_action && alone ? kOfAction : kLate;
  }

  // Aligned, so that no vector straddles two cache lines.
  double* Allocate(size_t size) {
    constexpr size_t kBlock = 1 << 12;
    if (size > left_) {
      left_ = std::max(size, std::min(kBlock, 16 * lanes_));
      allocated_ += static_cast<double>(left_ * sizeof(double));
      ReserveOrThrow(allocated_);
      std::vector<double>& block = made_.storage_.emplace_back(left_ + kPadding);
      const auto address = reinterpret_cast<uintptr_t>(block.data()) / sizeof(double);
      next_ = block.data() + (RoundUp(address, kPadding) - address);
    }
    left_ -= size;
    return std::exchange(next_, next_ + size);
  }

  Column Input(Op kind, size_t index) {
    double*& column = made_.inputs_[{kind, index}];
    if (column == nullptr) column = Allocate(lanes_);
    return {column, SIZE_MAX};
  }

  Instruction InstructionOf(const Node& node, double* out) const {
    const auto operand = [&](int i) { return made_[i < Arity(node.op) ? node.operand(i) : kNone]; };
    Instruction in{node.op, out, operand(0), operand(1), operand(2), nullptr, node.number};
    if (node.op != Op::kTake && node.op != Op::kSearch) return in;
    in.table = &graph_.table()[node.b];
    in.size = node.c;
    return in;
  }

  void AddConstant(NodeId id, const Parameters& parameters) {
    const Node& node = graph_[id];
    double* const out = Allocate(kPadding);
    made_.columns_[id] = {out};
    if (Arity(node.op) == 0) {
      std::fill_n(out, kPadding, node.op == Op::kNumber ? node.number : parameters[node.a].value);
      return;
    }
    const Instruction in = InstructionOf(node, out);
    Execute(&in, 1, kPadding);
  }

  void Add(NodeId id) {
    const Node& node = graph_[id];
    const Variables* const variables = node.op == Op::kState    ? keyed_.states
                                       : node.op == Op::kAction ? keyed_.actions
                                       : node.op == Op::kEvent  ? keyed_.events
                                                                : nullptr;
    if (Arity(node.op) == 0 && variables == nullptr) {
      made_.columns_[id] = Input(node.op, node.a);
      last_reader_[id] = kNone;
      return;
    }
    for (int i = 0; i < Arity(node.op); ++i) {
      const NodeId operand = node.operand(i);
      if (last_reader_[operand] != id) continue;
      last_reader_[operand] = kNone;
      spare_.push_back(const_cast<double*>(made_[operand].data));
    }
    const bool once = Stage(id) == kOfAction;
    if (once) last_reader_[id] = kNone;
    if (once || spare_.empty()) spare_.push_back(Allocate(once ? kPadding : lanes_));
    Instruction in = InstructionOf(node, spare_.back());
    spare_.pop_back();
    made_.columns_[id] = {in.out, once ? 0 : SIZE_MAX};
    std::vector<Instruction>& stage = once                  ? made_.of_action_
                                      : Stage(id) == kEarly ? made_.early_
                                                            : made_.late_;
    if (variables == nullptr) return stage.push_back(in);

    const Variable& variable = (*variables)[node.a];
    in.op = Op::kState;
    in.a = Input(node.op, variables->place(node.a).word);
    in.stride = variables->place(node.a).stride;
    in.size = static_cast<double>(variable.size);
    in.low = static_cast<double>(variable.low);
    stage.push_back(in);
    if (!variable.values.empty())
      stage.push_back({Op::kTake, in.out, made_[id], in.b, in.c, variable.values.data(), in.size});
  }

  Evaluator& made_;
  const Graph& graph_;
  const Keyed keyed_;
  const size_t lanes_;
  std::vector<NodeId> last_reader_;  // kNone for a node whose column must last.
  std::vector<double*> spare_;
  double* next_ = nullptr;
  size_t left_ = 0;
  double allocated_ = 0;
};

Evaluator::Evaluator(const Graph& graph, const Parameters& parameters, const Keyed& keyed,
                     View<NodeId> roots, size_t most_lanes) {
  Compiler(*this, graph, keyed, most_lanes).Compile(parameters, roots);
}

void Evaluator::SetKeys(Op kind, View<double> keys, size_t words, size_t repeats) {
  for (size_t word = 0; word < words; ++word) {
    double* out = input(kind, word);
    if (out == nullptr) continue;
    if (words == 1 && repeats == 1) {
      std::ranges::copy(keys, out);
      continue;
    }
    for (size_t at = word; at < keys.size(); at += words) out = std::fill_n(out, repeats, keys[at]);
  }
}

double ValueOf(const Graph& graph, const Parameters& parameters, NodeId node, View<double> state,
               View<double> action, View<double> event) {
  Evaluator evaluator(graph, parameters, {}, {&node, 1}, 1);
  for (const auto& [kind, values] :
       {std::pair(Op::kState, state), {Op::kAction, action}, {Op::kEvent, event}})
    evaluator.SetKeys(kind, values, values.size());
  evaluator.Run(1);
  return evaluator[node][0];
}

}  // namespace markval::rules
