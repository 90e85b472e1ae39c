#ifndef MARKVAL_SERVER_FORMATS_CASSANDRA_H_
#define MARKVAL_SERVER_FORMATS_CASSANDRA_H_

#include <string_view>

#include "server/core/model/model.h"

// The model files of Cassandra's pomdp-solve. Errors give the line and column.
namespace markval {

// Whether text starts as a `.pomdp` or `.mdp` file does.
bool IsCassandra(std::string_view head);
absl::StatusOr<Model> ReadCassandra(std::string_view text, bool normalize = false);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_CASSANDRA_H_
