#ifndef MARKVAL_SERVER_RPC_COLUMNS_H_
#define MARKVAL_SERVER_RPC_COLUMNS_H_

#include "markval/v1/common.pb.h"
#include "proto/chunks.h"
#include "server/core/array.h"
#include "server/core/error.h"
#include "server/core/model/labels.h"

// Columns and labels, to and from the wire.
namespace markval {

template <typename T>
View<T> ViewOf(const google::protobuf::RepeatedField<T>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

absl::Status AppendLabels(const v1::Labels& labels, Reason reason, Spaces& spaces);

// Sets `labels` to the current chunk's part. Numbered labels are left out unless `always`.
void PutLabels(const Spaces& spaces, Chunks& chunks, v1::Labels* labels, bool always = false);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_COLUMNS_H_
