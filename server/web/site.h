#ifndef MARKVAL_SERVER_WEB_SITE_H_
#define MARKVAL_SERVER_WEB_SITE_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

// NOLINTBEGIN(readability-identifier-naming): they are libmicrohttpd's.
struct MHD_Connection;
struct MHD_Daemon;
// NOLINTEND(readability-identifier-naming)

namespace grpc {
class Channel;
}  // namespace grpc

namespace markval {

// The read-only HTTP side of a server: its metrics and its status page. The page's data comes
// through the gRPC API with the visitor's own token, so it shows nothing that the token could not
// ask for.
class Site {
 public:
  struct Options {
    std::string address;             // HOST:PORT.
    std::vector<std::string> hosts;  // What a Host header may name, besides localhost and numbers.
    // PEM text, or nothing.
    std::string tls_cert;
    std::string tls_key;
    std::string client_ca;
    std::shared_ptr<grpc::Channel> channel;
    // Whether the other end of a connection may be served at all.
    std::function<absl::Status(int socket)> admit_socket;
    // Whether a token may read a workspace, where `*` is all of them.
    std::function<absl::Status(const std::string& token, const std::string& workspace)> admit;
    std::function<std::string()> metrics;
  };

  static absl::StatusOr<std::unique_ptr<Site>> Start(Options options);
  // Waits for the requests under way.
  ~Site();
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  std::string url() const;

 private:
  struct Reply;

  explicit Site(Options options) : options_(std::move(options)) {}
  Reply Answer(MHD_Connection* connection, std::string_view method, std::string_view path) const;

  const Options options_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_WEB_SITE_H_
