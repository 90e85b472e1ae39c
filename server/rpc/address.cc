#include "server/rpc/address.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "absl/strings/numbers.h"

namespace markval {
namespace {

bool IsLoopback(const std::string& host) {
  in_addr v4{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "[::1]";
}

// gRPC would replace the file of a running server without a word.
bool SocketInUse(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM, 0);
  const bool used = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return used;
}

}  // namespace

absl::StatusOr<std::string> ListeningAddress(const char* option, const std::string& listen,
                                             bool open) {
  if (listen.starts_with("unix:")) {
    if (!SocketInUse(listen.substr(5))) return listen;
    return absl::UnavailableError(fmt::format("cannot listen on {}: it is in use", listen));
  }
  const size_t colon = listen.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(listen.substr(colon + 1), &port) ||
      port > 65535) {
    return Error(kBadOption, "{} is {}; it must be like 127.0.0.1:50051", option, Quote(listen));
  }
  std::string host = listen.substr(0, colon);
  // The name stands for two addresses, and gRPC is content to get either.
  if (host == "localhost") host = "127.0.0.1";
  if (!IsLoopback(host) && !open) {
    return Error(kBadOption,
                 "{} is {}, which other machines may reach; give --tls-cert and --tls-key "
                 "with --tokens or --client-ca, or use 127.0.0.1, or pass --insecure",
                 option, Quote(listen));
  }
  return fmt::format("{}:{}", host, port);
}

}  // namespace markval
