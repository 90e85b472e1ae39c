#ifndef MARKVAL_SERVER_CLUSTER_CHANNEL_H_
#define MARKVAL_SERVER_CLUSTER_CHANNEL_H_

#include <mpi.h>

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "server/link/messages.h"

namespace markval::cluster {

// The ranks' end of the link to their server. The first rank has it as its standard streams.
class Channel {
 public:
  // Sends all else that is printed to standard error.
  Channel();

  // The next command, on all ranks, with its line. Nothing once the server has gone.
  std::optional<std::pair<link::Command, std::string>> Next();
  // The rest do nothing on other ranks.
  void Send(const link::Reply& reply) const;
  void Send(const std::string& line) const;
  // Whether the server has cancelled the command at hand, or has gone.
  bool Interrupted();

 private:
  std::optional<std::string> ReadLine();

  const int output_;
  link::LineReader input_;
  size_t receipts_ = 0;
  std::chrono::steady_clock::time_point next_look_;
  bool interrupted_ = false;
};

// This process's number among all, and how many they are.
int Rank(MPI_Comm ranks);
int Size(MPI_Comm ranks);

// Gives all ranks the text of the one called `from`.
void Broadcast(std::string& text, int from, MPI_Comm ranks);

}  // namespace markval::cluster

#endif  // MARKVAL_SERVER_CLUSTER_CHANNEL_H_
