#ifndef MARKVAL_SERVER_RPC_POLICY_UPLOAD_H_
#define MARKVAL_SERVER_RPC_POLICY_UPLOAD_H_

#include <memory>
#include <optional>
#include <string>

#include "markval/v1/policy.pb.h"
#include "server/core/pomdp/vectors.h"
#include "server/core/rules/formulas.h"
#include "server/formats/files.h"
#include "server/host/host.h"

namespace markval {

// Gathers the chunks of a PolicySource, whichever call carries them.
class PolicyUpload {
 public:
  // Whether the policy is at once matched to a model, as in ReadOptions.
  enum Use : uint8_t { kOnItsOwn, kForAModel };

  explicit PolicyUpload(Use use = kOnItsOwn) : use_(use) {}

  absl::Status Add(const v1::PolicySource& chunk);
  // Those that were given, if any, which Finish then does not refuse.
  absl::StatusOr<std::optional<rules::Formulas>> TakeFormulas();
  // Null if no chunk held anything.
  absl::StatusOr<std::shared_ptr<const Policy>> Finish(Host& host, const std::string& workspace) &&;

 private:
  const Use use_;
  std::string name_;
  bool uniform_ = false;
  std::optional<PolicyFile> file_;
  std::string saved_;  // In place of that, the bytes of a saved policy.
  pomdp::Vectors vectors_;
  bool has_columns_ = false;
  Array<Policy::Entry> entries_;
  Array<int32_t> stages_;
  Spaces spaces_;
  v1::Formulas formulas_;
  bool has_formulas_ = false;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_POLICY_UPLOAD_H_
