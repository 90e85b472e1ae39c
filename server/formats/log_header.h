#ifndef MARKVAL_SERVER_FORMATS_LOG_HEADER_H_
#define MARKVAL_SERVER_FORMATS_LOG_HEADER_H_

#include <vector>

#include "server/formats/episode_order.h"
#include "server/formats/table.h"

// Which column of a log is which.
namespace markval::log_header {

enum LogColumn : uint8_t {
  kState,
  kAction,
  kReward,
  kNextState,  // In the log of a POMDP, the observation.
  kTerminated,
  kDone,
  kTruncated,
  kContinues,
  kStarts,
  kProbability,
  kEpisode,
  kStep,
  kPolicy,  // These two are there only if the user has named the first.
  kNextPolicy
};

std::vector<Column> Columns(bool points, bool observations);

struct Layout {
  Header header;
  std::vector<int> order;  // The positions of the columns of a Moment.
  LogShape shape;
  bool limits_in_info = false;  // The column kTruncated has each step's info, as a printed dict.
};

// Finds the columns that order the rows. Refuses a header that lacks a column while it has an
// unknown one that could be it, since a log without that column means something else.
absl::StatusOr<Layout> Interpret(Header header, const TableStart& start, size_t dimension);

}  // namespace markval::log_header

#endif  // MARKVAL_SERVER_FORMATS_LOG_HEADER_H_
