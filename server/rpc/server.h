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

class Gate;
class Host;
class Metrics;
class SharedMemory;
class Site;

struct ServerOptions {
  // HOST:PORT, where port 0 is any free one, or unix:PATH. Empty for a server that only its own
  // process can reach.
  std::string listen;
  // Allows an address that other machines can reach without TLS and a credential.
  bool insecure = false;
  // With no tokens or client certificates, admits every user of this machine and not only this one.
  bool all_users = false;
  // 0 for as many as there are CPUs to use.
  int workers = 0;
  // The folder for named resources. Empty to keep them in memory only.
  std::string data;
  // Each is NAME=VALUE.
  std::vector<std::string> limits;
  // The text of each of these files, or nothing.
  std::string tls_cert;
  std::string tls_key;
  std::string client_ca;
  std::string tokens;
  // HOST:PORT for metrics and the status page, if any, and the names that visitors may know it by.
  std::string http;
  std::vector<std::string> http_hosts;
  // The lowest level to log, or empty for no log.
  std::string log_level;
  // An open file through which models may be uploaded, or -1.
  int shared_memory = -1;
  // The shell command that starts the ranks of a cluster, or empty for none.
  std::string cluster;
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
  std::shared_ptr<grpc::Channel> InProcessChannel();

  // Sets the transport's options. Public so that a benchmark's bare server can have the same.
  static void Tune(grpc::ServerBuilder& builder);

 private:
  Server();
  absl::Status StartSite(const ServerOptions& options, const std::string& address);

  int port_ = 0;  // It is set before the first call can come.
  std::unique_ptr<Host> host_;
  std::unique_ptr<Metrics> metrics_;
  std::unique_ptr<Gate> gate_;
  std::unique_ptr<SharedMemory> memory_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Site> site_;
  std::string address_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_SERVER_H_
