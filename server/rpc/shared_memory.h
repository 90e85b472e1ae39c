#ifndef MARKVAL_SERVER_RPC_SHARED_MEMORY_H_
#define MARKVAL_SERVER_RPC_SHARED_MEMORY_H_

#include <span>

#include "absl/status/status.h"
#include "markval/v1/model.pb.h"

namespace markval {

// Memory through which the program that started the server passes it large requests. That takes two
// copies, where a socket takes five. SharedRequest, in model.proto, has the protocol.
class SharedMemory {
 public:
  SharedMemory() = default;
  ~SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  // Maps the whole of an open file. Until then, every place is refused.
  absl::Status Map(int file);

  // Reads the request at `place`, and hands the place back to the client.
  absl::Status Take(const v1::SharedRequest& place, google::protobuf::Message& request) const;

 private:
  std::span<char> bytes_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_SHARED_MEMORY_H_
