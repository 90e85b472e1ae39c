// Prints the seconds of each of 2000 round trips for an action. See acting.py.
//
//   act ADDRESS SESSION    through the client library
//   act ADDRESS            through a plain stub

#include <array>
#include <chrono>
#include <iostream>

#include "client/cpp/connection.h"
#include "markval/producer.h"

namespace markval {
namespace {

constexpr std::array kPoint = {0.3, 0.6};

int Time(const std::function<bool()>& trip) {
  std::vector<double> times;
  while (times.size() < 2000) {
    const auto start = std::chrono::steady_clock::now();
    if (!trip()) return 1;
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  for (const double time : times) std::cout << time << '\n';
  return 0;
}

int Main(const std::vector<std::string>& arguments) {
  if (arguments.size() > 2) {
    client::Producer producer(client::Client(arguments[1]), arguments[2]);
    return Time([&] { return producer.Act({.state_vector = kPoint}).ok(); });
  }
  grpc::ClientContext context;
  const auto stream =
      v1::SessionService::Stub(client::OpenChannel(arguments.at(1))).Stream(&context);
  v1::StreamRequest request;
  request.mutable_act_on_vector()->Assign(kPoint.begin(), kPoint.end());
  v1::StreamResponse reply;
  return Time([&] { return stream->Write(request) && stream->Read(&reply); });
}

}  // namespace
}  // namespace markval

int main(int argc, char** argv) { return markval::Main({argv, argv + argc}); }
