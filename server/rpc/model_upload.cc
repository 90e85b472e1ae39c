#include "server/rpc/model_upload.h"

#include <malloc.h>

#include "absl/strings/strip.h"
#include "server/core/base/limits.h"
#include "server/core/model/outcomes.h"
#include "server/core/model/sensor.h"
#include "server/core/question/definition.h"
#include "server/formats/files.h"
#include "server/rpc/columns.h"
#include "server/rpc/rules.h"
#include "server/rpc/table_upload.h"

namespace markval {
namespace {

TextSink Into(std::string& text) {
  return [&text](std::string_view more) {
    text += more;
    return absl::OkStatus();
  };
}

absl::StatusOr<Model> FromFile(const v1::ModelSpec& spec, ModelUpload& upload, Pool& pool,
                               DiskFile* archive) {
  constexpr size_t kMostNearbyFiles = 1000;
  ModelFile file({.columns = {spec.columns().begin(), spec.columns().end()},
                  .normalize = spec.normalize(),
                  .exact_labels = spec.exact_labels(),
                  .rates = spec.rates(),
                  .pool = &pool,
                  .archive = archive});
  Companions& companions = file.companions();
  std::map<std::string*, Decoder> decoders;  // For each text that they fill.
  const auto add = [&](std::string& text, const std::string& bytes,
                       const FrameSink& on_json = nullptr) {
    if (bytes.empty()) return absl::OkStatus();
    return decoders.try_emplace(&text, Into(text), on_json).first->second.Feed(bytes);
  };
  const auto add_table = [&](Companion& table, const std::string& bytes) {
    return add(table.text, bytes, [&table](const Frame& frame) {
      table.frames.push_back(frame);
      return absl::OkStatus();
    });
  };
  RETURN_IF_ERROR(upload.ForEach([&](const v1::CreateModelRequest& request) {
    if (request.has_columns() || request.has_outcomes() || request.has_labels() ||
        request.has_observations() || request.has_rules())
      return MixedUpload();
    RETURN_IF_ERROR(add(companions.labels, request.labels_file()));
    RETURN_IF_ERROR(add_table(companions.state_rewards, request.state_rewards_file()));
    RETURN_IF_ERROR(add_table(companions.transition_rewards, request.transition_rewards_file()));
    for (const auto& [name, bytes] : request.nearby_files()) {
      RETURN_IF_ERROR(add(companions.nearby[name], bytes));
      if (companions.nearby.size() > kMostNearbyFiles)
        return Error(kOverLimit, "there are more than {} reward files", kMostNearbyFiles);
    }
    if (request.has_state_rewards_frame())
      companions.state_rewards.frames.push_back(Decode(request.state_rewards_frame()));
    if (request.has_transition_rewards_frame())
      companions.transition_rewards.frames.push_back(Decode(request.transition_rewards_frame()));
    RETURN_IF_ERROR(file.Feed(Decode(request.frame())));
    return file.Feed(request.file());
  }));
  for (auto& [text, decoder] : decoders) RETURN_IF_ERROR(decoder.Finish());
  return std::move(file).Finish();
}

absl::StatusOr<Model> FromColumns(const v1::ModelSpec& spec, ModelUpload& upload) {
  if (spec.states() < 0 || spec.states() > kMaxStates) {
    return Error(spec.states() < 0 ? kBadModel : kOverLimit,
                 "states is {}; it must be from 1 to {}", spec.states(), kMaxStates);
  }
  ModelBuilder builder(spec.states(), spec.expected_pairs(), spec.expected_transitions());
  if (spec.normalize()) builder.Normalize();
  if (spec.rates()) builder.TakeRates();
  Array<Transition> outcomes;
  Array<double> low;
  Array<double> high;
  NumbersUpload rewards;
  bool named = false;
  std::vector<std::pair<int32_t, int32_t>> pairs;  // As they came, if there are named rewards.
  bool has_pairs = false;
  TableUpload sights("observations");
  Labels observations;
  const absl::Status status = upload.ForEach([&](const v1::CreateModelRequest& request) {
    RETURN_IF_ERROR(AddOutcomes(request.outcomes(), outcomes, low, high));
    RETURN_IF_ERROR(rewards.Add(request.rewards()));
    if (!request.rewards().empty() && !std::exchange(named, true) && has_pairs)
      return Error(kBadModel, "the name of the first reward must come before the columns");
    RETURN_IF_ERROR(sights.Add(request.observations()));
    for (const std::string& label : request.labels().observations())
      RETURN_IF_ERROR(observations.Append(label, kBadModel));
    has_pairs |= !request.columns().state().empty();
    if (!request.file().empty() || request.has_frame() || request.has_rules() ||
        (has_pairs && !outcomes.empty()))
      return MixedUpload();
    RETURN_IF_ERROR(AppendLabels(request.labels(), kBadModel, builder.spaces()));
    const v1::ModelColumns& columns = request.columns();
    for (int i = 0; named && i < std::min(columns.state_size(), columns.action_size()); ++i)
      pairs.emplace_back(columns.state(i), columns.action(i));
    return builder.Add(ChunkOf(columns));
  });
  TransitionColumns more = std::move(rewards).TakeRewards();
  more.low = std::move(low);
  more.high = std::move(high);
  absl::StatusOr<Model> model =
      status.ok()
          ? BuildWithColumns(outcomes, has_pairs ? TransitionColumns() : std::exchange(more, {}),
                             std::move(builder))
          : status;
  if (const auto row = RowOf(model.status())) {
    return AtRow(*row, Prefixed(fmt::format("row {}", *row), model.status()));
  }
  RETURN_IF_ERROR(model.status());
  if (named && has_pairs) RETURN_IF_ERROR(AddPairRewards(pairs, std::move(more), *model));
  ASSIGN_OR_RETURN(const auto table, std::move(sights).Finish());
  const int32_t columns = table ? table->columns : 0;
  if (columns > kMaxActions)
    return Error(kOverLimit, "there are {} observations; the limit is {}", columns, kMaxActions);
  if (observations.size() == 0) observations = Labels(columns);
  if (observations.size() != columns)
    return Error(kBadModel, "there are {} labels for {} observations", observations.size(),
                 columns);
  if (table) RETURN_IF_ERROR(CheckExact(*model, "observations"));
  if (table && spec.rates()) return Error(kBadModel, "a POMDP must be in discrete time");
  if (table) RETURN_IF_ERROR(AddSensor({std::move(observations), table->rows}, *model));
  return model;
}

// The model has only the `rules` of its definition.
absl::StatusOr<Model> FromRules(const v1::ModelSpec& spec, ModelUpload& upload) {
  v1::Rules whole;
  RETURN_IF_ERROR(upload.ForEach([&](const v1::CreateModelRequest& request) {
    const bool others = request.has_columns() || request.has_outcomes() || request.has_frame() ||
                        !request.file().empty();
    return others || spec.states() != 0 ? MixedUpload() : Join(request.rules(), whole);
  }));
  ASSIGN_OR_RETURN(const rules::Rules rules, Decode(whole, spec.rates()));
  return Model{.definition = {.rules = Archive::Save(rules)}};
}

}  // namespace

absl::Status MixedUpload() {
  return Error(kBadModel,
               "a model comes in one way only: as a file, as rules from the first message on, or "
               "with spec.states as columns or outcomes");
}

absl::Status AddOutcomes(const v1::Outcomes& outcomes, Array<Transition>& all, Array<double>& low,
                         Array<double>& high) {
  const bool intervals = !outcomes.low().empty();
  Append(low, ViewOf(outcomes.low()));
  Append(high, ViewOf(outcomes.high()));
  const int size = outcomes.state_size();
  for (const int other : {outcomes.action_size(), outcomes.next_state_size(),
                          intervals ? size : outcomes.probability_size(), outcomes.reward_size(),
                          outcomes.terminated().empty() ? size : outcomes.terminated_size()}) {
    if (other != size)
      return Error(kBadModel, "the columns of outcomes have {} and {} entries; they must match",
                   size, other);
  }
  if (std::ssize(all) + size > kMaxEntries)
    return Error(kOverLimit, "there are more than {} transitions", kMaxEntries);
  for (int i = 0; i < size; ++i) {
    const int32_t next = outcomes.next_state(i);
    if (next < 0)
      return AtRow(all.size(), Error(kBadModel, "next_state is {}; it must not be negative", next));
    const bool ends = !outcomes.terminated().empty() && outcomes.terminated(i);
    all.push_back({outcomes.state(i), outcomes.action(i), ends ? ~next : next,
                   static_cast<uint32_t>(all.size()), intervals ? 0 : outcomes.probability(i),
                   outcomes.reward(i)});
  }
  return absl::OkStatus();
}

ModelChunk ChunkOf(const v1::ModelColumns& columns) {
  return {ViewOf(columns.state()),       ViewOf(columns.action()),
          ViewOf(columns.reward()),      ViewOf(columns.successors()),
          ViewOf(columns.termination()), ViewOf(columns.next_state()),
          ViewOf(columns.probability()), ViewOf(columns.start())};
}

absl::Status ListCompanions(const v1::FindCompanionsRequest& request,
                            v1::FindCompanionsResponse& response) {
  constexpr size_t kLongestName = 1024;  // More than any file system allows.
  const v1::Neighbours& model = request.model();
  const v1::Neighbours& named = request.rewards();
  if (std::ranges::any_of(model.folder(), [](auto& name) { return name.size() > kLongestName; }))
    return Error(kOverLimit, "a file's name has more than {} bytes", kLongestName);
  const auto [labels, rewards] =
      BesideModel(model.name(), {model.folder().begin(), model.folder().end()});
  if (labels.size() > 1 && !request.has_labels()) {
    return Error(kBadOption, "both {} and {} go with {}; choose with --labels FILE",
                 Quote(labels[0]), Quote(labels[1]), Quote(model.name()));
  }
  if (!labels.empty() && !request.has_labels()) response.set_labels(labels[0]);
  response.mutable_beside_model()->Assign(rewards.begin(), rewards.end());
  const auto others = BesideRewards(named.name(), {named.folder().begin(), named.folder().end()});
  response.mutable_beside_rewards()->Assign(others.begin(), others.end());
  return absl::OkStatus();
}

absl::Status ModelUpload::ForEach(Handler handle) {
  Request shared;
  size_t bytes = 0;
  const absl::Status status = source_([&](const Request& request) {
    bytes += request.ByteSizeLong();
    if (!request.has_shared()) return handle(request);
    RETURN_IF_ERROR(memory_.Take(request.shared(), shared));
    return handle(shared);
  });
  // The transport's buffers for a large upload come to tens of megabytes, which no solve can reuse.
  constexpr size_t kLargeUpload = 16 << 20;
  if (bytes > kLargeUpload) malloc_trim(0);
  return status;
}

absl::StatusOr<Model> ReadGivenModel(const v1::ModelSpec& spec, bool has_rules, ModelUpload& upload,
                                     Pool& pool, DiskFile* archive) {
  return has_rules            ? FromRules(spec, upload)
         : spec.states() == 0 ? FromFile(spec, upload, pool, archive)
                              : FromColumns(spec, upload);
}

absl::StatusOr<Model> CompleteModel(const v1::ModelSpec& spec, Model model, Host& host,
                                    std::function<bool()> cancelled,
                                    const rules::Watcher& watcher) {
  constexpr size_t kMostPropertyBytes = 500'000;  // So that their list fits in a message.
  if (spec.properties().size() > kMostPropertyBytes)
    return Error(kOverLimit, "the properties have {} bytes; the limit is {}",
                 spec.properties().size(), kMostPropertyBytes);
  Definition definition = std::move(model.definition);
  definition.properties = std::string(absl::StripPrefix(spec.properties(), "\xEF\xBB\xBF"));
  definition.start = spec.start();
  definition.parameters = Decode(spec.parameters());
  if (definition.has_rules()) {
    RETURN_IF_ERROR(host.Run(std::move(cancelled), [&](Job& job) -> absl::Status {
      ASSIGN_OR_RETURN(model,
                       question::Define(std::move(definition), !spec.unbuilt(), job, watcher));
      return absl::OkStatus();
    }));
  } else {
    RETURN_IF_ERROR(question::Attach(std::move(definition), model));
  }
  if (spec.has_gamma()) model.gamma = spec.gamma();
  model.costs |= spec.costs();
  model.one_cost &= !spec.costs();
  return model;
}

}  // namespace markval
