#ifndef MARKVAL_SERVER_CORE_PRISM_PROGRAM_H_
#define MARKVAL_SERVER_CORE_PRISM_PROGRAM_H_

#include "server/core/rules/rules.h"

namespace markval::prism {

// The rules of a model in PRISM's language. `given` has the values of constants, and may have
// others.
absl::StatusOr<rules::Rules> ReadProgram(std::string_view text, const Parameters& given);

}  // namespace markval::prism

#endif  // MARKVAL_SERVER_CORE_PRISM_PROGRAM_H_
