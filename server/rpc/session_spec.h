#ifndef MARKVAL_SERVER_RPC_SESSION_SPEC_H_
#define MARKVAL_SERVER_RPC_SESSION_SPEC_H_

#include "markval/v1/session.pb.h"
#include "server/host/session.h"

// A session's options and description, to and from the wire.
namespace markval {

// `model` is the one that the spec names, or null.
absl::StatusOr<SessionOptions> Decode(const v1::SessionSpec& given,
                                      std::shared_ptr<const Model> model);
void Encode(const learn::Range& range, v1::Range* message);

// All but the history.
void DescribeSession(const std::string& name, const Session& session, v1::Session* message);
void AddHistory(const Session& session, v1::Session* message);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_SESSION_SPEC_H_
