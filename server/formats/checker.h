#ifndef MARKVAL_SERVER_FORMATS_CHECKER_H_
#define MARKVAL_SERVER_FORMATS_CHECKER_H_

#include <string>
#include <string_view>

#include "server/core/model/model.h"

// The explicit files of the model checkers PRISM and Storm, for chains and MDPs.
namespace markval {

// The text of each, or nothing.
struct Companions {
  bool empty() const {
    return labels.empty() && state_rewards.empty() && transition_rewards.empty();
  }

  std::string labels;
  std::string state_rewards;
  std::string transition_rewards;
};

// Whether text starts as a `.tra` file does.
bool IsExplicit(std::string_view head);
absl::StatusOr<Model> ReadExplicit(std::string_view text, const Companions& companions,
                                   bool normalize);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_CHECKER_H_
