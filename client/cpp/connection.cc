#include "client/cpp/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <random>
#include <regex>
#include <thread>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace markval::client {

namespace {

bool IsLocal(const std::string& address) {
  static const std::regex local(R"(unix:.*|(localhost|127(\.\d+){3}|\[::1\]):\d+)");
  return std::regex_match(address, local);
}

}  // namespace

bool Patience::Retry(const absl::Status& status) {
  if (!absl::IsUnavailable(status) || !connection_.reached) return false;
  const auto now = std::chrono::steady_clock::now();
  since_ = since_.value_or(now);
  if (now - *since_ >= connection_.options.timeout) return false;
  std::this_thread::sleep_for(
      std::exchange(pause_, std::min(2 * pause_, std::chrono::milliseconds(250))));
  return true;
}

std::string NewId() {
  std::random_device random;
  return absl::StrCat(random(), "-", random(), "-", random());
}

Call::Call(const Connection& connection) : connection_(connection) {
  AddMetadata("markval-workspace", connection.options.workspace);
  if (!connection.options.token.empty())
    AddMetadata("authorization", "Bearer " + connection.options.token);
}

void Call::SetQuick() {
  using Clock = std::chrono::system_clock;
  set_deadline(Clock::now() +
               std::chrono::duration_cast<Clock::duration>(connection_.options.timeout));
}

absl::Status Call::Decode(const grpc::Status& status) const {
  // A proxy resets the stream of a server that has died.
  const grpc::StatusCode code = status.error_code() == grpc::INTERNAL &&
                                        absl::StrContains(status.error_message(), "RST_STREAM")
                                    ? grpc::UNAVAILABLE
                                    : status.error_code();
  if (code != grpc::UNAVAILABLE) connection_.reached = true;
  if (status.ok()) return absl::OkStatus();
  absl::Status result(static_cast<absl::StatusCode>(code), status.error_message());
  for (const auto& [key, value] : GetServerTrailingMetadata()) {
    if (!key.starts_with("markval-")) continue;
    result.SetPayload({key.data(), key.size()},
                      absl::Cord(absl::string_view(value.data(), value.size())));
  }
  return result;
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address, const Options& options) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // It would apply even to localhost.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1'000);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  const bool tls = options.tls || !options.tls_ca.empty() || !options.tls_cert.empty() ||
                   (!options.token.empty() && !IsLocal(address));
  return grpc::CreateCustomChannel(
      address,
      tls ? grpc::SslCredentials({options.tls_ca, options.tls_key, options.tls_cert})
          : grpc::InsecureChannelCredentials(),
      arguments);
}

}  // namespace markval::client
