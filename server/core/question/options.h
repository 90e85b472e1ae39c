#ifndef MARKVAL_SERVER_CORE_QUESTION_OPTIONS_H_
#define MARKVAL_SERVER_CORE_QUESTION_OPTIONS_H_

#include <initializer_list>
#include <string_view>

#include "server/core/question/question.h"

// Which options go with which kinds of question.
namespace markval::question {

using Names = std::initializer_list<std::string_view>;

// Refuses the first option that was given and is not among those that `kind` takes. A name may also
// be that of a group: "uncertainty", "constraints", "changes", or "spread" for it and quantiles.
absl::Status CheckTakes(const Options& options, std::string_view kind, Names names);
// Refuses the first of these options or groups that was given.
absl::Status CheckLacks(const Options& options, std::string_view kind, Names names);

// Refuses a number that is out of its range, whatever the question.
absl::Status CheckNumbers(const Options& options);

}  // namespace markval::question

#endif  // MARKVAL_SERVER_CORE_QUESTION_OPTIONS_H_
