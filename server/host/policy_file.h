#ifndef MARKVAL_SERVER_HOST_POLICY_FILE_H_
#define MARKVAL_SERVER_HOST_POLICY_FILE_H_

#include <string>
#include <string_view>

#include "server/core/model/policy.h"
#include "server/pool/job.h"

// A policy of any kind as one file. docs/storage.md has the format.
namespace markval {

std::string WritePolicyFile(const Policy& policy);

// Whether these are the first bytes of one.
bool BeginsPolicyFile(std::string_view bytes);
// REQUIRES: they begin as one.
absl::StatusOr<Policy> ReadPolicyFile(std::string_view bytes, Pool& pool);

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_POLICY_FILE_H_
