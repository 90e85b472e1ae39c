#include "server/rpc/owner.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "server/core/base/error.h"

namespace markval {
namespace {

// One end of a connection, in network byte order. An IPv4 address is in its IPv6 form.
struct End {
  in6_addr address{};
  uint16_t port = 0;
};

End EndOf(const std::string& host, int port) {
  const std::string bare =
      absl::StrReplaceAll(host, {{"[", ""}, {"]", ""}, {"%5B", ""}, {"%5D", ""}});
  End end{.port = htons(port)};
  const bool v6 = bare.find(':') != std::string::npos;
  inet_pton(AF_INET6, (v6 ? bare : "::ffff:" + bare).c_str(), &end.address);
  return end;
}

// `name` is getsockname or getpeername.
End EndOf(int socket, decltype(getsockname)* name) {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } address{.v6{}};
  socklen_t size = sizeof address;
  name(socket, &address.any, &size);
  if (address.any.sa_family != AF_INET) return {address.v6.sin6_addr, address.v6.sin6_port};
  End end = EndOf("0.0.0.0", ntohs(address.v4.sin_port));
  end.address.s6_addr32[3] = address.v4.sin_addr.s_addr;
  return end;
}

// The user whose socket is connected from `client` to `server`; see sock_diag(7).
std::optional<uid_t> UserOf(const End& client, const End& server) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST}, {AF_INET6, IPPROTO_TCP}};
  inet_diag_sockid& id = request.body.id;
  id = {.idiag_sport = client.port,
        .idiag_dport = server.port,
        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  std::memcpy(id.idiag_src, &client.address, sizeof client.address);
  std::memcpy(id.idiag_dst, &server.address, sizeof server.address);
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  const bool answered = send(kernel, &request, sizeof request, 0) > 0 &&
                        recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                        reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
  close(kernel);
  // A socket that no process holds any more is reported as root's. One that merely listens on the
  // client's port is not the client.
  if (!answered || reply.body.idiag_inode == 0 || reply.body.idiag_state == TCP_LISTEN)
    return std::nullopt;
  return reply.body.idiag_uid;
}

absl::Status CheckOwner(const End& client, const End& server) {
  const std::optional<uid_t> user = UserOf(client, server);
  if (user == geteuid()) return absl::OkStatus();
  return Error(kForbidden,
               "the server admits only the user who runs it, and {}; that user can admit others by "
               "starting it with --tokens, or everyone on the machine with --all-users",
               user ? "the caller is another" : "cannot tell who the caller is");
}

}  // namespace

absl::Status CheckPeerIsOwner(const std::string& peer, const std::string& host, int port) {
  if (!peer.starts_with("ipv")) return absl::OkStatus();
  const size_t first = peer.find(':') + 1;  // As in ipv4:127.0.0.1:40000.
  const size_t last = peer.rfind(':');
  int peer_port = 0;
  std::ignore = absl::SimpleAtoi(peer.substr(last + 1), &peer_port);
  return CheckOwner(EndOf(peer.substr(first, last - first), peer_port), EndOf(host, port));
}

absl::Status CheckPeerIsOwner(int socket) {
  return CheckOwner(EndOf(socket, getpeername), EndOf(socket, getsockname));
}

}  // namespace markval
