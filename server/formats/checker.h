#ifndef MARKVAL_SERVER_FORMATS_CHECKER_H_
#define MARKVAL_SERVER_FORMATS_CHECKER_H_

#include <string>
#include <string_view>

#include "server/core/model/model.h"
#include "server/formats/companions.h"

// The explicit files of the model checkers PRISM and Storm, for chains and MDPs.
namespace markval {

// Whether text starts as a `.tra` file does.
bool IsExplicit(std::string_view head);
absl::StatusOr<Model> ReadExplicit(std::string_view text, const Companions& companions,
                                   bool normalize, bool rates);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_CHECKER_H_
