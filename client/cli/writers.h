#ifndef MARKVAL_CLIENT_CLI_WRITERS_H_
#define MARKVAL_CLIENT_CLI_WRITERS_H_

#include <ostream>
#include <string>

#include "client/cli/report.h"

// The formats in which a report is written.
namespace markval::cli {

// If `saved`, a file has the list already.
void WriteJson(const Report& report, bool to_file, bool saved, std::ostream& out);
void WriteCsv(const Table& table, std::ostream& out);
// For people.
void WriteText(const Report& report, size_t most_rows, std::ostream& out);

// Text with its control characters escaped, so that it cannot drive a terminal.
std::string Printable(const std::string& text);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_WRITERS_H_
