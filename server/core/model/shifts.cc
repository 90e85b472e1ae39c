#include "server/core/model/shifts.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/base/scramble.h"

namespace markval::inline model {
namespace {

// What the successors of a pair are known by.
uint64_t Identity(const Dynamics& dynamics, size_t pair) {
  return uint64_t{dynamics.row_of_pair[pair]} << 32 | static_cast<uint32_t>(dynamics.shifts[pair]);
}

}  // namespace

// It counts the different rows among a sample, which is chosen by their hashes.
double UnshiftedEntries(const Dynamics& dynamics, Job& job) {
  constexpr size_t kSampled = 2000;
  const size_t pairs = dynamics.pair_count();
  const size_t thinning = std::bit_ceil(1 + pairs / kSampled);
  const size_t grain = numeric::Grain(pairs, 0);
  std::vector<std::vector<uint64_t>> parts(pairs / grain + 1);
  job.For(pairs, grain, [&](size_t begin, size_t end) {
    for (size_t pair = begin; pair < end; ++pair) {
      const uint64_t identity = Identity(dynamics, pair);
      if ((Scramble(identity) & (thinning - 1)) == 0) parts[begin / grain].push_back(identity);
    }
  });
  absl::flat_hash_map<uint64_t, bool> seen;
  size_t entries = 0;
  for (const uint64_t identity : parts | std::views::join) {
    if (seen.try_emplace(identity).second) entries += dynamics.rows.columns(identity >> 32).size();
  }
  return static_cast<double>(std::min(entries * thinning, dynamics.transitions));
}

absl::StatusOr<Dynamics> Unshifted(const Dynamics& dynamics, Job& job) {
  const size_t pairs = dynamics.pair_count();
  Dynamics plain{.first_pair = dynamics.first_pair,
                 .transitions = dynamics.transitions,
                 .terms = dynamics.terms,
                 .leaks = dynamics.leaks,
                 .ghosts = dynamics.ghosts};
  View<uint32_t> source = dynamics.row_of_pair;
  View<int32_t> shift = dynamics.shifts;
  size_t entries = dynamics.transitions;
  Array<uint32_t> different_rows;
  Array<int32_t> different_shifts;
  if (2 * UnshiftedEntries(dynamics, job) < static_cast<double>(entries)) {
    absl::flat_hash_map<uint64_t, uint32_t> known;
    plain.row_of_pair.resize(pairs);
    for (size_t pair = 0; pair < pairs; ++pair) {
      job.PollAt(pair);
      plain.row_of_pair[pair] =
          known.try_emplace(Identity(dynamics, pair), known.size()).first->second;
    }
    // In this order, the pairs of a state that differ only by a shift get a run of rows, whose
    // products a backup then reads in one piece.
    std::vector<std::pair<uint64_t, uint32_t>> sorted(known.begin(), known.end());
    std::ranges::sort(sorted);
    Array<uint32_t> rank(sorted.size());
    entries = 0;
    for (const auto& [identity, found] : sorted) {
      rank[found] = different_rows.size();
      different_rows.push_back(identity >> 32);
      different_shifts.push_back(static_cast<int32_t>(identity));
      entries += dynamics.rows.columns(different_rows.back()).size();
    }
    numeric::ForEach(pairs, job,
                     [&](size_t pair) { plain.row_of_pair[pair] = rank[plain.row_of_pair[pair]]; });
    source = different_rows;
    shift = different_shifts;
  }
  if (entries > kMaxEntries) {
    return Error(kOverLimit, "this question needs {} transitions written out; the limit is {}",
                 entries, kMaxEntries);
  }
  RETURN_IF_ERROR(ReserveMemory("writing out the model's transitions for this question",
                                12.0 * static_cast<double>(entries + source.size())));
  plain.rows = GatherRows(dynamics.rows, source, job,
                          [shift](int32_t column, size_t i) { return column + shift[i]; });
  plain.termination = Gather(dynamics.termination, source, job);
  return plain;
}

absl::StatusOr<std::shared_ptr<const Model>> Unshifted(std::shared_ptr<const Model> model,
                                                       Job& job) {
  RETURN_IF_ERROR(CheckBuilt(*model));
  if (!model->dynamics.shifted()) return model;
  ASSIGN_OR_RETURN(Dynamics dynamics, Unshifted(model->dynamics, job));
  const auto plain = std::make_shared<Model>(*model);
  plain->dynamics = std::move(dynamics);
  return plain;
}

}  // namespace markval::inline model
