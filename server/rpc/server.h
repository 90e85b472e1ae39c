#ifndef MARKVAL_SERVER_RPC_SERVER_H_
#define MARKVAL_SERVER_RPC_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace grpc {
class Channel;
class Server;
class ServerBuilder;
class Service;
}  // namespace grpc

namespace markval {

class Host;

struct ServerOptions {
  // HOST:PORT, where port 0 is any free one, or unix:PATH. Empty for a server that only its own
  // process can reach.
  std::string listen;
  // Allows an address that other machines can reach, though nothing is encrypted or authorised.
  bool insecure = false;
  // 0 for as many as there are CPUs to use.
  int workers = 0;
};

// A running gRPC server with health and reflection, and all that it hosts.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  // Gives calls a moment to end, then cancels them.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Where it listens, with the port that it got.
  const std::string& address() const { return address_; }
  int workers() const;
  std::shared_ptr<grpc::Channel> InProcessChannel();

  // Sets the transport's options. Public so that a benchmark's bare server can have the same.
  static void Tune(grpc::ServerBuilder& builder);

 private:
  explicit Server(int workers);

  std::unique_ptr<Host> host_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_SERVER_H_
