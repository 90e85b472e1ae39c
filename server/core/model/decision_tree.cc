#include "server/core/model/decision_tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "server/core/base/memory.h"

namespace markval::inline model {
namespace {

constexpr size_t kMostLeaves = 8;  // More are no longer read at a glance.

// The variables of the states: their own, the numbers that their labels spell, or their labels.
class Axes {
 public:
  explicit Axes(const Labels& states) : states_(states), valuations_(states.valuations()) {
    ReserveOrThrow(8.0 * states.size() *
                   static_cast<double>(valuations_ ? valuations_->variables.size() : 1));
    Array<double> buffer;
    for (int32_t s = 0; valuations_ && s < states.size(); ++s)
      valuations_->variables.AppendPoint(valuations_->Keys(s, 1, buffer).data(), points_);
    if (!valuations_) points_ = PointsOfLabels(states).value_or(Array<double>());
    by_label_ = points_.empty();
    size_ = by_label_ ? 1 : points_.size() / states.size();
  }

  size_t size() const { return size_; }
  double Value(int32_t state, size_t axis) const {
    return by_label_ ? state : points_[state * size_ + axis];
  }
  // Its values have no order.
  bool IsNominal(size_t axis) const {
    return by_label_ || (valuations_ && !valuations_->variables[axis].labels.empty());
  }
  bool IsFlag(size_t axis) const { return valuations_ && valuations_->variables[axis].is_flag(); }
  std::string Name(size_t axis) const {
    return valuations_  ? valuations_->variables[axis].name
           : size_ == 1 ? "state"
                        : fmt::format("state[{}]", axis);
  }
  std::string Text(size_t axis, double value) const {
    if (!IsNominal(axis)) return fmt::format("{:.10g}", value);
    const auto index = static_cast<int32_t>(value);
    return by_label_ ? states_[index] : valuations_->variables[axis].labels[index];
  }

 private:
  const Labels& states_;
  const std::shared_ptr<const Valuations> valuations_;
  Array<double> points_;
  bool by_label_;
  size_t size_;
};

// The actions of some states. Its purity is their count less their Gini impurity.
class Tally {
 public:
  void Add(int32_t action, double times) {
    double& own = counts_[action];
    squares_ += times * (2 * own + times);
    own += times;
    total_ += times;
  }
  double purity() const { return total_ > 0 ? squares_ / total_ : 0; }
  int32_t Commonest() const {
    std::pair<double, int32_t> best;
    for (const auto& [action, count] : counts_) best = std::max(best, std::pair(count, -action));
    return -best.second;
  }

 private:
  absl::flat_hash_map<int32_t, double> counts_;
  double squares_ = 0;
  double total_ = 0;
};

// Holds if the axis has this value or, if it is ordered, one at least as great.
struct Test {
  size_t axis = 0;
  double value = 0;
  double below = 0;  // The greatest value that was seen to fail it.
  bool holds = true;
};

struct Node {
  std::vector<int32_t> states;
  std::vector<Test> path;
  int32_t action = 0;
  Test split;
  double gain = 0;
  size_t first_child = 0;  // 0 for a leaf.
};

class Fitter {
 public:
  Fitter(const Model& model, View<int32_t> actions, Job& job)
      : model_(model), actions_(actions), job_(job), axes_(model.spaces->states) {}

  DecisionTree Fit() && {
    std::vector<int32_t> choosing;
    for (int32_t s = 0; s < model_.dynamics.states(); ++s) {
      if (model_.dynamics.pairs(s).size() > 1) choosing.push_back(s);
    }
    DecisionTree tree{.actions = {actions_.begin(), actions_.end()}};
    if (choosing.empty()) return {{"there is nothing to choose"}, tree.actions};
    Add(choosing, {});
    for (size_t leaves = 1; leaves < kMostLeaves; ++leaves) {
      const size_t best = std::ranges::max_element(nodes_, {}, &Node::gain) - nodes_.begin();
      if (nodes_[best].gain <= 0) break;
      Split(best);
    }
    for (Node& node : nodes_ | std::views::reverse) {
      const Node* const children = &nodes_[node.first_child];
      if (node.first_child > 0 && children[0].first_child + children[1].first_child == 0 &&
          children[0].action == children[1].action)
        node.first_child = 0;
    }
    std::vector<const Node*> leaves;
    Collect(0, leaves);
    double matched = 0;
    for (const Node* const leaf : leaves) {
      for (const int32_t s : leaf->states) {
        const auto distance = [&](uint32_t pair) {
          return std::abs(model_.action[pair] - leaf->action);
        };
        tree.actions[s] = model_.action[std::ranges::min(model_.dynamics.pairs(s), {}, distance)];
        tree.substitutes |= tree.actions[s] != leaf->action;
        matched += tree.actions[s] == actions_[s] ? 1 : 0;
      }
    }
    tree.share = matched / static_cast<double>(choosing.size());
    tree.lines = Lines(leaves);
    return tree;
  }

 private:
  void Add(std::vector<int32_t> states, std::vector<Test> path) {
    Node& node = nodes_.emplace_back(std::move(states), std::move(path));
    Tally all;
    for (const int32_t s : node.states) all.Add(actions_[s], 1);
    node.action = all.Commonest();
    const double least_gain = 1e-9 * static_cast<double>(node.states.size());  // Above rounding.
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      job_.Poll();
      const auto value = [&](int32_t s) { return axes_.Value(s, axis); };
      std::ranges::sort(node.states, std::greater(), value);
      Tally in;
      Tally out = all;
      const auto move = [&](size_t begin, size_t end, double times) {
        for (size_t i = begin; i < end; ++i) {
          in.Add(actions_[node.states[i]], times);
          out.Add(actions_[node.states[i]], -times);
        }
      };
      for (size_t begin = 0, end = 0; begin < node.states.size(); begin = end) {
        while (end < node.states.size() && value(node.states[end]) == value(node.states[begin]))
          ++end;
        move(begin, end, 1);
        if (const double gain = in.purity() + out.purity() - all.purity();
            gain > node.gain + least_gain) {
          node.gain = gain;
          node.split = {axis, value(node.states[begin]),
                        value(node.states[std::min(end, node.states.size() - 1)])};
        }
        if (axes_.IsNominal(axis)) move(begin, end, -1);
      }
    }
  }

  void Split(size_t parent) {
    nodes_[parent].gain = 0;
    nodes_[parent].first_child = nodes_.size();
    for (const bool holds : {false, true}) {
      Test test = nodes_[parent].split;
      test.holds = holds;
      std::vector<int32_t> states;
      std::ranges::copy_if(nodes_[parent].states, std::back_inserter(states), [&](int32_t s) {
        const double value = axes_.Value(s, test.axis);
        return holds == (axes_.IsNominal(test.axis) ? value == test.value : value >= test.value);
      });
      std::vector<Test> path = nodes_[parent].path;
      path.push_back(test);
      Add(std::move(states), std::move(path));
    }
  }

  void Collect(size_t at, std::vector<const Node*>& leaves) const {
    const size_t first = nodes_[at].first_child;
    if (first == 0) return leaves.push_back(&nodes_[at]);
    Collect(first, leaves);
    Collect(first + 1, leaves);
  }

  // The tests on one axis as a phrase, or nothing.
  std::string Condition(const std::vector<Test>& path, size_t axis) const {
    const std::string name = axes_.Name(axis);
    std::vector<std::string> excluded;
    const Test* from = nullptr;
    const Test* to = nullptr;
    for (const Test& test : path) {
      if (test.axis != axis) continue;
      (test.holds ? from : to) = &test;
      if (!test.holds) excluded.push_back(name + " != " + axes_.Text(axis, test.value));
    }
    if (from == nullptr && to == nullptr) return "";
    if (axes_.IsFlag(axis))
      return (from != nullptr ? from->value == 1 : to->value == 0) ? name : "not " + name;
    const auto text = [&](double value) { return axes_.Text(axis, value); };
    if (from != nullptr && (axes_.IsNominal(axis) || (to != nullptr && to->below == from->value)))
      return name + " = " + text(from->value);
    if (axes_.IsNominal(axis)) return fmt::to_string(fmt::join(excluded, " and "));
    if (to == nullptr) return name + " >= " + text(from->value);
    return (from != nullptr ? text(from->value) + " <= " : "") + name + " < " + text(to->value);
  }

  // The action that would take the most lines is left to the last. Of two, that is the first.
  std::vector<std::string> Lines(const std::vector<const Node*>& leaves) const {
    const auto count = [&](const Node* leaf) {
      return std::ranges::count(leaves, leaf->action, &Node::action);
    };
    const int32_t usual = std::ranges::max(leaves, {}, count)->action;
    std::vector<std::string> lines;
    for (const Node* const leaf : leaves) {
      std::vector<std::string> conditions(axes_.size());
      for (size_t axis = 0; axis < axes_.size(); ++axis)
        conditions[axis] = Condition(leaf->path, axis);
      std::erase(conditions, "");
      if (leaf->action != usual)
        lines.push_back(fmt::format("{} when {}", model_.spaces->actions[leaf->action],
                                    fmt::join(conditions, " and ")));
    }
    lines.push_back(model_.spaces->actions[usual] + (lines.empty() ? " always" : " otherwise"));
    return lines;
  }

  const Model& model_;
  const View<int32_t> actions_;
  Job& job_;
  const Axes axes_;
  std::vector<Node> nodes_;  // Each after its parent.
};

}  // namespace

DecisionTree FitTree(const Model& model, View<int32_t> actions, Job& job) {
  return Fitter(model, actions, job).Fit();
}

}  // namespace markval::inline model
