#ifndef MARKVAL_SERVER_FORMATS_COMPANIONS_H_
#define MARKVAL_SERVER_FORMATS_COMPANIONS_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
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

// The name of a model checker's file without its ending, if it is a file of that kind.
std::optional<std::string_view> StemOfStateRewards(std::string_view name);
std::optional<std::string_view> StemOfTransitionRewards(std::string_view name);

// Of the names in a folder, those that go with a `.tra` file there. They have its own stem, then
// perhaps digits or a dotted part, and then their ending.
struct CompanionNames {
  std::vector<std::string> labels;
  std::vector<std::string> rewards;
};
CompanionNames BesideModel(std::string_view model, const std::vector<std::string>& folder);

// Of the names in a folder, the reward files with the same stem as one there.
std::vector<std::string> BesideRewards(std::string_view rewards, std::vector<std::string> folder);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_COMPANIONS_H_
