#include "server/core/prism/scope.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "server/core/rules/evaluator.h"

namespace markval::prism {
namespace {

using rules::Op;
using Type = Scope::Type;

constexpr int kMostDepth = 3000;  // Of expressions with their formulas written out.

Type TypeOf(const Syntax& constant) {
  const std::string_view word = constant[0].size() == 0 ? "int" : constant[0][0].text;
  return word == "int" ? Type::kInt : word == "bool" ? Type::kBool : Type::kDouble;
}

bool Fits(double value, Type type) {
  return type == Type::kBool
             ? value == 0 || value == 1
             : std::isfinite(value) && (type == Type::kDouble || value == std::floor(value));
}

const char* NameOf(Type type) {
  return type == Type::kBool  ? "true or false"
         : type == Type::kInt ? "a whole number"
                              : "a finite number";
}

}  // namespace

void Scope::Declare(const Source& source, const Syntax& file, bool labels) {
  AddSource(source);
  for (const Syntax& one : file.children) {
    if (one.kind == Kind::kConstant) DeclareConstant(one);
    if (one.kind == Kind::kFormula || (labels && one.kind == Kind::kLabel))
      Add(std::string(one[0].text), {&one}, &one[0]);
  }
}

void Scope::DeclareConstant(const Syntax& constant) {
  const std::string name = constant[1].name();
  const auto given = std::ranges::find(given_, name, &Parameter::name);
  Entry entry{&constant};
  if (given != given_.end()) {
    const Type type = TypeOf(constant);
    if (!Fits(given->value, type))
      status_.Update(Error(kBadOption, "the constant {} is {}; it must be {}", name, given->value,
                           NameOf(type)));
    entry.value = {graph_.Input(Op::kParameter, parameters_.size()), type};
    parameters_.push_back(*given);
  } else if (constant.size() < 3) {
    open_.push_back(name);
  }
  Add(name, entry, &constant[1]);
}

void Scope::DeclareVariable(const std::string& name, size_t index, Type type, const Syntax* place) {
  Add(name, {.value = Value{graph_.Input(Op::kState, index), type}}, place);
}

void Scope::Declare(const Variables& variables) {
  for (size_t i = 0; const Variable& variable : variables.list())
    DeclareVariable(variable.name, i++,
                    variable.is_flag()        ? Type::kBool
                    : variable.values.empty() ? Type::kInt
                                              : Type::kDouble);
}

void Scope::Declare(const Model& model) {
  model_ = &model;
  if (const auto states = model.spaces->states.valuations()) Declare(states->variables);
  for (const Parameter& parameter : given_)
    Add(parameter.name, {.value = Value{graph_.Number(parameter.value), Type::kDouble}}, nullptr);
}

void Scope::Add(const std::string& name, const Entry& entry, const Syntax* place) {
  if (!names_.emplace(name, entry).second && place != nullptr)
    Fail(*place, Quote(name) + " is declared twice");
}

absl::Status Scope::CheckGiven(Parameters others) const {
  for (const auto& [name, entry] : names_) {
    if (entry.declaration != nullptr && entry.declaration->kind == Kind::kConstant)
      others.push_back({name});
  }
  return rules::Assign(given_, others);
}

void Scope::Rename(Renaming renaming) {
  if (renaming == renaming_) return;
  renaming_ = std::move(renaming);
  for (auto& [name, entry] : names_) {
    if (entry.declaration != nullptr && entry.declaration->kind == Kind::kFormula)
      entry.value.reset();
  }
}

std::string_view Scope::Renamed(std::string_view name) const {
  const auto other = renaming_.find(name);
  return other == renaming_.end() ? name : other->second;
}

void Scope::Fail(const Syntax& place, std::string_view fault) {
  const char* const first = std::to_address(place.text.begin());
  for (const Source& source : sources_) {
    if (status_.ok() && source.Holds(first)) status_ = source.At(first, fault);
  }
}

Scope::Value Scope::Failed(const Syntax& place, std::string_view fault) {
  Fail(place, fault);
  return {graph_.Number(0), Type::kInt};
}

Scope::Value Scope::Checked(Value value, const Syntax& place, bool truth) {
  if ((value.type == Type::kBool) == truth) return value;
  return Failed(place, truth ? "expected a condition, such as x=1, and found a number"
                             : "expected a number, and found a condition");
}

double Scope::Constant(const Syntax& expression, Type type) {
  const NodeId node = Of(expression, type == Type::kBool).node;
  if (!graph_.IsConstant(node)) Fail(expression, "this must be constant, and it uses a variable");
  if (!status_.ok()) return 0;
  const double value = graph_[node].op == Op::kNumber ? graph_[node].number
                                                      : rules::ValueOf(graph_, parameters_, node);
  if (Fits(value, type)) return value;
  Fail(expression, fmt::format("this is {}; it must be {}", value, NameOf(type)));
  return 0;
}

Scope::Value Scope::Lower(const Syntax& expression) {
  if (!status_.ok() || depth_ > kMostDepth)
    return Failed(expression, "formulas are nested too deeply");
  if (graph_.size() > rules::Graph::kMostNodes)
    return Failed(expression,
                  fmt::format("the model has more than {} operations", rules::Graph::kMostNodes));
  ++depth_;
  Value value{};
  if (expression.kind == Kind::kNumber) {
    double number = 0;
    const bool whole = expression.text.find_first_of(".eE") == std::string_view::npos;
    value = absl::SimpleAtod(expression.name(), &number)
                ? Value{graph_.Number(number), whole ? Type::kInt : Type::kDouble}
                : Failed(expression, "this is not a number");
  } else if (expression.kind == Kind::kNot) {
    value = {graph_.Apply(Op::kNot, Condition(expression[0])), Type::kBool};
  } else if (expression.kind == Kind::kMinus) {
    value = Of(expression[0], /*truth=*/false);
    value.node = graph_.Apply(Op::kSubtract, graph_.Number(0), value.node);
  } else {
    value = expression.kind == Kind::kChain         ? LowerChain(expression)
            : expression.kind == Kind::kConditional ? LowerConditional(expression)
            : expression.kind == Kind::kCall        ? LowerCall(expression)
                                                    : LowerName(expression);
  }
  --depth_;
  return value;
}

// A formula is written out before a module is renamed, so its own name stays.
Scope::Value Scope::LowerName(const Syntax& name) {
  if (name.text == "true" || name.text == "false")
    return {graph_.Number(name.text == "true" ? 1 : 0), Type::kBool};
  auto known = names_.find(name.text);
  if (known == names_.end() || known->second.declaration == nullptr ||
      known->second.declaration->kind != Kind::kFormula)
    known = names_.find(Renamed(name.text));
  if (known == names_.end() && model_ != nullptr) known = names_.find('"' + name.name() + '"');
  if (known != names_.end())
    return known->second.value ? *known->second.value : Expand(known->second, name);
  if (const auto found = InModel(name.name())) return *found;
  if (name.kind == Kind::kQuoted && model_ == nullptr)
    return Failed(name, "a label may be used only in a property");
  std::string fault = fmt::format(
      "{} is not known", Quote(name.kind == Kind::kQuoted ? name.name() : Renamed(name.text)));
  if (model_ == nullptr) return Failed(name, fault);
  if (const auto states = model_->spaces->states.valuations(); states && name.kind == Kind::kName) {
    std::vector<std::string> variables;
    for (const Variable& variable : states->variables.list()) variables.push_back(variable.name);
    fault += rules::Known("variables", variables);
  }
  return Failed(name, fault + rules::Known("labels", model_->set_names));
}

Scope::Value Scope::Expand(Entry& entry, const Syntax& use) {
  const Syntax& declaration = *entry.declaration;
  const bool constant = declaration.kind == Kind::kConstant;
  if (constant && declaration.size() < 3) {
    status_.Update(Error(kBadOption, "the constant {} has no value; give --const {}=...",
                         declaration[1].text, fmt::join(open_, "=...,")));
    return Failed(use, "");
  }
  if (std::exchange(entry.under_way, true))
    return Failed(use, Quote(use.text) + " is defined in terms of itself");
  if (constant) {
    const Renaming outer = renaming_;
    Rename({});
    const Type type = TypeOf(declaration);
    entry.value = {Of(declaration[2], type == Type::kBool).node, type};
    if (type == Type::kInt || !graph_.IsConstant(entry.value->node)) Constant(declaration[2], type);
    Rename(outer);
  } else {
    entry.value = declaration.kind == Kind::kLabel ? Of(declaration[1], /*truth=*/true)
                                                   : Lower(declaration[1]);
  }
  entry.under_way = false;
  return *entry.value;
}

std::optional<Scope::Value> Scope::InModel(const std::string& name) {
  if (model_ == nullptr) return std::nullopt;
  size_t set = std::ranges::find(model_->set_names, name) - model_->set_names.begin();
  if (set == model_->sets.size()) {
    const auto state = model_->spaces->states.Find(name);
    if (!state) return std::nullopt;
    set += named_states_.size();
    named_states_.push_back(*state);
  }
  return Value{graph_.Input(Op::kLabel, set), Type::kBool};
}

// As `on` is in mode=on, where the variable's values are labels.
std::optional<Scope::Value> Scope::LabelOf(Value variable, const Syntax& other) {
  const rules::Node node = graph_[variable.node];
  if (model_ == nullptr || node.op != Op::kState ||
      (other.kind != Kind::kName && other.kind != Kind::kQuoted))
    return std::nullopt;
  const std::vector<std::string>& labels =
      model_->spaces->states.valuations()->variables[node.a].labels;
  const auto label = std::ranges::find(labels, other.name());
  if (label == labels.end() && other.kind == Kind::kQuoted && !labels.empty() &&
      variable.type != Type::kBool)
    return Failed(other, Quote(other.name()) + " is not known" + rules::Known("values", labels));
  if (label == labels.end()) return std::nullopt;
  return Value{graph_.Number(static_cast<double>(label - labels.begin())), variable.type};
}

// So x=0.3 holds where x is the 0.30000000000000004 of a grid.
NodeId Scope::OnGrid(NodeId variable, NodeId number) {
  if (model_ == nullptr || graph_[variable].op != Op::kState || graph_[number].op != Op::kNumber)
    return number;
  const Variable& grid = model_->spaces->states.valuations()->variables[graph_[variable].a];
  const auto index = grid.values.empty() ? std::nullopt : grid.Nearest(graph_[number].number);
  return index ? graph_.Number(grid.Value(*index)) : number;
}

Scope::Value Scope::LowerChain(const Syntax& chain) {
  if (chain[1].text == "=>") {
    NodeId node = Condition(chain.children.back());
    for (size_t i = chain.size() - 1; i > 0; i -= 2)
      node = graph_.Apply(Op::kOr, graph_.Apply(Op::kNot, Condition(chain[i - 2])), node);
    return {node, Type::kBool};
  }
  Value value = Lower(chain[0]);
  for (size_t i = 1; i < chain.size(); i += 2) {
    const std::string_view word = chain[i].text;
    const bool equality = word == "=" || word == "==" || word == "!=";
    const auto label = equality ? LabelOf(value, chain[i + 1]) : std::nullopt;
    const bool truths =
        equality ? value.type == Type::kBool : word == "&" || word == "|" || word == "<=>";
    value = Checked(value, chain, truths);
    value = Binary(chain[i], value, label ? *label : Of(chain[i + 1], truths));
  }
  return value;
}

Scope::Value Scope::Binary(const Syntax& word, Value a, Value b) {
  static const std::map<std::string_view, Op> ops = {
      {"+", Op::kAdd},        {"-", Op::kSubtract}, {"*", Op::kMultiply},   {"/", Op::kDivide},
      {"^", Op::kPower},      {"<", Op::kLess},     {"<=", Op::kLessEqual}, {">", Op::kLess},
      {">=", Op::kLessEqual}, {"=", Op::kEqual},    {"==", Op::kEqual},     {"!=", Op::kEqual},
      {"<=>", Op::kEqual},    {"&", Op::kAnd},      {"|", Op::kOr}};
  const Op op = ops.at(word.text);
  if (word.text[0] == '>') std::swap(a, b);
  if (op >= Op::kLess && op <= Op::kEqual) {
    b.node = OnGrid(a.node, b.node);
    a.node = OnGrid(b.node, a.node);
  }
  const NodeId node = graph_.Apply(op, a.node, b.node);
  if (op >= Op::kLess)
    return {word.text == "!=" ? graph_.Apply(Op::kNot, node) : node, Type::kBool};
  return {node, op == Op::kDivide ? Type::kDouble : std::max(a.type, b.type)};
}

Scope::Value Scope::LowerConditional(const Syntax& conditional) {
  Value value = Lower(conditional.children.back());
  for (size_t i = conditional.size() - 1; i > 0; i -= 2) {
    const NodeId condition = Condition(conditional[i - 2]);
    const Value then = Of(conditional[i - 1], value.type == Type::kBool);
    value = {graph_.Apply(Op::kWhere, condition, then.node, value.node),
             std::max(then.type, value.type)};
  }
  return value;
}

Scope::Value Scope::LowerCall(const Syntax& call) {
  const size_t first = call[0].text == "func" ? 2 : 1;
  const std::string_view name = Renamed(call[first - 1].text);
  const bool extreme = name == "min" || name == "max";
  const size_t wanted = name == "floor" || name == "ceil" || name == "round" ? 1 : 2;
  if (!extreme && wanted == 2 && name != "pow" && name != "mod" && name != "log")
    return Failed(
        call, Quote(name) +
                  " is not a function; they are min, max, floor, ceil, round, pow, mod and log");
  const size_t count = call.size() - first;
  if (extreme ? count < wanted : count != wanted)
    return Failed(call, fmt::format("{} takes {} numbers, and has {}", name, wanted, count));
  Value a = Of(call[first], /*truth=*/false);
  const auto minus = [&](NodeId node) {
    return graph_.Apply(Op::kSubtract, graph_.Number(0), node);
  };
  if (name == "floor") return {graph_.Apply(Op::kFloor, a.node), Type::kInt};
  if (name == "ceil") return {minus(graph_.Apply(Op::kFloor, minus(a.node))), Type::kInt};
  if (name == "round")
    return {graph_.Apply(Op::kFloor, graph_.Sum(a.node, graph_.Number(0.5))), Type::kInt};
  for (size_t i = first + 1; i < call.size(); ++i) {
    const Value b = Of(call[i], /*truth=*/false);
    if (name == "log") {
      const NodeId base = graph_.Apply(Op::kLog, b.node);
      return {graph_.Apply(Op::kDivide, graph_.Apply(Op::kLog, a.node), base), Type::kDouble};
    }
    const Op op = name == "min"   ? Op::kMinimum
                  : name == "max" ? Op::kMaximum
                  : name == "pow" ? Op::kPower
                                  : Op::kModulo;
    a = {graph_.Apply(op, a.node, b.node), std::max(a.type, b.type)};
  }
  return a;
}

}  // namespace markval::prism
