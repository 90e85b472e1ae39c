#include "markval/v1/workspace.grpc.pb.h"
#include "proto/chunks.h"
#include "server/core/base/memory.h"
#include "server/host/backup.h"
#include "server/rpc/call.h"
#include "server/rpc/services.h"

namespace markval {
namespace {

using grpc::ServerContext;

class WorkspaceService final : public v1::WorkspaceService::Service {
 public:
  WorkspaceService(Host& host, Gate& gate) : host_(host), gate_(gate) {}

  grpc::Status Backup(ServerContext* context, const v1::BackupRequest* /*request*/,
                      grpc::ServerWriter<v1::BackupResponse>* writer) override {
    return gate_.Read(context, [&](const std::string& workspace) {
      return WriteBackup(host_, workspace, [&](std::string_view bytes) {
        v1::BackupResponse response;
        for (size_t at = 0; at < bytes.size(); at += Chunks::kBytes) {
          response.mutable_file()->assign(bytes.substr(at, Chunks::kBytes));
          RETURN_IF_ERROR(Send(writer, response));
        }
        return absl::OkStatus();
      });
    });
  }

  grpc::Status Restore(ServerContext* context, grpc::ServerReader<v1::RestoreRequest>* reader,
                       v1::RestoreResponse* response) override {
    return gate_.Write(context, [&](const std::string& workspace) -> absl::Status {
      std::string file;
      RETURN_IF_ERROR(
          ReadRequests<v1::RestoreRequest>(context, reader).ForEach([&](const auto& request) {
            file += request.file();
            return ReserveMemory("the backup", 3.0 * static_cast<double>(file.size()));
          }));
      ASSIGN_OR_RETURN(auto counts, RestoreBackup(host_, workspace, file));
      response->set_models(counts["model"]);
      response->set_policies(counts["policy"]);
      response->set_sessions(counts["session"]);
      return absl::OkStatus();
    });
  }

  grpc::Status Leave(ServerContext* context, const v1::LeaveRequest* /*request*/,
                     v1::LeaveResponse* /*response*/) override {
    return gate_.Write(context, [&](const std::string& /*workspace*/) {
      host_.Leave(OriginOf(*context).client);
      return absl::OkStatus();
    });
  }

 private:
  Host& host_;
  Gate& gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeWorkspaceService(Host& host, Gate& gate) {
  return std::make_unique<WorkspaceService>(host, gate);
}

}  // namespace markval
