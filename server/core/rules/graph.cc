#include "server/core/rules/graph.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace markval::rules {

int Arity(Op op) {
  if (op <= Op::kEvent || op == Op::kLabel) return 0;
  return op <= Op::kOr ? 2 : op == Op::kWhere ? 3 : 1;
}

absl::StatusOr<Graph> Graph::Create(const std::vector<Node>& nodes, std::vector<double> table) {
  if (nodes.size() > kMostNodes)
    return Error(kOverLimit, "the rules have {} operations; the limit is {}", nodes.size(),
                 kMostNodes);
  Graph graph;
  graph.table_ = std::move(table);
  for (const Node& node : nodes) {
    const auto bad = [&](const char* fault) {
      return Error(kBadModel, "node {} {}", graph.size(), fault);
    };
    if (node.op < Op::kNumber || node.op > Op::kTake) return bad("has no known operation");
    for (int i = 0; i < Arity(node.op); ++i) {
      if (!graph.Has(node.operand(i))) return bad("needs operands that come before it");
    }
    if (node.op == Op::kTake &&
        (node.b < 0 || node.c < 1 || int64_t{node.b} + node.c > std::ssize(graph.table_)))
      return bad("takes from numbers that are not in the table");
    graph.Append(node);
  }
  return graph;
}

absl::Status Graph::CheckInputs(size_t parameters, size_t states, size_t actions,
                                size_t events) const {
  for (const Node& node : nodes_) {
    if (node.op < Op::kParameter || node.op > Op::kEvent) continue;
    const size_t count = node.op == Op::kParameter ? parameters
                         : node.op == Op::kState   ? states
                         : node.op == Op::kAction  ? actions
                                                   : events;
    if (static_cast<size_t>(node.a) < count) continue;
    return Error(kBadModel, "node {} has index {}, and there are {} inputs of its kind",
                 &node - nodes_.data(), node.a, count);
  }
  return absl::OkStatus();
}

void Graph::Exchange(Archive& archive) {
  archive("nodes", nodes_);
  archive("table", table_);
  if (!archive.loading()) return;
  auto checked = Create(nodes_, std::move(table_));
  if (archive.Require(checked.status())) *this = *std::move(checked);
}

Flags Graph::Needed(View<NodeId> roots) const {
  Flags needed(size(), 0);
  for (const NodeId root : roots) {
    if (root != kNone) needed[root] = 1;
  }
  for (size_t id = size(); id-- > 0;) {
    for (int i = 0; needed[id] && i < Arity(nodes_[id].op); ++i) needed[nodes_[id].operand(i)] = 1;
  }
  return needed;
}

NodeId Graph::Apply(Op op, NodeId a, NodeId b, NodeId c) {
  const auto is = [&](double number) {
    return nodes_[b].op == Op::kNumber && nodes_[b].number == number;
  };
  if (((op == Op::kAdd || op == Op::kSubtract) && is(0)) || (op == Op::kMultiply && is(1)))
    return a;
  return Intern({op, a, b, c});
}

NodeId Graph::IndexIn(const Variable& variable, NodeId value) {
  const std::vector<double>& values = variable.values;
  if (values.empty()) {
    const NodeId index = Apply(Op::kSubtract, value, Number(static_cast<double>(variable.low)));
    return Intern({.op = Op::kIndex, .a = index, .number = static_cast<double>(variable.size)});
  }
  if (std::ranges::is_sorted(values)) return LookUp(Op::kSearch, value, values);
  std::vector<double> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](double i) { return values[static_cast<size_t>(i)]; });
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  return LookUp(Op::kTake, LookUp(Op::kSearch, value, sorted), order);
}

NodeId Graph::LookUp(Op op, NodeId operand, View<double> numbers) {
  const auto first = static_cast<int32_t>(table_.size());
  table_.insert(table_.end(), numbers.begin(), numbers.end());
  return Intern({op, operand, first, static_cast<int32_t>(numbers.size())});
}

NodeId Graph::Intern(const Node& node) {
  const auto [known, is_new] = known_.try_emplace(
      {node.op, node.a, node.b, node.c, std::bit_cast<uint64_t>(node.number)}, size());
  if (is_new) Append(node);
  return known->second;
}

void Graph::Append(const Node& node) {
  uint32_t inputs = Arity(node.op) == 0 && node.op != Op::kNumber ? Bit(node.op) : 0;
  for (int i = 0; i < Arity(node.op); ++i) inputs |= inputs_[node.operand(i)];
  nodes_.push_back(node);
  inputs_.push_back(inputs);
}

}  // namespace markval::rules
