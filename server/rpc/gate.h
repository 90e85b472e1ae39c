#ifndef MARKVAL_SERVER_RPC_GATE_H_
#define MARKVAL_SERVER_RPC_GATE_H_

#include <grpcpp/server_context.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "absl/functional/function_ref.h"
#include "server/host/names.h"
#include "server/rpc/tokens.h"

namespace markval {

// What every call passes through. Each has a thread of its own, which may block: that is the
// back-pressure on its client, and holds up nobody else. Thread-safe.
class Gate {
 public:
  using Handler = absl::FunctionRef<absl::Status(const std::string& workspace)>;

  struct Visit {
    grpc::ServerContext* context;
    // The seconds that it has been waiting on its client, if it is.
    std::atomic<int64_t> waited = -1;
  };

  // While one of these lasts, its call is cancelled if the limit `stall` goes by.
  class Waiting {
   public:
    explicit Waiting(Visit* visit = current()) : visit_(visit) { visit_->waited = 0; }
    ~Waiting() { visit_->waited = -1; }
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;

   private:
    Visit* visit_;
  };

  // Judges a caller by its address, as gRPC names it.
  using PeerCheck = std::function<absl::Status(const std::string& peer)>;

  // With no `check_peer`, only the tokens judge callers.
  Gate(TokenList tokens, PeerCheck check_peer);

  const TokenList& tokens() const { return tokens_; }

  // Each runs a handler if the caller may, and encodes its error or exception.
  grpc::Status Read(grpc::ServerContext* context, Handler handler) {
    return Pass(context, Access::kRead, handler);
  }
  grpc::Status Write(grpc::ServerContext* context, Handler handler) {
    return Pass(context, Access::kWrite, handler);
  }
  // For a call that only sometimes writes.
  absl::Status CheckWrite(const grpc::ServerContext& context, const std::string& workspace) const;

  // The call that this thread handles.
  static Visit*& current();

 private:
  grpc::Status Pass(grpc::ServerContext* context, Access access, Handler handler);
  absl::Status Run(grpc::ServerContext* context, Access access, Handler handler);
  void Watch(const std::stop_token& stop);

  const TokenList tokens_;
  const PeerCheck check_peer_;
  std::mutex mutex_;
  std::set<Visit*> visits_;
  std::jthread watcher_;
};

std::string WorkspaceOf(const grpc::ServerContextBase& context);
Origin OriginOf(const grpc::ServerContext& context);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_GATE_H_
