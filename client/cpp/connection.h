#ifndef MARKVAL_CLIENT_CPP_CONNECTION_H_
#define MARKVAL_CLIENT_CPP_CONNECTION_H_

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "markval/options.h"
#include "markval/v1/model.grpc.pb.h"
#include "markval/v1/policy.grpc.pb.h"
#include "markval/v1/session.grpc.pb.h"
#include "markval/v1/solve.grpc.pb.h"
#include "markval/v1/workspace.grpc.pb.h"

// The client library's own plumbing; not for its users.
namespace markval::client {

// Text that no other call of this will give.
std::string NewId();

// Fails in a process that was forked from one that had made a client. gRPC's threads and locks do
// not survive a fork, so a call there could hang.
absl::Status CheckNotForked();

struct Connection {
  // Frees the scratch resources that were made through it. It makes one try, and a brief one.
  absl::Status Leave();
  // To be called before creating a resource of this name.
  void WillCreate(const std::string& name) { has_scratch = has_scratch || name.empty(); }

  Options options;
  bool local;  // The server may be on this machine.
  std::shared_ptr<grpc::Channel> channel;
  v1::ModelService::Stub models;
  v1::PolicyService::Stub policies;
  v1::SessionService::Stub sessions;
  v1::SolverService::Stub solver;
  v1::WorkspaceService::Stub workspaces;
  const std::string id = NewId();
  mutable std::atomic<bool> reached = false;
  std::atomic<bool> has_scratch = false;
};

// Says whether to try again, after a pause.
class Patience {
 public:
  explicit Patience(const Connection& connection) : connection_(connection) {}
  bool Retry(const absl::Status& status);

 private:
  const Connection& connection_;
  std::optional<std::chrono::steady_clock::time_point> since_;
  std::chrono::milliseconds pause_{10};
};

// The context of one call in a connection's workspace.
class Call : public grpc::ClientContext {
 public:
  explicit Call(const Connection& connection);

  // Gives it the deadline of a quick call.
  void SetQuick() { SetDeadline(connection_.options.timeout); }
  void SetDeadline(std::chrono::duration<double> wait);
  // The call's outcome, with markval's trailers as payloads.
  absl::Status Decode(const grpc::Status& status) const;

 private:
  const Connection& connection_;
};

// Whether an address is a Unix socket or on loopback.
bool IsLocal(const std::string& address);

// A channel with the options that markval servers expect.
std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address, const Options& options = {});

}  // namespace markval::client

#endif  // MARKVAL_CLIENT_CPP_CONNECTION_H_
