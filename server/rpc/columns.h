#ifndef MARKVAL_SERVER_RPC_COLUMNS_H_
#define MARKVAL_SERVER_RPC_COLUMNS_H_

#include "markval/v1/common.pb.h"
#include "markval/v1/features.pb.h"
#include "markval/v1/policy.pb.h"
#include "proto/chunks.h"
#include "server/core/base/array.h"
#include "server/core/base/error.h"
#include "server/core/learn/estimate.h"
#include "server/core/model/labels.h"
#include "server/core/pomdp/vectors.h"
#include "server/formats/frame.h"

// Columns and labels, to and from the wire.
namespace markval {

template <typename T>
View<T> ViewOf(const google::protobuf::RepeatedField<T>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

// The most states to act on, or numbers of beliefs, in one reply.
inline constexpr size_t kMostInAReply = 1 << 18;

// Keeps the reply to one request under gRPC's limit.
absl::Status CheckStatesToActOn(const States& states);

Frame Decode(const v1::Frame& frame);
Box Decode(const v1::Box& box);
void Encode(const Box& box, v1::Box* message);
// The box, with its columns.
void EncodeAxes(const Spaces& spaces, v1::Box* message);

absl::Status AppendLabels(const v1::Labels& labels, Reason reason, Spaces& spaces);

struct LabelForm {
  bool numbered = false;    // Give them even where each is its index.
  bool valuations = false;  // Give those in their place, where there are any.
};
// Sets `labels` to the current chunk's part.
void PutLabels(const Spaces& spaces, Chunks& chunks, v1::Labels* labels, LabelForm form = {});

void PutObservations(const Model& model, Chunks& chunks, v1::Labels* labels);
void PutVectors(const pomdp::Vectors& vectors, Chunks& chunks, v1::Vectors* part);
void PutWeights(const learn::Weights& weights, Chunks& chunks, v1::Weights* part);
void PutFeatureModel(const approximate::FeatureModel& model, Chunks& chunks,
                     v1::FeatureModel* part);

template <typename Response>
void PutChoices(const std::vector<Choice>& choices, Response& response) {
  Chunks all(choices.size());
  all.Put(choices, response.mutable_action(), &Choice::action);
  all.Put(choices, response.mutable_probability(), &Choice::probability);
}

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_COLUMNS_H_
