// The C++ producer, under the orders of test_producers.py.
//
//   producer_driver ADDRESS SESSION
//
// Each line of standard input is `flush`, or `send ROWS BAD`, where BAD is the row whose reward is
// NaN, or -1. Each reply is a line with the reason and text of an error, or an empty one.

#include <cmath>
#include <iostream>

#include "markval/producer.h"

int main(int /*argc*/, char** argv) {
  namespace client = markval::client;
  const client::Client server(argv[1]);
  client::Producer producer(server, argv[2]);
  for (std::string order; std::cin >> order; std::cout.flush()) {
    int rows = 0;
    int bad = -1;
    if (order == "send") std::cin >> rows >> bad;
    const std::vector<int32_t> zeros(rows);
    std::vector<double> reward(rows, 1);
    if (bad >= 0) reward[bad] = NAN;
    const absl::Status status =
        order == "send" ? producer.Send({zeros, zeros, reward, zeros}) : producer.Flush();
    if (!status.ok()) std::cout << client::ReasonOf(status) << ' ' << status.message();
    std::cout << '\n';
  }
}
