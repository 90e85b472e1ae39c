// Feeds a learner in process, and prints how many transitions went by in a second. See learn.py.
//
//   learn FOLDER METHOD FEATURES LAMBDA ACTIONS STATES
//
// FOLDER has one file of raw numbers for each column. With 0 STATES they are points of the unit
// square. The time includes the final solve for `lstd`, as its references' does.

#include <chrono>
#include <iostream>

#include "server/core/learn/trainer.h"
#include "tests/bench/columns.h"

namespace markval {
namespace {

int Main(const std::vector<std::string>& arguments) {
  const Columns columns(arguments.at(1));
  const int32_t states = std::stoi(arguments.at(6));
  Spaces spaces{Labels(states), Labels(std::stoi(arguments[5]))};
  if (states == 0) spaces.box = {{0, 0}, {1, 1}};
  const size_t dimension = spaces.box.dimension();
  const learn::Batch batch{{columns.state, columns.state_vector, dimension},
                           columns.action,
                           columns.reward,
                           {columns.next_state, columns.next_state_vector, dimension},
                           columns.terminated};
  Pool pool(2);
  const learn::LearnerOptions options{.method = arguments[2],
                                      .gamma = 0.99,
                                      .features = {arguments[3]},
                                      .lambda = std::stod(arguments[4])};
  const auto trainer = learn::Trainer::Create({options, spaces}, pool).value();

  const auto start = std::chrono::steady_clock::now();
  absl::Status status;
  for (size_t at = 0; at < batch.size(); at += 1 << 14) {
    status.Update(trainer->Apply(0, batch.Part(at, std::min<size_t>(1 << 14, batch.size() - at))));
  }
  Job job(pool);
  if (options.method == "lstd") status.Update(trainer->learner().BeginFit()(job).status());
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::cout << static_cast<double>(batch.size()) / seconds.count() << '\n';
  return status.ok() && trainer->totals().diverged_at == 0 ? 0 : 1;
}

}  // namespace
}  // namespace markval

int main(int argc, char** argv) { return markval::Main({argv, argv + argc}); }
