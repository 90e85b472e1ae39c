// Streams transitions from C++ and prints how many went by in a second. See ingest.py.
//
//   feed ADDRESS FOLDER REPEATS session NAME    through the client library
//   feed ADDRESS FOLDER REPEATS bare ROWS       through a plain stub, ROWS to a message
//
// FOLDER has one file of raw numbers for each column.

#include <chrono>
#include <iostream>

#include "client/cpp/connection.h"
#include "markval/producer.h"
#include "tests/bench/columns.h"

namespace markval {
namespace {

bool SendBare(const std::string& address, const client::TransitionArrays& all, int repeats,
              size_t rows) {
  grpc::ClientContext context;
  const auto stream = v1::SessionService::Stub(client::OpenChannel(address)).Stream(&context);
  v1::StreamRequest request;
  for (size_t sent = 0; sent < repeats * all.reward.size(); sent += rows) {
    const auto put = [&](const auto& column, auto* field) {
      field->Resize(static_cast<int>(rows), {});
      std::copy_n(&column[sent % column.size()], rows, field->mutable_data());
    };
    v1::Transitions& batch = *request.mutable_transitions();
    put(all.state, batch.mutable_state());
    put(all.action, batch.mutable_action());
    put(all.reward, batch.mutable_reward());
    put(all.next_state, batch.mutable_next_state());
    put(all.terminated, batch.mutable_terminated());
    stream->Write(request);
  }
  stream->WritesDone();
  return stream->Finish().ok();
}

bool SendToSession(const std::string& address, const client::TransitionArrays& all, int repeats,
                   const std::string& session) {
  client::Producer producer(client::Client(address), session);
  absl::Status status;
  for (int i = 0; i < repeats; ++i) status.Update(producer.Send(all));
  status.Update(producer.Flush());
  return status.ok();
}

int Main(const std::vector<std::string>& arguments) {
  const Columns columns(arguments.at(2));
  const int repeats = std::stoi(arguments.at(3));
  const client::TransitionArrays all{columns.state, columns.action, columns.reward,
                                     columns.next_state, columns.terminated};
  const auto start = std::chrono::steady_clock::now();
  const bool sent = arguments.at(4) == "bare"
                        ? SendBare(arguments[1], all, repeats, std::stoul(arguments.at(5)))
                        : SendToSession(arguments[1], all, repeats, arguments.at(5));
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::cout << static_cast<double>(repeats * all.reward.size()) / seconds.count() << '\n';
  return sent ? 0 : 1;
}

}  // namespace
}  // namespace markval

int main(int argc, char** argv) { return markval::Main({argv, argv + argc}); }
