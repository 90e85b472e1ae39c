#include "server/rpc/policy_upload.h"

#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/host/policy_file.h"
#include "server/rpc/columns.h"
#include "server/rpc/rules.h"

namespace markval {
namespace {

// Labels for all the indices that one field of `entries` holds.
Labels Numbered(const Array<Policy::Entry>& entries, int32_t Policy::Entry::* field) {
  int32_t last = 0;
  for (const Policy::Entry& entry : entries) last = std::max(last, entry.*field);
  return Labels(std::min(last, kMaxStates - 1) + 1);
}

}  // namespace

absl::Status PolicyUpload::Add(const v1::PolicySource& chunk) {
  if (!chunk.name().empty()) name_ = chunk.name();
  uniform_ |= chunk.uniform();
  has_columns_ |= chunk.has_columns();
  has_formulas_ |= chunk.has_formulas();
  RETURN_IF_ERROR(Join(chunk.formulas(), formulas_));
  if (!saved_.empty() || (!file_ && BeginsPolicyFile(chunk.file()))) {
    RETURN_IF_ERROR(ReserveMemory("the policy",
                                  4.0 * static_cast<double>(saved_.size() + chunk.file().size())));
    saved_ += chunk.file();
  } else if (!chunk.file().empty() || chunk.has_frame()) {
    if (!file_) {
      file_.emplace(
          ReadOptions{.columns = {chunk.file_columns().begin(), chunk.file_columns().end()},
                      .exact_labels = chunk.exact_labels(),
                      .for_a_model = use_ == kForAModel});
    }
    RETURN_IF_ERROR(file_->Feed(chunk.file()));
    RETURN_IF_ERROR(file_->Feed(Decode(chunk.frame())));
  }
  vectors_.states = std::max(vectors_.states, chunk.vectors().states());
  Append(vectors_.values, ViewOf(chunk.vectors().values()));
  Append(vectors_.action, ViewOf(chunk.vectors().action()));
  Append(vectors_.stage, ViewOf(chunk.vectors().stage()));
  const v1::PolicyColumns& columns = chunk.columns();
  const int size = columns.state_size();
  if (columns.action_size() != size ||
      (columns.probability_size() != size && columns.probability_size() != 0)) {
    return Error(kBadPolicy,
                 "state, action and probability have {}, {} and {} entries; they must "
                 "match",
                 size, columns.action_size(), columns.probability_size());
  }
  Append(stages_, ViewOf(columns.stage()));
  for (int i = 0; i < size; ++i) {
    entries_.push_back({columns.state(i), columns.action(i),
                        columns.probability().empty() ? 1 : columns.probability(i)});
  }
  return AppendLabels(chunk.labels(), kBadPolicy, spaces_);
}

absl::StatusOr<std::optional<rules::Formulas>> PolicyUpload::TakeFormulas() {
  return Decode(std::exchange(formulas_, {}));
}

absl::StatusOr<std::shared_ptr<const Policy>> PolicyUpload::Finish(
    Host& host, const std::string& workspace) && {
  const bool has_vectors = vectors_.states > 0 || !vectors_.values.empty();
  const auto given = {has_vectors,  !name_.empty(), uniform_, file_ || !saved_.empty(),
                      has_columns_, has_formulas_};
  if (std::ranges::count(given, true) > 1) {
    return Error(
        kBadPolicy,
        "a policy is given by only one of name, uniform, file, columns, vectors and formulas");
  }
  if (formulas_.ByteSizeLong() > 0)
    return Error(
        kBadPolicy,
        "a policy that is a function can only be evaluated, simulated or followed in training");
  if (!name_.empty()) return host.policies().Get(workspace, name_);
  Policy policy{.uniform = uniform_};
  if (!saved_.empty()) {
    ASSIGN_OR_RETURN(policy, ReadPolicyFile(saved_, host.pool()));
  } else if (file_) {
    ASSIGN_OR_RETURN(policy, std::move(*file_).Finish());
  } else if (has_vectors) {
    ASSIGN_OR_RETURN(policy,
                     pomdp::MakeVectorPolicy(std::move(vectors_), std::move(spaces_.actions)));
  } else if (has_columns_) {
    std::shared_ptr<Spaces> spaces;
    if (spaces_.states.size() > 0 || spaces_.actions.size() > 0) {
      if (spaces_.states.size() == 0) spaces_.states = Numbered(entries_, &Policy::Entry::state);
      if (spaces_.actions.size() == 0) spaces_.actions = Numbered(entries_, &Policy::Entry::action);
      spaces = std::make_shared<Spaces>(std::move(spaces_));
    }
    if (!stages_.empty() && stages_.size() != entries_.size())
      return Error(kBadPolicy, "stage has {} entries and state has {}; they must match",
                   stages_.size(), entries_.size());
    ASSIGN_OR_RETURN(policy, MakePolicy(std::move(entries_), stages_, std::move(spaces)));
  } else if (!uniform_) {
    return nullptr;
  }
  return std::make_shared<const Policy>(std::move(policy));
}

}  // namespace markval
