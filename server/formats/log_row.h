#ifndef MARKVAL_SERVER_FORMATS_LOG_ROW_H_
#define MARKVAL_SERVER_FORMATS_LOG_ROW_H_

#include <array>
#include <cmath>
#include <cstdint>

#include "server/formats/times.h"

namespace markval {

// One row of a log, with its labels as indices. The points of a box are kept beside it.
struct LogRow {
  bool has_action() const { return action >= 0; }
  bool ends() const { return terminated || truncated; }

  int64_t line = 0;
  double reward = 0;
  double probability = 0;
  int32_t state = 0;
  int32_t action = 0;      // -1 in a row that only says where its episode stopped.
  int32_t next_state = 0;  // Or the observation.
  bool terminated = false;
  bool truncated = false;
  bool starts = false;  // It begins an episode, whatever came before.
};

// When a row happened, from up to three columns, the coarsest first.
struct Moment {
  static constexpr size_t kColumns = 3;

  // Under one of the readings of TimeReadings. Only the first column may have several.
  std::array<double, 3> Under(int reading) const { return {first[reading], rest[0], rest[1]}; }
  bool Fits(int reading) const { return !std::isnan(first[reading]); }

  TimeReadings first{};
  std::array<double, 2> rest{};
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_LOG_ROW_H_
