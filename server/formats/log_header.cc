#include "server/formats/log_header.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "server/formats/cells.h"
#include "server/formats/columns.h"
#include "server/formats/times.h"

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

size_t DistinctCells(const TableStart& start, int position) {
  std::set<std::string_view> cells;
  for (const TableStart::Row& row : start.rows) cells.insert(row.cells[position]);
  return cells.size();
}

bool CountsSteps(std::string_view name) {
  return IsOneOf(name, {"step", "timestep", "t", "stepid", "stepindex", "stepidx", "stepnumber",
                        "stepnum", "stepno", "episodestep", "period", "cycle", "turn", "tick"});
}

// A column that counts steps is enough. Otherwise it is a date, or its parts, and then a time of
// day.
std::vector<int> FindOrder(const Header& header, const TableStart& start) {
  const auto first_that = [&](const auto& named) -> std::optional<int> {
    const auto holds_times = [&](int position) {
      return std::ranges::any_of(start.rows, [&](const TableStart::Row& row) {
        const std::string& cell = row.cells[position];
        return ParseTime(cell) || cell.find_first_of("0123456789") != std::string::npos;
      });
    };
    const std::vector<int> found = OthersThat(header, [&](const std::string& name, int position) {
      return named(name) && holds_times(position);
    });
    return found.empty() ? std::nullopt : std::optional(found[0]);
  };
  std::vector<int> order;
  const auto add = [&](Words words) {
    const auto found = first_that([&](std::string_view name) { return IsOneOf(name, words); });
    if (found) order.push_back(*found);
    return found.has_value();
  };
  if (add({"timestep"})) return order;
  if (const auto steps = first_that(CountsSteps)) return {*steps};
  if (!add({"date"})) {
    if (add({"timestamp", "datetime", "ts", "eventtime", "createdat", "eventdate"})) return order;
    add({"year"});
    if (!add({"month"}) && !add({"week"})) add({"quarter"});
    add({"day"});
  }
  add({"timestamp", "datetime", "time", "time(s)", "timeofday", "hour"});
  order.resize(std::min(order.size(), Moment().Under(0).size()));
  return order;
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
    return OthersThat(header, [&](const std::string& name, int position) {
      return HasOneOf(name, words) &&
             std::ranges::all_of(start.rows, [&](const TableStart::Row& row) {
               return ParseFlag(row.cells[position]).has_value();
             });
    });
  };
  RETURN_IF_ERROR(
      AskAbout(header, kTruncated, flags_with({"trunc", "timeout", "timedout", "timelimit"})));
  const std::vector<int> ends =
      flags_with({"done", "termina", "finish", "gameover", "ended", "episodeend", "islast"});
  if (ends.empty() || header.Has(kDone) || header.Has(kTerminated) || header.Chosen(kDone) ||
      header.Chosen(kTerminated))
    return absl::OkStatus();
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
                        !absl::EndsWith(header.name(position), "_id") &&
                        !IsOneOf(name, {"date", "time", "timestamp"});
               })));
  RETURN_IF_ERROR(AskAboutEnds(header, start));
  // Where rows give each other their next states, rows of two episodes must not meet.
  if (layout.shape.has_states && layout.shape.has_next_states) return absl::OkStatus();
  return AskAbout(header, kEpisode, OthersThat(header, [&](const std::string&, int position) {
                    return NamesASubject(header.name(position)) &&
                           (Folded(header.name(position)) != "id" || !layout.order.empty() ||
                            DistinctCells(start, position) < start.rows.size());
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
      Column{{"episode_start", "episode_starts", "is_first"}, false}, columns::Probability(false),
      Column{{"episode", "episodes", "episode_id", "episode_index", "eps_id", "ep_id", "trajectory",
              "trajectory_id", "traj", "traj_id"},
             false},
      // FindOrder looks for its other names, of which a log may have several.
      Column{{"step"}, false, Column::Holds::kPoints}};
  all[kProbability].names.emplace_back("action_prob");
  if (points) all[kState].holds = all[kNextState].holds = Column::Holds::kPoints;
  if (!observations) return all;
  all[kState] = {{}, false};
  all[kNextState] = {{"observation", "observations", "obs", "o", "z"}};
  return all;
}

absl::StatusOr<Layout> Interpret(Header header, const TableStart& start, size_t dimension) {
  // Minari calls its episodes' ids just that.
  if (header.Called(kTerminated) == "terminations" && !header.Has(kEpisode) &&
      !header.Chosen(kEpisode)) {
    for (const int id :
         OthersThat(header, [](const std::string& name, int) { return name == "id"; }))
      header.Assign(kEpisode, id);
  }
  std::vector<int> order = header.parts(kStep);
  if (header.Has(kStep) && order.empty()) order = {header.position(kStep)};
  if (!header.Has(kStep) && !header.Chosen(kStep)) order = FindOrder(header, start);
  if (order.size() > Moment().Under(0).size())
    return Error(kBadOption, "step may be in at most {} columns", Moment().Under(0).size());
  for (const int position : order) header.Assign(kStep, position);
  const LogShape shape{
      .has_ids = header.Has(kEpisode),
      .has_next_states = header.Has(kNextState),
      .has_states = header.Has(kState),
      .point_numbers = header.Has(kState) ? 2 * dimension : 0,
      .order = header.Phrase(order),
      .counts_steps = order.size() == 1 && CountsSteps(Folded(header.name(order[0]))),
      .order_chosen = header.Chosen(kStep),
      .other_columns = header.Chosen(kEpisode) ? "" : header.ignored()};
  Layout layout{std::move(header), std::move(order), shape};
  RETURN_IF_ERROR(AskAboutUnknownColumns(layout, start));
  return layout;
}

}  // namespace markval::log_header
