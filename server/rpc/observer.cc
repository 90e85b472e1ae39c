#include "server/rpc/observer.h"

#include <google/protobuf/descriptor.h>
#include <grpcpp/server_context.h>

#include <chrono>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "server/rpc/gate.h"
#include "server/web/log.h"

namespace markval {
namespace {

namespace rpc = grpc::experimental;

// A client's own mistakes are for that client to hear of. That includes INTERNAL, with which gRPC
// answers a request that does not parse, before any token is checked.
Level LevelOf(const absl::Status& status) {
  if (absl::IsDataLoss(status) || absl::IsUnavailable(status) || absl::IsUnknown(status))
    return Level::kError;
  return absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status) ||
                 absl::IsResourceExhausted(status)
             ? Level::kWarning
             : Level::kDebug;
}

// A client can call any path, and must not be able to coin a label.
std::string MethodOf(const std::string& path) {
  if (path == "/grpc.health.v1.Health/Check") return "Check";
  const auto* known = google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(
      absl::StrReplaceAll(absl::StripPrefix(path, "/"), {{"/", "."}}));
  return known == nullptr ? "other" : known->name();
}

class Call final : public rpc::Interceptor {
 public:
  Call(rpc::ServerRpcInfo& info, Metrics& metrics)
      : info_(info), method_(MethodOf(info.method())), metrics_(metrics) {
    metrics_.CallBegan();
  }
  ~Call() override {
    if (!ended_) metrics_.CallEnded(method_, "CANCELLED", seconds());
  }

  void Intercept(rpc::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(rpc::InterceptionHookPoints::PRE_SEND_STATUS))
      End(batch->GetSendStatus());
    batch->Proceed();
  }

 private:
  using Clock = std::chrono::steady_clock;

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  void End(const grpc::Status& sent) {
    const absl::Status status(static_cast<absl::StatusCode>(sent.error_code()),
                              sent.error_message());
    const std::string code = absl::StatusCodeToString(status.code());
    ended_ = true;
    metrics_.CallEnded(method_, code, seconds());
    if (!Logs(LevelOf(status))) return;
    Log(LevelOf(status), status.ok() ? "done" : sent.error_message(),
        {{"method", method_},
         {"code", code},
         {"workspace", WorkspaceOf(*info_.server_context()).substr(0, 128)},
         {"peer", info_.server_context()->peer()},
         {"seconds", fmt::format("{:.6f}", seconds())}});
  }

  rpc::ServerRpcInfo& info_;
  const std::string method_;
  Metrics& metrics_;
  const Clock::time_point start_ = Clock::now();
  bool ended_ = false;
};

class Observer final : public rpc::ServerInterceptorFactoryInterface {
 public:
  explicit Observer(Metrics& metrics) : metrics_(metrics) {}

  rpc::Interceptor* CreateServerInterceptor(rpc::ServerRpcInfo* info) override {
    return new Call(*info, metrics_);
  }

 private:
  Metrics& metrics_;
};

}  // namespace

std::unique_ptr<rpc::ServerInterceptorFactoryInterface> MakeObserver(Metrics& metrics) {
  return std::make_unique<Observer>(metrics);
}

}  // namespace markval
