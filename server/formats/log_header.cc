#include "server/formats/log_header.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "server/formats/cells.h"
#include "server/formats/columns.h"
#include "server/formats/order_columns.h"

namespace markval::log_header {
namespace {

using Words = std::initializer_list<std::string_view>;

bool IsOneOf(std::string_view name, Words words) { return std::ranges::count(words, name) > 0; }

bool HasOneOf(std::string_view name, Words words) {
  return std::ranges::any_of(words,
                             [&](auto word) { return name.find(word) != std::string_view::npos; });
}

// The ignored columns whose folded name and position pass a test.
template <typename Test>
std::vector<int> OthersThat(const Header& header, const Test& test) {
  std::vector<int> found;
  for (const int position : header.others()) {
    if (test(Folded(header.name(position)), position)) found.push_back(position);
  }
  return found;
}

// The ignored columns that hold flags and whose folded name passes a test.
template <typename Test>
std::vector<int> FlagsThat(const Header& header, const TableStart& start, const Test& test) {
  return OthersThat(header, [&](const std::string& name, int position) {
    return test(name) && HoldsFlags(start, position);
  });
}

// Finds the ends that go by a word which could mean anything in a column of something else, and
// the time limits that Gym and Stable-Baselines3 leave in each step's info.
void AssignEnds(Layout& layout, const TableStart& start) {
  Header& header = layout.header;
  const auto assign = [&](int column, const std::vector<int>& found) {
    const bool takes = !header.Has(column) && !header.Chosen(column) && !found.empty();
    if (takes) header.Assign(column, found[0]);
    return takes;
  };
  const auto flags_called = [&](Words words) {
    return FlagsThat(header, start, [&](const std::string& name) { return IsOneOf(name, words); });
  };
  assign(kTerminated, flags_called({"absorbing"}));
  if (header.Has(kTerminated)) assign(kDone, flags_called({"last", "islast"}));
  layout.limits_in_info =
      assign(kTruncated, OthersThat(header, [&](const std::string& name, int position) {
               return IsOneOf(name, {"info", "infos"}) &&
                      std::ranges::any_of(start.rows, [&](const TableStart::Row& row) {
                        return row.cells[position].find('{') != std::string::npos;
                      });
             }));
}

// Whether a header may name who or what an episode is about.
bool NamesASubject(const std::string& header) {
  std::string name = Folded(header);
  for (const char* suffix : {"id", "number", "no", "index", "idx"})
    name = std::string(absl::StripSuffix(name, suffix));
  if (IsOneOf(name, {"row", "record", "event", "transition", "log", "action", "state"}))
    return false;
  return absl::EndsWith(header, "ID") || absl::EndsWith(header, "Id") ||
         absl::EndsWith(header, "_id") || absl::EndsWith(header, " id") || header == "id" ||
         IsOneOf(name, {"customer",   "user",      "patient", "subject", "person",  "participant",
                        "individual", "household", "firm",    "account", "machine", "unit",
                        "vehicle",    "bus",       "session", "run",     "trial",   "game",
                        "player",     "agent",     "env",     "worker",  "rollout", "ep"});
}

absl::Status AskAbout(const Header& header, int column, const std::vector<int>& candidates) {
  if (header.Has(column) || header.Chosen(column) || candidates.empty()) return absl::OkStatus();
  return header.Missing(column, candidates, /*may_lack=*/true);
}

absl::Status AskAboutEnds(const Header& header, const TableStart& start) {
  const auto flags_with = [&](Words words) {
    return FlagsThat(header, start, [&](const std::string& name) { return HasOneOf(name, words); });
  };
  RETURN_IF_ERROR(
      AskAbout(header, kTruncated, flags_with({"trunc", "timeout", "timedout", "timelimit"})));
  const auto settled = [&](int column) { return header.Has(column) || header.Chosen(column); };
  if (settled(kDone) || settled(kTerminated) || settled(kContinues)) return absl::OkStatus();
  const std::vector<int> masks = FlagsThat(header, start, [](const std::string& name) {
    return IsOneOf(name, {"mask", "masks", "discount", "discounts"});
  });
  const std::vector<int> ends = FlagsThat(header, start, NamesAnEnd);
  if (ends.empty() && masks.empty()) return absl::OkStatus();
  if (ends.empty()) {
    return Error(kBadFile,
                 "the header has no column terminated or done; it has {}. If that is 0 on the last "
                 "step of an episode and 1 on the others, give --column continues=NAME; if no step "
                 "ends its episode, give --column continues=",
                 header.Phrase(masks));
  }
  return Error(
      kBadFile,
      "the header has no column terminated or done; it has {}. If that is true on the last "
      "step of an episode and false on the others, give --column done=NAME; if no step "
      "ends its episode, give --column done=",
      header.Phrase(ends));
}

absl::Status AskAboutUnknownColumns(const Layout& layout, const TableStart& start) {
  const Header& header = layout.header;
  RETURN_IF_ERROR(AskAbout(header, kNextState, OthersThat(header, [](const std::string& name, int) {
                             return HasOneOf(name, {"next", "new", "prime", "successor"}) ||
                                    IsOneOf(name, {"s2", "state2", "state'"});
                           })));
  RETURN_IF_ERROR(
      AskAbout(header, kAction, OthersThat(header, [&](const std::string& name, int position) {
                 return !IsOneOf(name, {"note", "notes", "comment", "comments", "remarks", "id",
                                        "index", "row"}) &&
                        !NamesASubject(header.name(position)) &&
                        !IsOneOf(name, {"date", "time", "timestamp"});
               })));
  RETURN_IF_ERROR(AskAboutEnds(header, start));
  // Where rows give each other their next states, rows of two episodes must not meet.
  if (layout.shape.has_states && layout.shape.has_next_states) return absl::OkStatus();
  // In a panel, rows share a time, and the column that tells them apart names their episodes.
  const bool ties =
      !layout.order.empty() && !layout.shape.counts_steps && !TellsRowsApart(start, layout.order);
  return AskAbout(header, kEpisode, OthersThat(header, [&](const std::string& name, int position) {
                    const bool repeats = !TellsRowsApart(start, {position});
                    std::vector<int> key = layout.order;
                    key.push_back(position);
                    return (ties && repeats && TellsRowsApart(start, key)) ||
                           (NamesASubject(header.name(position)) &&
                            (name != "id" || !layout.order.empty() || repeats));
                  }));
}

}  // namespace

std::vector<Column> Columns(bool points, bool observations) {
  std::vector<Column> all = {
      columns::State(), columns::Action(observations), columns::Reward(!observations),
      columns::NextState(false), columns::Terminated(), columns::Done(),
      Column{{"truncated", "truncateds", "truncation", "truncations", "timeout", "timeouts",
              "time_limit", "TimeLimit.truncated", "infos/TimeLimit.truncated"},
             false},
      Column{{"continues", "not_done", "not_dones", "nonterminal"}, false},
      Column{{"episode_start", "episode_starts", "is_first"}, false}, columns::Probability(false),
      Column{{"episode", "episodes", "episode_id", "episode_index", "episode_idx", "episode_num",
              "episode_number", "episode_no", "episode #", "eps_id", "ep_id", "trajectory",
              "trajectory_id", "traj", "traj_id"},
             false},
      // FindOrderColumns looks for its other names, of which a log may have several.
      Column{{"step"}, false, Column::Holds::kPoints}};
  all[kTerminated].names.insert(all[kTerminated].names.end(), {"is_terminal", "is_terminated"});
  all[kProbability].names.emplace_back("action_prob");
  if (points) all[kState].holds = all[kNextState].holds = Column::Holds::kPoints;
  if (!observations) return all;
  all[kState] = {{}, false};
  all[kNextState] = {{"observation", "observations", "obs", "o", "z"}};
  return all;
}

absl::StatusOr<Layout> Interpret(Header header, const TableStart& start, size_t dimension) {
  if (!OthersThat(header, [](const std::string& name, int) {
         return name == "holdingtime";
       }).empty())
    return Error(kBadFile, "the log has holding times, and sessions learn only in discrete time");
  // Minari calls its episodes' ids just that.
  if (header.Called(kTerminated) == "terminations" && !header.Has(kEpisode) &&
      !header.Chosen(kEpisode)) {
    for (const int id :
         OthersThat(header, [](const std::string& name, int) { return name == "id"; }))
      header.Assign(kEpisode, id);
  }
  std::vector<int> named = header.parts(kStep);
  if (named.size() > Moment::kColumns)
    return Error(kBadOption, "step may be in at most {} columns", Moment::kColumns);
  if (header.Has(kStep) && named.empty() && header.Chosen(kStep)) named = {header.position(kStep)};
  OrderColumns order;
  if (!named.empty() || !header.Chosen(kStep)) {
    if (named.empty()) header.Ignore(kStep);
    order = FindOrderColumns(header, start, header.position(kEpisode), std::move(named));
  }
  for (const int position : order.positions) header.Assign(kStep, position);
  const LogShape shape{.has_ids = header.Has(kEpisode),
                       .has_next_states = header.Has(kNextState),
                       .has_states = header.Has(kState),
                       .point_numbers = header.Has(kState) ? 2 * dimension : 0,
                       .order = header.Phrase(order.positions),
                       .counts_steps = order.counts_steps,
                       .order_chosen = header.Chosen(kStep),
                       .order_guessed = order.guessed,
                       .cycle = order.cycle,
                       .counts_periods = order.counts_periods,
                       .other_columns = header.Chosen(kEpisode) ? "" : header.ignored()};
  Layout layout{std::move(header), std::move(order.positions), shape};
  AssignEnds(layout, start);
  RETURN_IF_ERROR(AskAboutUnknownColumns(layout, start));
  return layout;
}

}  // namespace markval::log_header
