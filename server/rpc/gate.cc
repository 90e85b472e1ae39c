#include "server/rpc/gate.h"

#include <condition_variable>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "proto/process.h"
#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/pool/job.h"

namespace markval {
namespace {

std::string Header(const grpc::ServerContextBase& context, const char* name,
                   const char* otherwise = "") {
  const auto found = context.client_metadata().find(name);
  return found == context.client_metadata().end()
             ? otherwise
             : std::string(found->second.begin(), found->second.end());
}

}  // namespace

std::string WorkspaceOf(const grpc::ServerContextBase& context) {
  return Header(context, "markval-workspace", "default");
}

Origin OriginOf(const grpc::ServerContext& context) {
  constexpr size_t kLongestId = 128;
  Origin origin{Header(context, "markval-request").substr(0, kLongestId),
                Header(context, "markval-client").substr(0, kLongestId)};
  const std::string process = Header(context, "markval-process");
  if (const std::string& space = ProcessSpace(); !space.empty() && process.starts_with(space))
    std::ignore = absl::SimpleAtoi(process.substr(space.size()), &origin.process);
  return origin;
}

Gate::Gate(TokenList tokens, PeerCheck check_peer)
    : tokens_(std::move(tokens)),
      check_peer_(std::move(check_peer)),
      watcher_([this](const std::stop_token& stop) { Watch(stop); }) {}

Gate::Visit*& Gate::current() {
  thread_local Visit* visit = nullptr;
  return visit;
}

void Gate::Watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(1),
                                                 [&] { return stop.stop_requested(); })) {
    for (Visit* visit : visits_) {
      int64_t waited = visit->waited;
      if (waited >= 0 && visit->waited.compare_exchange_strong(waited, waited + 1) &&
          waited >= limits().stall)
        visit->context->TryCancel();
    }
  }
}

absl::Status Gate::CheckWrite(const grpc::ServerContext& context,
                              const std::string& workspace) const {
  return tokens_.Check(Header(context, "authorization"), workspace, Access::kWrite);
}

absl::Status Gate::Run(grpc::ServerContext* context, Access access, Handler handler) {
  const std::string workspace = WorkspaceOf(*context);
  if (check_peer_) RETURN_IF_ERROR(check_peer_(context->peer()));
  RETURN_IF_ERROR(tokens_.Check(Header(*context, "authorization"), workspace, access));
  RETURN_IF_ERROR(CheckName("workspace", workspace));
  Visit visit{context};
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(CheckLimit("streams", std::ssize(visits_) + 1, limits().streams));
  visits_.insert(current() = &visit);
  lock.unlock();
  const absl::Cleanup leave = [&] {
    lock.lock();
    visits_.erase(std::exchange(current(), nullptr));
  };
  try {
    const MemoryClaim claim;
    return handler(workspace);
  } catch (const Cancelled&) {
    return Error(kCancelled, "the call was cancelled");
  } catch (const std::bad_alloc&) {
    return Error(kOverLimit,
                 "the server does not have the memory for this request, within its limit `memory`");
  }
}

grpc::Status Gate::Pass(grpc::ServerContext* context, Access access, Handler handler) {
  const absl::Status status = Run(context, access, handler);
  if (status.ok()) return grpc::Status::OK;
  context->AddTrailingMetadata("markval-reason", ReasonOf(status));
  if (const auto row = RowOf(status))
    context->AddTrailingMetadata("markval-row", std::to_string(*row));
  // Both enumerations are the canonical codes.
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace markval
