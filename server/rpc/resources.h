#ifndef MARKVAL_SERVER_RPC_RESOURCES_H_
#define MARKVAL_SERVER_RPC_RESOURCES_H_

#include <string>

#include "markval/v1/common.pb.h"
#include "server/host/registry.h"
#include "server/rpc/call.h"

namespace markval {

// The Get, List and Delete handlers of one kind of resource, and the end of its Create.
template <typename T, typename Message>
class Resources {
 public:
  using Describe = void (*)(const std::string& name, const T& resource, Message* message);

  Resources(Gate& gate, Registry<T>& registry, Describe describe)
      : gate_(gate), registry_(registry), describe_(describe) {}

  absl::Status Add(const grpc::ServerContext& context, const std::string& workspace,
                   const std::string& name, const std::shared_ptr<T>& resource, Message* message) {
    ASSIGN_OR_RETURN(const auto added, registry_.Add(workspace, name, resource, OriginOf(context)));
    describe_(added.first, *added.second, message);
    return absl::OkStatus();
  }

  grpc::Status Get(grpc::ServerContext* context, const std::string& name, Message* message) {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto resource, registry_.Get(workspace, name));
      describe_(name, *resource, message);
      return absl::OkStatus();
    });
  }

  grpc::Status List(grpc::ServerContext* context, const v1::Page& which,
                    google::protobuf::RepeatedPtrField<Message>* messages,
                    std::string* next_token) {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto page, registry_.List(workspace, which.size(), which.token()));
      for (const auto& [name, resource] : page.items) describe_(name, *resource, messages->Add());
      *next_token = page.next_token;
      return absl::OkStatus();
    });
  }

  grpc::Status Delete(grpc::ServerContext* context, const std::string& name) {
    return gate_.Write(
        context, [&](const std::string& workspace) { return registry_.Remove(workspace, name); });
  }

 private:
  Gate& gate_;
  Registry<T>& registry_;
  Describe describe_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_RESOURCES_H_
