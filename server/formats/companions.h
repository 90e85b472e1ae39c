#ifndef MARKVAL_SERVER_FORMATS_COMPANIONS_H_
#define MARKVAL_SERVER_FORMATS_COMPANIONS_H_

#include <map>
#include <string>
#include <vector>

#include "server/formats/frame.h"

namespace markval {

// A second file of a model, or a table that comes as typed columns.
struct Companion {
  bool empty() const { return text.empty() && frames.empty(); }

  std::string text;
  std::vector<Frame> frames;
};

// The fields mean what they do in CreateModelRequest, in model.proto. Each may be empty.
struct Companions {
  std::string labels;
  Companion state_rewards;
  Companion transition_rewards;
  std::map<std::string, std::string> nearby;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_COMPANIONS_H_
