#include "server/web/site.h"

#include <arpa/inet.h>
#include <gnutls/x509.h>
#include <microhttpd.h>
#include <netdb.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "client/views/views.h"
#include "server/host/names.h"
#include "server/web/log.h"

namespace markval {
namespace {

std::string Value(MHD_Connection* connection, MHD_ValueKind kind, std::string_view name,
                  const char* otherwise = "") {
  const char* value = nullptr;
  size_t size = 0;
  MHD_lookup_connection_value_n(connection, kind, name.data(), name.size(), &value, &size);
  return size > 0 ? std::string(value, size) : otherwise;
}

// A bearer's token, or the password that a browser has asked for.
std::string TokenOf(const std::string& header) {
  if (absl::StartsWithIgnoreCase(header, "bearer ")) return header.substr(7);
  std::string login;
  if (!absl::StartsWithIgnoreCase(header, "basic ") ||
      !absl::Base64Unescape(header.substr(6), &login))
    return "";
  return login.substr(login.find(':') + 1);
}

// Without its port and brackets.
std::string HostOf(const std::string& address) {
  return address.starts_with('[') ? address.substr(1, address.find(']') - 1)
                                  : address.substr(0, address.find(':'));
}

// Another site's script can reach us only under a name that its owner points here.
bool IsOwn(const std::string& host, const std::vector<std::string>& hosts) {
  const auto same = [&](const std::string& own) { return absl::EqualsIgnoreCase(own, host); };
  in6_addr number{};
  return inet_pton(absl::StrContains(host, ':') ? AF_INET6 : AF_INET, host.c_str(), &number) == 1 ||
         same("localhost") || std::ranges::any_of(hosts, same);
}

bool HasTrustedCertificate(MHD_Connection* connection) {
  auto* const session = static_cast<gnutls_session_t>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
  std::string purpose = GNUTLS_KP_TLS_WWW_CLIENT;
  gnutls_typed_vdata_st use{GNUTLS_DT_KEY_PURPOSE_OID,
                            reinterpret_cast<unsigned char*>(purpose.data())};
  unsigned faults = 0;
  return gnutls_certificate_verify_peers(session, &use, 1, &faults) == 0 && faults == 0;
}

}  // namespace

struct Site::Reply {
  static Reply Of(const absl::Status& error) {
    return {absl::IsUnauthenticated(error)    ? 401
            : absl::IsPermissionDenied(error) ? 403
            : absl::IsInvalidArgument(error)  ? 400
                                              : 503,
            std::string(error.message())};
  }

  MHD_Result Send(MHD_Connection* connection) {
    if (code == 401 || code == 403 || code == 421) Log(Level::kWarning, body, {{"method", "HTTP"}});
    MHD_Response* response =
        MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
    if (response == nullptr) return MHD_NO;
    const auto add = [&](const char* name, const std::string& value) {
      MHD_add_response_header(response, name, value.c_str());
    };
    add("Content-Type", fmt::format("{}; charset=utf-8", type));
    add("Cache-Control", "no-store");
    add("X-Content-Type-Options", "nosniff");
    add("X-Frame-Options", "DENY");
    if (code == 401) add("WWW-Authenticate", R"(Basic realm="markval: the password is a token")");
    if (code == 405) add("Allow", "GET, HEAD");
    const MHD_Result queued = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return queued;
  }

  int code;
  std::string body;
  const char* type = "text/plain";
};

absl::StatusOr<std::unique_ptr<Site>> Site::Start(Options options) {
  std::unique_ptr<Site> site(new Site(std::move(options)));
  const Options& own = site->options_;
  const MHD_AccessHandlerCallback handle = [](void* self, MHD_Connection* connection,
                                              const char* path, const char* method,
                                              auto... /*rest*/) {
    try {
      return static_cast<Site*>(self)->Answer(connection, method, path).Send(connection);
    } catch (const std::bad_alloc&) {
      return MHD_NO;
    }
  };
  const bool tls = !own.tls_cert.empty();
  std::vector<MHD_OptionItem> settings = {{MHD_OPTION_CONNECTION_LIMIT, 200},
                                          {MHD_OPTION_CONNECTION_TIMEOUT, 20}};
  for (const auto& [option, text] :
       {std::pair{MHD_OPTION_HTTPS_MEM_CERT, own.tls_cert.c_str()},
        {MHD_OPTION_HTTPS_MEM_KEY, own.tls_key.c_str()},
        {MHD_OPTION_HTTPS_MEM_TRUST, own.client_ca.c_str()},
        {MHD_OPTION_HTTPS_PRIORITIES, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"}}) {
    if (tls && *text != '\0') settings.push_back({option, 0, const_cast<char*>(text)});
  }
  settings.push_back({MHD_OPTION_END});
  const std::string port = own.address.substr(own.address.rfind(':') + 1);
  if (addrinfo* found = nullptr;
      getaddrinfo(HostOf(own.address).c_str(), port.c_str(), nullptr, &found) == 0) {
    const unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
                           MHD_USE_ITC | (tls ? MHD_USE_TLS : 0) |
                           (found->ai_family == AF_INET6 ? MHD_USE_DUAL_STACK : 0);
    site->daemon_ =
        MHD_start_daemon(flags, 0, nullptr, nullptr, handle, site.get(), MHD_OPTION_SOCK_ADDR,
                         found->ai_addr, MHD_OPTION_ARRAY, settings.data(), MHD_OPTION_END);
    freeaddrinfo(found);
  }
  if (site->daemon_ != nullptr) return site;
  return absl::UnavailableError(fmt::format(
      "cannot serve HTTP on {}: it is in use, or not an address of this machine", own.address));
}

Site::~Site() { MHD_stop_daemon(daemon_); }

std::string Site::url() const {
  return fmt::format("{}://{}:{}/", options_.tls_cert.empty() ? "http" : "https",
                     options_.address.substr(0, options_.address.rfind(':')),
                     MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_BIND_PORT)->port);
}

Site::Reply Site::Answer(MHD_Connection* connection, std::string_view method,
                         std::string_view path) const {
  const auto header = [&](const char* name) { return Value(connection, MHD_HEADER_KIND, name); };
  const auto parameter = [&](const char* name, const char* otherwise = "") {
    return Value(connection, MHD_GET_ARGUMENT_KIND, name, otherwise);
  };
  const int socket =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  if (const absl::Status admitted = options_.admit_socket(socket); !admitted.ok())
    return Reply::Of(admitted);
  if (!options_.client_ca.empty() && !HasTrustedCertificate(connection))
    return {403, "the server needs a client certificate from its authority"};
  if (const std::string host = HostOf(header("Host")); !IsOwn(host, options_.hosts))
    return {421,
            fmt::format("the host {} is not this server's; --http-host can add it", Quote(host))};
  const std::string token = TokenOf(header("Authorization"));
  const absl::Status everything = options_.admit(token, "*");
  if (absl::IsUnauthenticated(everything)) return Reply::Of(everything);
  if (method != "GET" && method != "HEAD") return {405, "these pages are read-only"};

  if (path == "/") return {200, views::Page(), "text/html"};
  if (path == "/metrics")
    return everything.ok() ? Reply{200, options_.metrics(), "text/plain; version=0.0.4"}
                           : Reply::Of(everything);
  if (path != "/status.json") return {404, "there are only /, /status.json and /metrics"};

  const std::string workspace = parameter("workspace", "default");
  if (const absl::Status named = CheckName("workspace", workspace); !named.ok())
    return Reply::Of(named);
  // A server with no tokens has let in any text at all, which must not become a header.
  const bool needed = absl::IsUnauthenticated(options_.admit("", "*"));
  const client::Client client(
      options_.channel,
      {.workspace = workspace, .token = needed ? token : "", .timeout = std::chrono::seconds(5)});
  auto view = views::WorkspaceView(client, parameter("session"), parameter("policy"));
  return view.ok() ? Reply{200, *std::move(view), "application/json"} : Reply::Of(view.status());
}

}  // namespace markval
