#include "server/rpc/call.h"

#include <new>

#include "server/host/names.h"
#include "server/pool/job.h"

namespace markval {
namespace {

absl::Status Run(const grpc::ServerContext& context,
                 absl::FunctionRef<absl::Status(const std::string&)> handler) {
  const auto header = context.client_metadata().find("markval-workspace");
  const std::string workspace = header == context.client_metadata().end()
                                    ? "default"
                                    : std::string(header->second.begin(), header->second.end());
  RETURN_IF_ERROR(CheckName("workspace", workspace));
  try {
    return handler(workspace);
  } catch (const Cancelled&) {
    return Error(kCancelled, "the call was cancelled");
  } catch (const std::bad_alloc&) {
    return Error(kOverLimit, "the server does not have the memory for this request");
  }
}

}  // namespace

grpc::Status Handle(grpc::ServerContext* context,
                    absl::FunctionRef<absl::Status(const std::string& workspace)> handler) {
  const absl::Status status = Run(*context, handler);
  if (status.ok()) return grpc::Status::OK;
  context->AddTrailingMetadata("markval-reason", ReasonOf(status));
  if (const auto row = RowOf(status)) {
    context->AddTrailingMetadata("markval-row", std::to_string(*row));
  }
  // Both enumerations are the canonical codes.
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace markval
