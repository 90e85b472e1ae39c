// What gRPC alone costs: a server with markval's messages and transport options that does no work.
// It prints its address, and runs until its standard input ends.

#include <grpcpp/grpcpp.h>

#include <iostream>

#include "markval/v1/session.grpc.pb.h"
#include "server/rpc/server.h"

namespace markval {
namespace {

class Sink final : public v1::SessionService::Service {
  grpc::Status Stream(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::StreamResponse, v1::StreamRequest>* stream) override {
    for (v1::StreamRequest request; stream->Read(&request);) {
      const int states = request.act_on_size() + request.act_on_vector_size();
      if (states > 0) stream->Write({});
    }
    return grpc::Status::OK;
  }

  grpc::Status GetSession(grpc::ServerContext* /*context*/,
                          const v1::GetSessionRequest* /*request*/,
                          v1::GetSessionResponse* /*response*/) override {
    return grpc::Status::OK;
  }
};

}  // namespace
}  // namespace markval

int main() {
  markval::Sink sink;
  grpc::ServerBuilder builder;
  markval::Server::Tune(builder);
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  const auto server = builder.RegisterService(&sink).BuildAndStart();
  std::cerr << "listening on 127.0.0.1:" << port << '\n';
  std::cin.get();
}
