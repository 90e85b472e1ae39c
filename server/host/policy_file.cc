#include "server/host/policy_file.h"

#include "absl/strings/numbers.h"
#include "server/core/learn/exchange.h"
#include "server/store/bytes.h"

namespace markval {
namespace {

constexpr std::string_view kHeading = "markval policy ";

std::string Seal(std::string_view body) { return fmt::format("{:08x}", Checksum(body)); }

}  // namespace

std::string WritePolicyFile(const Policy& policy) {
  const std::string body = Pack(Archive::Save(policy));
  std::string bytes;
  AppendPiece(fmt::format("{}{}", kHeading, kFormatVersion), bytes);
  AppendPiece(body, bytes);
  AppendPiece(Seal(body), bytes);
  return bytes;
}

bool BeginsPolicyFile(std::string_view bytes) {
  return TakePiece(bytes).value_or("").starts_with(kHeading);
}

absl::StatusOr<Policy> ReadPolicyFile(std::string_view bytes, Pool& pool) {
  const std::string version(TakePiece(bytes).value_or(kHeading).substr(kHeading.size()));
  if (uint32_t format = 0; !absl::SimpleAtoi(version, &format) || format > kFormatVersion) {
    return Error(kBadFile,
                 "the policy has format {}, from a newer markval; this one reads up to {}",
                 Quote(version), kFormatVersion);
  }
  const std::string_view body = TakePiece(bytes).value_or("");
  if (TakePiece(bytes).value_or("") != Seal(body) || !bytes.empty())
    return Error(kBadFile, "the policy file is cut short or damaged: its checksum does not match");
  ASSIGN_OR_RETURN(const Snapshot snapshot, Unpack(body));
  Policy policy;
  if (const absl::Status status = Archive::Load(snapshot, policy, &pool); !status.ok())
    return Error(kBadFile, "the policy file is damaged: {}", std::string(status.message()));
  return policy;
}

}  // namespace markval
