#ifndef MARKVAL_CLIENT_CPP_CONNECTION_H_
#define MARKVAL_CLIENT_CPP_CONNECTION_H_

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "markval/v1/model.grpc.pb.h"
#include "markval/v1/policy.grpc.pb.h"
#include "markval/v1/session.grpc.pb.h"
#include "markval/v1/solve.grpc.pb.h"

// The client library's own plumbing; not for its users.
namespace markval::client {

struct Connection {
  std::string workspace;
  v1::ModelService::Stub models;
  v1::PolicyService::Stub policies;
  v1::SessionService::Stub sessions;
  v1::SolverService::Stub solver;
};

// The context of one call in a connection's workspace.
class Call : public grpc::ClientContext {
 public:
  explicit Call(const Connection& connection) {
    AddMetadata("markval-workspace", connection.workspace);
  }

  // The call's outcome, with markval's trailers as payloads.
  absl::Status Decode(const grpc::Status& status) const;
};

// A channel with the options that markval servers expect.
std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address);

}  // namespace markval::client

#endif  // MARKVAL_CLIENT_CPP_CONNECTION_H_
