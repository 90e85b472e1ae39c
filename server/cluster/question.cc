#include "server/cluster/question.h"

#include "server/core/question/question.h"

namespace markval::cluster {
namespace {

using link::Reply;
using Given = link::Asked::Policy;

// Those of a share's definition, with some that are `given` in their place. Nothing unless that
// changes more than the rewards.
absl::StatusOr<std::optional<Parameters>> Restructuring(const Definition& definition,
                                                        const Parameters& given) {
  if (!definition.has_rules() || given.empty()) return std::nullopt;
  Parameters parameters = definition.parameters;
  RETURN_IF_ERROR(rules::Assign(given, parameters));
  ASSIGN_OR_RETURN(const rules::Rules before, question::RulesOf(definition, definition.parameters));
  ASSIGN_OR_RETURN(const rules::Rules after, question::RulesOf(definition, parameters));
  return rules::SameStructure(before, after) ? std::nullopt : std::optional(parameters);
}

// So many entries of each column that an answer has, from `first` on.
criteria::Solution Part(const criteria::Solution& all, size_t first, size_t count) {
  criteria::Solution part;
  const auto copy = [&]<typename T>(const Array<T>& from, Array<T>& to) {
    if (!from.empty()) Append(to, View<T>(from).subspan(first, count));
  };
  copy(all.values, part.values);
  copy(all.policy, part.policy);
  copy(all.gains, part.gains);
  return part;
}

}  // namespace

rules::Watcher WatcherOf(const Team& team, const Channel& channel) {
  return [&](const rules::Progress& own) {
    channel.Send({.kind = Reply::Kind::kBuilding,
                  .building = {std::min<int64_t>(own.states_done * team.size(), team.states()),
                               team.states(), own.transitions * team.size()}});
  };
}

Question::Question(link::Asked asked, Team& team)
    : asked_(std::move(asked)), team_(team), policy_{.uniform = asked_.policy == Given::kUniform} {
  if (asked_.time_limit)
    deadline_ = Team::Clock::now() + std::chrono::duration_cast<Team::Clock::duration>(
                                         std::chrono::duration<double>(*asked_.time_limit));
}

void Question::Add(const link::Piece& piece) {
  const StateRange own = team_.own();
  for (const auto& [state, action, probability] : piece.policy) {
    if (own.contains(state)) policy_.entries.push_back({state - own.first, action, probability});
  }
  KeepOwn(piece.terminal_values, own, terminal_seen_, terminal_values_);
  KeepOwn(piece.initial_values, own, initial_seen_, initial_values_);
}

absl::StatusOr<criteria::Solution> Question::Answer(const Model& outline, const Share& share,
                                                    const Channel& channel, Job& building,
                                                    Job& job) {
  ASSIGN_OR_RETURN(const std::optional<Parameters> other,
                   Restructuring(share.model->definition, asked_.parameters));
  Share rebuilt;
  if (other) {
    team_.Begin(nullptr);
    ASSIGN_OR_RETURN(rebuilt,
                     BuildShare(outline, *other, team_, building, WatcherOf(team_, channel)));
  }
  const Share& own = other ? rebuilt : share;
  team_.Begin(own.halo.get(), deadline_);
  const question::Options options{
      .policy =
          asked_.policy == Given::kUniform || asked_.policy == Given::kTable ? &policy_ : nullptr,
      .gamma = asked_.gamma,
      .horizon = asked_.horizon,
      .average = asked_.average,
      .minimize = asked_.minimize,
      .stages = asked_.stages,
      .terminal_values = terminal_values_,
      .reward = asked_.reward,
      .parameters = own.model->definition.has_rules() ? asked_.parameters : Parameters(),
      .policy_formulas = asked_.policy == Given::kFormulas ? &asked_.formulas : nullptr,
      .mixture = asked_.mixture,
      .initial_values = initial_values_};
  const absl::StatusOr<question::Posed> posed = question::Pose(own.model, options, job);
  RETURN_IF_ERROR(team_.Agree(posed.status()));
  const auto report = [&](const engine::Progress& progress) {
    channel.Send({.kind = Reply::Kind::kProgress, .progress = progress});
  };
  engine::Monitor monitor({.tolerance = asked_.tolerance, .progress = report, .ranks = &team_},
                          job);
  return question::AnswerExactly(*posed, monitor);
}

void Question::Send(const criteria::Solution& solution, Channel& channel) {
  channel.Send({.kind = Reply::Kind::kSummary,
                .solution = {.stop_reason = solution.stop_reason,
                             .error_bound = solution.error_bound,
                             .tolerance = solution.tolerance,
                             .start_value = solution.start_value,
                             .start_error_bound = solution.start_error_bound,
                             .gain = solution.gain,
                             .phases = solution.phases,
                             .iterations = solution.iterations,
                             .seconds = solution.seconds,
                             .notes = solution.notes}});
  if (!asked_.summary_only)
    asked_.at.empty() ? SendAll(solution, channel) : SendChosen(solution, channel);
}

// Each entry is 0 on all ranks but one, so a sum gathers them.
void Question::SendChosen(const criteria::Solution& solution, Channel& channel) {
  const StateRange own = team_.own();
  for (size_t stage = 0; stage < solution.values.size() / own.count; ++stage) {
    const auto gather = [&]<typename T>(const Array<T>& column, MPI_Datatype type) {
      Array<T> chosen(column.empty() ? 0 : asked_.at.size());
      for (size_t i = 0; i < chosen.size(); ++i)
        chosen[i] =
            own.contains(asked_.at[i]) ? column[stage * own.count + asked_.at[i] - own.first] : 0;
      MPI_Allreduce(MPI_IN_PLACE, chosen.data(), static_cast<int>(chosen.size()), type, MPI_SUM,
                    team_.ranks());
      return chosen;
    };
    channel.Send({.kind = Reply::Kind::kColumns,
                  .solution = {.values = gather(solution.values, MPI_DOUBLE),
                               .policy = gather(solution.policy, MPI_INT32_T),
                               .gains = gather(solution.gains, MPI_DOUBLE)}});
  }
}

// The first rank passes on the others' lines in turn. An empty one ends a rank's stage.
void Question::SendAll(const criteria::Solution& solution, Channel& channel) {
  const size_t count = team_.own().count;
  const auto pass = [&](const std::string& line) {
    if (!team_.first())
      MPI_Ssend(line.data(), static_cast<int>(line.size()), MPI_CHAR, 0, 0, team_.ranks());
    if (team_.first() && !channel.Interrupted()) channel.Send(line);
  };
  for (size_t stage = 0; stage < solution.values.size() / count; ++stage) {
    for (size_t at = 0; at < count; at += link::kNumbersOfAMessage) {
      pass(link::LineOf(Reply{.kind = Reply::Kind::kColumns,
                              .solution = Part(solution, stage * count + at,
                                               std::min(link::kNumbersOfAMessage, count - at))}));
    }
    pass("");
    for (int rank = 1; team_.first() && rank < team_.size();) {
      MPI_Status status;
      int size = 0;
      MPI_Probe(rank, 0, team_.ranks(), &status);
      MPI_Get_count(&status, MPI_CHAR, &size);
      std::string line(size, ' ');
      MPI_Recv(line.data(), size, MPI_CHAR, rank, 0, team_.ranks(), MPI_STATUS_IGNORE);
      pass(line);
      rank += line.empty() ? 1 : 0;
    }
  }
}

}  // namespace markval::cluster
