#include "server/rpc/server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <malloc.h>

#include <mutex>

#include "server/pool/cpus.h"
#include "server/rpc/address.h"
#include "server/rpc/services.h"

namespace markval {

Server::Server(int workers) : host_(std::make_unique<Host>(workers)) {
  for (const auto make :
       {MakeModelService, MakePolicyService, MakeSessionService, MakeSolverService}) {
    services_.push_back(make(*host_));
  }
}

void Server::Tune(grpc::ServerBuilder& builder) {
  // By default malloc hands gRPC's buffers back after each message, and faults them in for the
  // next.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);   // NOLINT(concurrency-mt-unsafe)
  mallopt(M_TRIM_THRESHOLD, 64 << 20);  // NOLINT(concurrency-mt-unsafe)
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A whole chunk fits one frame, and a sender need not wait to start the next.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20);
  // Notice a client that has vanished, and let clients check on us likewise.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  static std::once_flag once;
  std::call_once(once, [] {
    grpc_init();  // Never undone: shutting gRPC down can wait ten seconds for one of its threads.
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });

  grpc::ServerBuilder builder;
  Tune(builder);
  std::string address;
  int port = 0;
  if (!options.listen.empty()) {
    ASSIGN_OR_RETURN(address, ListeningAddress(options.listen, options.insecure));
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  }
  std::unique_ptr<Server> server(new Server(options.workers > 0 ? options.workers : UsableCpus()));
  for (const auto& service : server->services_) builder.RegisterService(service.get());
  server->server_ = builder.BuildAndStart();
  if (!server->server_) {
    return absl::UnavailableError(fmt::format(
        "cannot listen on {}: it is in use, or not an address of this machine", options.listen));
  }
  server->address_ = address.ends_with(":0")
                         ? address.substr(0, address.size() - 1) + std::to_string(port)
                         : address;
  return server;
}

Server::~Server() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
}

int Server::workers() const { return host_->pool().size(); }

std::shared_ptr<grpc::Channel> Server::InProcessChannel() {
  return server_->InProcessChannel(grpc::ChannelArguments());
}

}  // namespace markval
