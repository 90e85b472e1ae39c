#include "server/rpc/columns.h"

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

void PutLabels(const Spaces& spaces, Chunks& chunks, v1::Labels* labels, bool always) {
  if (always || !spaces.states.numbered()) chunks.Put(spaces.states, labels->mutable_states());
  if (always || !spaces.actions.numbered()) chunks.Put(spaces.actions, labels->mutable_actions());
}

}  // namespace markval
