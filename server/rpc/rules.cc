#include "server/rpc/rules.h"

#include "server/core/base/memory.h"

namespace markval {
namespace {

using rules::kNone;
using rules::Op;

static_assert(static_cast<int>(Op::kTake) == v1::OPERATION_TAKE &&
              static_cast<int>(Op::kNot) == v1::OPERATION_NOT);

absl::StatusOr<rules::Graph> Decode(const v1::Graph& message) {
  std::vector<rules::Node> nodes;
  for (const v1::Node& given : message.nodes()) {
    const auto op = static_cast<Op>(given.operation());
    if (given.operands_size() != rules::Arity(op)) {
      return Error(kBadModel, "node {} has {} operands; its operation takes {}", nodes.size(),
                   given.operands_size(), rules::Arity(op));
    }
    std::array<int32_t, 3> fields = {given.index(), given.index(), given.size()};
    std::ranges::copy(given.operands(), fields.begin());
    nodes.push_back({op, fields[0], fields[1], fields[2], given.number()});
  }
  return rules::Graph::Create(nodes, {message.table().begin(), message.table().end()});
}

absl::StatusOr<Variables> Decode(const google::protobuf::RepeatedPtrField<v1::Variable>& messages) {
  std::vector<Variable> list;
  for (const v1::Variable& given : messages) {
    list.push_back({given.name(),
                    given.low(),
                    given.size(),
                    {given.values().begin(), given.values().end()},
                    {given.labels().begin(), given.labels().end()}});
  }
  return Variables::Create(std::move(list));
}

}  // namespace

absl::Status Join(const google::protobuf::Message& chunk, google::protobuf::Message& whole) {
  constexpr double kGrowth = 30;  // Of a small message, once it is parsed.
  RETURN_IF_ERROR(ReserveMemory("the rules", kGrowth * static_cast<double>(chunk.ByteSizeLong())));
  whole.MergeFrom(chunk);
  return absl::OkStatus();
}

absl::StatusOr<rules::Rules> Decode(const v1::Rules& message, bool rates) {
  rules::Rules made{.parameters = Decode(message.parameters()),
                    .start = {message.start().begin(), message.start().end()},
                    .rates = rates,
                    .reachable = message.reachable()};
  ASSIGN_OR_RETURN(made.graph, Decode(message.graph()));
  ASSIGN_OR_RETURN(made.states, Decode(message.states()));
  rules::Step& step = std::get<rules::Step>(made.moves);
  ASSIGN_OR_RETURN(step.actions, Decode(message.actions()));
  std::vector<Variable> events;
  for (const v1::Event& event : message.events()) {
    events.push_back({event.name(), 0, event.chances_size()});
    step.chances.emplace_back(event.chances().begin(), event.chances().end());
  }
  ASSIGN_OR_RETURN(step.events, Variables::Create(std::move(events)));
  for (const v1::Update& update : message.updates())
    step.updates.push_back({update.variable(), update.value()});
  if (message.has_allowed()) step.allowed = message.allowed();
  if (message.has_ends()) step.ends = message.ends();
  for (const v1::Reward& reward : message.rewards())
    made.rewards.push_back({reward.name(),
                            reward.has_flow() ? reward.flow() : kNone,
                            {reward.has_step() ? reward.step() : kNone}});
  RETURN_IF_ERROR(made.Check());
  return made;
}

absl::StatusOr<std::optional<rules::Formulas>> Decode(const v1::Formulas& message) {
  if (message.ByteSizeLong() == 0) return std::nullopt;
  ASSIGN_OR_RETURN(rules::Graph graph, Decode(message.graph()));
  return rules::Formulas{std::move(graph), {message.results().begin(), message.results().end()}};
}

Parameters Decode(const google::protobuf::RepeatedPtrField<v1::Parameter>& messages) {
  Parameters parameters;
  for (const v1::Parameter& given : messages) parameters.push_back({given.name(), given.value()});
  return parameters;
}

void Encode(const rules::Progress& progress, v1::BuildProgress* message) {
  message->set_states_done(progress.states_done);
  message->set_states_found(progress.states_found);
  message->set_transitions(progress.transitions);
}

void Encode(const Variables& variables,
            google::protobuf::RepeatedPtrField<v1::Variable>* messages) {
  for (const Variable& variable : variables.list()) {
    v1::Variable& message = *messages->Add();
    message.set_name(variable.name);
    message.set_low(variable.low);
    message.set_size(variable.size);
    message.mutable_values()->Assign(variable.values.begin(), variable.values.end());
    message.mutable_labels()->Assign(variable.labels.begin(), variable.labels.end());
  }
}

}  // namespace markval
