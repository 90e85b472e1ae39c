// A simulator in C++ that trains a session: a reservoir, whose level is a number from 0 to 1.
// Each day brings a random inflow. Water that is released earns money, and a spill costs some.
//
//   markval serve &
//   example_simulator 127.0.0.1:50051 [CERTIFICATE_FILE TOKEN_FILE]

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>
#include <vector>

#include "markval/client.h"
#include "markval/producer.h"

namespace {

constexpr int kLanes = 256;  // Copies of the reservoir, which share each round trip.
constexpr int kDays = 1000;

absl::Status Train(const markval::client::Client& client, const std::string& session) {
  markval::client::Producer producer(client, session);
  std::mt19937 random(1);
  std::vector<double> level(kLanes), next_level(kLanes), reward(kLanes);
  std::vector<int32_t> lane(kLanes);
  for (int i = 0; i < kLanes; ++i) level[lane[i] = i] = 1.0 * i / kLanes;
  for (int day = 0; day < kDays; ++day) {
    const auto reply = producer.Act({.state_vector = level});
    if (!reply.ok()) return reply.status();
    for (int i = 0; i < kLanes; ++i) {
      const double released = std::min(level[i], 0.05 * reply->action(i));
      const double water = level[i] - released + std::exponential_distribution(10.0)(random);
      next_level[i] = std::min(water, 1.0);
      reward[i] = std::sqrt(released) - 2 * (water - next_level[i]);
    }
    const absl::Status sent = producer.Send({.action = {reply->action().data(), kLanes},
                                             .reward = reward,
                                             .lane = lane,
                                             .state_vector = level,
                                             .next_state_vector = next_level});
    if (!sent.ok()) return sent;
    level.swap(next_level);
  }
  return producer.Flush();
}

absl::Status Run(const markval::client::Client& client) {
  const std::string name = "reservoir";
  markval::v1::SessionSpec spec;
  spec.set_name(name);
  spec.mutable_box()->add_low(0);
  spec.mutable_box()->add_high(1);
  spec.set_actions(6);
  spec.set_method("model");
  spec.set_features("grid:21");
  spec.set_gamma(0.95);
  spec.set_epsilon(0.5);
  const absl::Status created = client.CreateSession(spec).status();
  if (!created.ok() && !absl::IsAlreadyExists(created)) return created;  // A later run adds to it.
  if (absl::Status trained = Train(client, name); !trained.ok()) return trained;

  markval::v1::QueryRequest query;
  query.set_session(name);
  for (const double level : {0.1, 0.5, 0.9}) query.add_state_vector(level);
  const auto learned = client.Query(query);
  if (!learned.ok()) return learned.status();
  for (int i = 0; i < query.state_vector_size(); ++i) {
    std::cout << "at level " << query.state_vector(i) << " release " << 0.05 * learned->policy(i)
              << " for a value of " << learned->values(i) << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  markval::client::Options options;
  if (argc > 3) {
    std::getline(std::ifstream(argv[2]), options.tls_ca, '\0');
    std::ifstream(argv[3]) >> options.token;
  }
  const absl::Status status =
      Run(markval::client::Client(argc > 1 ? argv[1] : "127.0.0.1:50051", options));
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
