#ifndef MARKVAL_SERVER_FORMATS_DIALECT_H_
#define MARKVAL_SERVER_FORMATS_DIALECT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "server/formats/header.h"

namespace markval {

// Where a table starts in its file, and how its cells are parted.
struct Dialect {
  char delimiter = ',';  // A space stands for any run of them.
  int64_t line = 1;      // Of the header.
  // The file's head from the header on. Where the header is a comment, as np.savetxt writes it, it
  // is here a row like the others.
  std::string text;
  bool has_comments = false;
  int named = 0;  // How many of the columns the header names.
};

// The header is the first line that names the most columns, under the delimiter that does that.
// Where the table `may_be_matrix`, a line that names the next line's state counts as naming two.
Dialect FindDialect(std::string_view head, const std::vector<Column>& columns,
                    const Renames& renames, bool may_be_matrix);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_DIALECT_H_
