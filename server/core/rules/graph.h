#ifndef MARKVAL_SERVER_CORE_RULES_GRAPH_H_
#define MARKVAL_SERVER_CORE_RULES_GRAPH_H_

#include <cstdint>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/core/base/archive.h"
#include "server/core/model/variables.h"

// Expressions over the variables and parameters of a model.
namespace markval::rules {

// Those up to kTake are numbered, and mean what they do, in Operation, in rules.proto. The numbers
// are stored.
enum class Op : int32_t {  // NOLINT(performance-enum-size): a Node must have no padding.
  kNumber = 1,
  kParameter,
  kState,
  kAction,
  kEvent,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPower,
  kModulo,
  kMinimum,
  kMaximum,
  kLess,
  kLessEqual,
  kEqual,
  kAnd,
  kOr,
  kNot,
  kAbs,
  kFloor,
  kExp,
  kLog,
  kSqrt,
  kSin,
  kCos,
  kWhere,
  kTake,
  // The rest are never sent or stored.
  kLabel,   // 1 in the states of set `a`.
  kIndex,   // Its operand, if that is a whole number from 0 to `number` - 1, and else NaN.
  kSearch,  // The place of its operand in a sorted table, or NaN.
};

// How many operands it has. An input or a number has none.
int Arity(Op op);

using NodeId = int32_t;
inline constexpr NodeId kNone = -1;

// `a`, `b` and `c` are its operands, which come before it. An input has its index in `a`. kTake and
// kSearch use the `c` numbers of the graph's table that start at `b`.
struct Node {
  NodeId operand(int i) const { return i == 0 ? a : i == 1 ? b : c; }

  Op op;
  int32_t a = kNone;
  int32_t b = kNone;
  int32_t c = kNone;
  double number = 0;
};

class Graph {
 public:
  static constexpr size_t kMostNodes = 2'000'000;

  Graph() = default;
  // Refuses nodes that are malformed. Their inputs are checked by CheckInputs.
  static absl::StatusOr<Graph> Create(const std::vector<Node>& nodes, std::vector<double> table);
  // Refuses an input whose index is not below the number of its kind.
  absl::Status CheckInputs(size_t parameters, size_t states, size_t actions, size_t events) const;
  void Exchange(Archive& archive);

  size_t size() const { return nodes_.size(); }
  bool Has(NodeId id) const { return static_cast<size_t>(id) < size(); }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const std::vector<double>& table() const { return table_; }

  // Whether a node depends on a kind of input. kNone depends on nothing.
  bool Uses(NodeId id, Op input) const { return id != kNone && (inputs_[id] & Bit(input)) != 0; }
  bool IsConstant(NodeId id) const {
    return id == kNone || (inputs_[id] & ~Bit(Op::kParameter)) == 0;
  }
  // Flags the nodes that some of `roots` depend on, and those themselves.
  Flags Needed(View<NodeId> roots) const;

  // Each of these gives back the node that an equal call gave before.
  NodeId Number(double number) { return Intern({.op = Op::kNumber, .number = number}); }
  NodeId Input(Op kind, size_t index) { return Intern({kind, static_cast<int32_t>(index)}); }
  NodeId Apply(Op op, NodeId a, NodeId b = kNone, NodeId c = kNone);
  // a + b, where kNone stands for 0.
  NodeId Sum(NodeId a, NodeId b) { return a == kNone ? b : b == kNone ? a : Apply(Op::kAdd, a, b); }
  // The index of `value` among those of a variable, or NaN if it is not one.
  NodeId IndexIn(const Variable& variable, NodeId value);

 private:
  static uint32_t Bit(Op op) { return uint32_t{1} << static_cast<int>(op); }
  NodeId Intern(const Node& node);
  void Append(const Node& node);
  NodeId LookUp(Op op, NodeId operand, View<double> numbers);

  std::vector<Node> nodes_;
  std::vector<double> table_;
  std::vector<uint32_t> inputs_;  // For each node, the kinds that it depends on.
  absl::flat_hash_map<std::tuple<Op, int32_t, int32_t, int32_t, uint64_t>, NodeId> known_;
};

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_GRAPH_H_
