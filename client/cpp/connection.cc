#include "client/cpp/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <regex>
#include <thread>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "proto/process.h"

namespace markval::client {

namespace {

// gRPC's words for a server that is connected and has not answered a ping.
bool IsSilence(const absl::Status& status) {
  return absl::StrContains(status.message(), "keepalive watchdog timeout");
}

}  // namespace

bool IsLocal(const std::string& address) {
  static const std::regex local(R"(unix:.*|(localhost|127(\.\d+){3}|\[::1\]):\d+)");
  return std::regex_match(address, local);
}

absl::Status CheckNotForked() {
  static bool forked = false;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { forked = true; });
  if (!forked) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "this process was forked after a markval client was made, and gRPC cannot be used in it; "
      "fork before making any client, or start the worker with exec");
}

absl::Status Connection::Leave() {
  constexpr std::chrono::duration<double> kLongestWait = std::chrono::seconds(2);
  if (!has_scratch.exchange(false)) return absl::OkStatus();
  Call call(*this);
  call.SetDeadline(std::min(options.timeout, kLongestWait));
  v1::LeaveResponse response;
  return call.Decode(workspaces.Leave(&call, {}, &response));
}

bool Patience::Retry(const absl::Status& status) {
  // Silence has already lasted for the timeout.
  if (!absl::IsUnavailable(status) || !connection_.reached || IsSilence(status)) return false;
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
  AddMetadata("markval-client", connection.id);
  if (connection.local) AddMetadata("markval-process", absl::StrCat(ProcessSpace(), getpid()));
  if (!connection.options.token.empty())
    AddMetadata("authorization", "Bearer " + connection.options.token);
}

void Call::SetDeadline(std::chrono::duration<double> wait) {
  using Clock = std::chrono::system_clock;
  set_deadline(Clock::now() + std::chrono::duration_cast<Clock::duration>(wait));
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
  // The environment's HTTP proxy would otherwise apply even to localhost.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, IsLocal(address) ? 0 : 1);
  // A call of any length ends if the server leaves a ping or a handshake unanswered for the
  // timeout.
  const int timeout = static_cast<int>(1000 * std::clamp(options.timeout.count(), 1.0, 1e6));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, std::min(timeout / 4, 60'000));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, timeout - timeout / 4);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, std::min(timeout, 20'000));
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
