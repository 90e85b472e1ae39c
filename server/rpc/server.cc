#include "server/rpc/server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <malloc.h>
#include <sys/stat.h>

#include <mutex>

#include "server/pool/machine.h"
#include "server/rpc/address.h"
#include "server/rpc/observer.h"
#include "server/rpc/owner.h"
#include "server/rpc/services.h"
#include "server/web/log.h"
#include "server/web/site.h"

namespace markval {

namespace {

std::shared_ptr<grpc::ServerCredentials> Credentials(const ServerOptions& options) {
  if (options.tls_cert.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls(
      options.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = options.client_ca;
  tls.pem_key_cert_pairs = {{options.tls_key, options.tls_cert}};
  return grpc::SslServerCredentials(tls);
}

bool AdmitsOnlyItsOwner(const ServerOptions& options) {
  return options.tokens.empty() && options.client_ca.empty() && !options.insecure &&
         !options.all_users;
}

// Starts listening. A Unix socket gets its permissions from the mask, as it is made.
std::unique_ptr<grpc::Server> Listen(grpc::ServerBuilder& builder, const ServerOptions& options) {
  if (!options.listen.starts_with("unix:") || !(AdmitsOnlyItsOwner(options) || options.all_users))
    return builder.BuildAndStart();
  const mode_t usual = umask(options.all_users ? 0 : 077);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  umask(usual);
  return server;
}

}  // namespace

Server::Server() = default;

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
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 50);
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  static std::once_flag once;
  std::call_once(once, [] {
    grpc_init();  // Never undone: shutting gRPC down can wait ten seconds for one of its threads.
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });

  for (const std::string& setting : options.limits) RETURN_IF_ERROR(SetLimit(setting));
  ASSIGN_OR_RETURN(TokenList tokens, TokenList::Parse(options.tokens));
  const bool tls = !options.tls_cert.empty();
  if (!tls && !options.client_ca.empty())
    return Error(kBadOption, "--client-ca needs --tls-cert and --tls-key");
  grpc::ServerBuilder builder;
  Tune(builder);
  std::string address;
  std::unique_ptr<Server> server(new Server);
  const bool open =
      options.insecure || (tls && (!options.tokens.empty() || !options.client_ca.empty()));
  std::string http;
  if (options.http.starts_with("unix:")) return Error(kBadOption, "--http must be HOST:PORT");
  if (!options.http.empty()) {
    ASSIGN_OR_RETURN(http, ListeningAddress("--http", options.http, open));
  }
  if (!options.listen.empty()) {
    ASSIGN_OR_RETURN(address, ListeningAddress("--listen", options.listen, open));
    builder.AddListeningPort(address, Credentials(options), &server->port_);
  }
  if (!options.log_level.empty()) StartLog(options.log_level);
  std::unique_ptr<Store> store;
  if (!options.data.empty()) {
    ASSIGN_OR_RETURN(store, Store::Open(options.data));
  }
  server->host_ = std::make_unique<Host>(
      options.workers > 0 ? options.workers : UsableCpus(), std::move(store),
      [](const std::string& fault) { Log(Level::kError, fault); },
      std::make_unique<link::Cluster>(options.cluster, options.data));
  server->metrics_ = std::make_unique<Metrics>(*server->host_);
  std::vector<decltype(MakeObserver(*server->metrics_))> observers;
  observers.push_back(MakeObserver(*server->metrics_));
  builder.experimental().SetInterceptorCreators(std::move(observers));
  Gate::PeerCheck check_peer;
  if (AdmitsOnlyItsOwner(options)) {
    check_peer = [host = address.substr(0, address.rfind(':')), &port = server->port_](
                     const std::string& peer) { return CheckPeerIsOwner(peer, host, port); };
  }
  server->gate_ = std::make_unique<Gate>(std::move(tokens), std::move(check_peer));
  server->memory_ = std::make_unique<SharedMemory>();
  if (options.shared_memory >= 0) RETURN_IF_ERROR(server->memory_->Map(options.shared_memory));
  server->services_.push_back(MakeModelService(*server->host_, *server->gate_, *server->memory_));
  for (const auto make :
       {MakePolicyService, MakeSessionService, MakeSolverService, MakeWorkspaceService})
    server->services_.push_back(make(*server->host_, *server->gate_));
  for (const auto& service : server->services_) builder.RegisterService(service.get());
  server->server_ = Listen(builder, options);
  if (!server->server_) {
    return absl::UnavailableError(
        fmt::format("cannot listen on {}: it is in use, or not an address of this machine{}",
                    options.listen, tls ? ", or the certificate and key are not a PEM pair" : ""));
  }
  server->address_ = address.ends_with(":0")
                         ? address.substr(0, address.size() - 1) + std::to_string(server->port_)
                         : address;
  if (!http.empty()) RETURN_IF_ERROR(server->StartSite(options, http));
  Log(Level::kInfo,
      fmt::format("listening on {} with {} workers", server->address_,
                  server->host_->pool().size()),
      {{"data", options.data}, {"http", server->site_ ? server->site_->url() : ""}});
  return server;
}

absl::Status Server::StartSite(const ServerOptions& options, const std::string& address) {
  const auto admit = [this](const std::string& token, const std::string& workspace) {
    return gate_->tokens().Check(token.empty() ? "" : "bearer " + token, workspace, Access::kRead);
  };
  const auto admit_socket = [only_owner = AdmitsOnlyItsOwner(options)](int socket) {
    return only_owner ? CheckPeerIsOwner(socket) : absl::OkStatus();
  };
  ASSIGN_OR_RETURN(site_,
                   Site::Start({address, options.http_hosts, options.tls_cert, options.tls_key,
                                options.client_ca, InProcessChannel(), admit_socket, admit,
                                [this] { return metrics_->Scrape(); }}));
  return absl::OkStatus();
}

Server::~Server() {
  if (!server_) return;
  Log(Level::kInfo, "stopping");
  server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
}

std::shared_ptr<grpc::Channel> Server::InProcessChannel() {
  return server_->InProcessChannel(grpc::ChannelArguments());
}

}  // namespace markval
