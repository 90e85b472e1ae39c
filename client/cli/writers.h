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
// The same, after a byte-order mark if any text is not ASCII. Excel needs that to read UTF-8, while
// some programs take it for part of the first header.
void WriteCsvFile(const Table& table, std::ostream& out);

// For a table that comes in parts. Only the first has the header, or in JSON lacks a comma before
// it.
inline constexpr char kByteOrderMark[] = "\xEF\xBB\xBF";
void WriteCsvPart(const Table& part, bool first, std::ostream& out);
void WriteJsonPart(const Table& part, bool first, std::ostream& out);
bool IsAscii(const std::string& text);

// For people.
void WriteText(const Report& report, size_t most_rows, std::ostream& out);

// Text with its control characters escaped, so that it cannot drive a terminal.
std::string Printable(const std::string& text);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_WRITERS_H_
