#ifndef MARKVAL_SERVER_STORE_SALVAGE_H_
#define MARKVAL_SERVER_STORE_SALVAGE_H_

#include <string>

#include "server/store/database.h"

// Finds damage to the structure of a store, and rebuilds the store around it.
namespace markval {

// Reads every page, and checks each index against its table. Fails with kDamaged and the first
// fault.
absl::Status CheckStructure(Database& database);

// Copies all that can be read of a `damaged` store of some `format` into a `fresh`, empty one.
//
// Each row's key is held twice, in its table and in an index, so one fault leaves one true copy.
// A row whose key is known but whose contents are lost is kept with a checksum that cannot match:
// its resource is then reported as damaged, and never passed over.
absl::Status Salvage(Database& damaged, int64_t format, Database& fresh);

}  // namespace markval

#endif  // MARKVAL_SERVER_STORE_SALVAGE_H_
