#include "server/rpc/columns.h"

#include "server/rpc/rules.h"

namespace markval {

absl::Status AppendLabels(const v1::Labels& labels, Reason reason, Spaces& spaces) {
  for (const std::string& label : labels.states()) {
    RETURN_IF_ERROR(spaces.states.Append(label, reason));
  }
  for (const std::string& label : labels.actions()) {
    RETURN_IF_ERROR(spaces.actions.Append(label, reason));
  }
  return absl::OkStatus();
}

void PutLabels(const Spaces& spaces, Chunks& chunks, v1::Labels* labels, LabelForm form) {
  const auto put = [&](const Labels& own, auto* texts, v1::Valuations* (v1::Labels::*field)()) {
    const auto valuations = form.valuations ? own.valuations() : nullptr;
    if (!valuations && (form.numbered || !own.numbered())) chunks.Put(own, texts);
    if (!valuations) return;
    v1::Valuations& part = *(labels->*field)();
    part.Clear();
    chunks.Put(valuations->keys, part.mutable_keys());
    if (chunks.first_row() > 0) return;
    const Variables& variables = valuations->variables;
    Encode(variables, part.mutable_variables());
    for (size_t i = 0; i < variables.size(); ++i) {
      part.add_word(static_cast<int32_t>(variables.place(i).word));
      part.add_stride(static_cast<int64_t>(variables.place(i).stride));
    }
  };
  put(spaces.states, labels->mutable_states(), &v1::Labels::mutable_state_valuations);
  put(spaces.actions, labels->mutable_actions(), &v1::Labels::mutable_action_valuations);
}

absl::Status CheckStatesToActOn(const States& states) {
  if (states.size() <= kMostInAReply) return absl::OkStatus();
  return Error(kOverLimit, "there are {} states to act on; the limit is {} a request",
               states.size(), kMostInAReply);
}

Frame Decode(const v1::Frame& frame) {
  Frame columns;
  for (const v1::FrameColumn& given : frame.columns()) {
    FrameColumn& column = columns.emplace_back(given.name());
    Append(column.number, ViewOf(given.number()));
    Append(column.code, ViewOf(given.code()));
    column.text.assign(given.text().begin(), given.text().end());
  }
  return columns;
}

Box Decode(const v1::Box& box) {
  return {{box.low().begin(), box.low().end()}, {box.high().begin(), box.high().end()}};
}

void EncodeAxes(const Spaces& spaces, v1::Box* message) {
  message->Clear();
  Encode(spaces.box, message);
  for (const StateColumn& column : spaces.columns) {
    v1::StateColumn& own = *message->add_columns();
    own.set_name(column.name);
    own.set_of_policy(column.of_policy);
    for (int32_t i = 0; i < column.categories.size(); ++i) own.add_categories(column.categories[i]);
  }
}

void Encode(const Box& box, v1::Box* message) {
  message->mutable_low()->Assign(box.low.begin(), box.low.end());
  message->mutable_high()->Assign(box.high.begin(), box.high.end());
}

void PutObservations(const Model& model, Chunks& chunks, v1::Labels* labels) {
  if (model.sensor && !model.sensor->observations.numbered())
    chunks.Put(model.sensor->observations, labels->mutable_observations());
}

void PutVectors(const pomdp::Vectors& vectors, Chunks& chunks, v1::Vectors* part) {
  part->set_states(vectors.states);
  chunks.Put(vectors.values, part->mutable_values());
  chunks.Put(vectors.action, part->mutable_action());
  chunks.Put(vectors.stage, part->mutable_stage());
}

void PutWeights(const learn::Weights& weights, Chunks& chunks, v1::Weights* part) {
  part->set_features(weights.features);
  chunks.Put(weights.values, part->mutable_values());
  chunks.Put(weights.thin, part->mutable_thin());
}

void PutFeatureModel(const approximate::FeatureModel& model, Chunks& chunks,
                     v1::FeatureModel* part) {
  const SparseRows& rows = model.transitions;
  chunks.Put(model.reward, part->mutable_reward());
  chunks.Put(rows.column, part->mutable_row(), [&](const int32_t& entry) {
    return std::ranges::upper_bound(rows.begin, &entry - rows.column.data()) - rows.begin.begin() -
           1;
  });
  chunks.Put(rows.column, part->mutable_column());
  chunks.Put(rows.value, part->mutable_transition());
}

}  // namespace markval
