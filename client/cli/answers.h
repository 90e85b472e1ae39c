#ifndef MARKVAL_CLIENT_CLI_ANSWERS_H_
#define MARKVAL_CLIENT_CLI_ANSWERS_H_

#include "client/cli/report.h"
#include "client/views/views.h"

namespace markval::cli {

// What the commands `solve` and `evaluate` show of an answer, to which it refers.
Report Describe(const views::Solved& solved, const Arguments& arguments);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_ANSWERS_H_
