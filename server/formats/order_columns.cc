#include "server/formats/order_columns.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "server/formats/cells.h"
#include "server/formats/log_row.h"
#include "server/formats/times.h"

namespace markval {
namespace {

using Words = std::initializer_list<std::string_view>;

bool IsOneOf(std::string_view name, Words words) { return std::ranges::count(words, name) > 0; }

bool CountsSteps(std::string_view name) {
  return IsOneOf(name, {"step", "timestep", "t", "stepid", "stepindex", "stepidx", "stepnumber",
                        "stepnum", "stepno", "episodestep", "period", "cycle", "turn", "tick"});
}

// Whether, in the first rows, an id comes again after another.
bool Interleave(const TableStart& start, int episode) {
  std::set<std::string_view> seen;
  std::string_view last;
  return std::ranges::any_of(start.rows, [&](const TableStart::Row& row) {
    const std::string_view id = row.cells[episode];
    return std::exchange(last, id) != id && !seen.insert(id).second;
  });
}

class Finder {
 public:
  Finder(const Header& header, const TableStart& start, int episode)
      : header_(header), start_(start), episode_(episode) {}

  // A column that counts steps is enough, unless it starts again each year or day. Otherwise it is
  // a date, or its parts, and then a time of day.
  OrderColumns Find() const {
    std::vector<int> order = Calendar();
    int steps = Named({"timestep"});
    if (steps < 0) steps = First([](const std::string& name, int) { return CountsSteps(name); });
    if (steps >= 0) {
      const bool within = !order.empty() && CountsWithin(steps, order);
      if (!within) return {{steps}, /*counts_steps=*/true};
      order.push_back(steps);
    } else if (const int stamp =
                   Named({"timestamp", "datetime", "ts", "eventtime", "createdat", "eventdate"});
               stamp >= 0 && Named({"date"}) < 0) {
      order = {stamp};
    } else if (const int clock = Named({"timestamp", "datetime", "time", "time(s)", "timeofday"});
               clock >= 0) {
      order.push_back(clock);
    } else {
      for (const char* part : {"hour", "minute", "second"}) {
        if (Named({part}) >= 0) order.push_back(Named({part}));
      }
    }
    order.resize(std::min(order.size(), Moment::kColumns));
    return order.empty() ? Guess() : OrderColumns{order};
  }

  double Cycle(int position) const {
    double latest = 0;
    bool clocks = true;
    bool words = true;
    for (const TableStart::Row& row : start_.rows) {
      const std::string& cell = row.cells[position];
      latest = std::max(latest, TimeAt(row, position));
      clocks &= absl::StrContains(cell, ':') || absl::EndsWithIgnoreCase(cell, "m");
      words &= cell.find_first_of("0123456789") == std::string::npos;
    }
    const std::string name = Folded(header_.name(position));
    const double cycle = clocks                               ? 86400
                         : name == "day" || name == "weekday" ? (words ? 7 : 31)
                         : name == "month" || words           ? 12
                         : name == "week"                     ? 53
                         : name == "hour"                     ? 24
                         : name == "quarter"                  ? 4
                                                              : 0;
    return latest <= cycle ? cycle : 0;
  }

 private:
  static double TimeAt(const TableStart::Row& row, int position) {
    const TimeReadings time = ParseTime(row.cells[position]).value_or(TimeReadings{});
    return std::isnan(time[0]) ? time[1] : time[0];
  }

  // The first ignored column that holds times and whose folded name and position pass a test, or
  // -1.
  template <typename Test>
  int First(const Test& test) const {
    for (const int position : header_.others()) {
      const auto is_time = [&](const TableStart::Row& row) {
        const std::string& cell = row.cells[position];
        return cell.find_first_of("0123456789") != std::string::npos || ParseTime(cell);
      };
      if (test(Folded(header_.name(position)), position) &&
          std::ranges::any_of(start_.rows, is_time))
        return position;
    }
    return -1;
  }
  int Named(Words words) const {
    return First([&](const std::string& name, int) { return IsOneOf(name, words); });
  }

  std::vector<int> Calendar() const {
    if (const int date = Named({"date"}); date >= 0) return {date};
    std::vector<int> parts = {Named({"year"}), Named({"month"}), Named({"day"})};
    if (parts[1] < 0) parts[1] = Named({"week"});
    if (parts[1] < 0) parts[1] = Named({"quarter"});
    if (parts[2] < 0) parts[2] = Named({"weekday"});
    std::erase(parts, -1);
    return parts;
  }

  // Whether the `steps` start again within an episode, as the `calendar` moves on. With no ids, a
  // count that starts again marks a new episode, unless it is of the periods of a year.
  bool CountsWithin(int steps, const std::vector<int>& calendar) const {
    if (calendar.size() >= Moment::kColumns) return false;
    if (Folded(header_.name(steps)) == "period" && Named({"year"}) >= 0) return true;
    if (episode_ < 0) return false;
    if (!TellsRowsApart(start_, {episode_, steps})) return true;
    std::map<std::string, std::vector<double>> last;  // Each episode's calendar, and then its step.
    bool falls = false;
    for (const TableStart::Row& row : start_.rows) {
      std::vector<double> now;
      now.reserve(Moment::kColumns);
      for (const int position : calendar) now.push_back(TimeAt(row, position));
      now.push_back(TimeAt(row, steps));
      std::vector<double>& before = last[row.cells[episode_]];
      if (now < before) return false;
      falls |= !before.empty() && now.back() < before.back();
      before = now;
    }
    return falls;
  }

  // Another name counts only if the column differs on each row of an episode.
  OrderColumns Guess() const {
    const auto differs = [&](int position) { return TellsRowsApart(start_, {episode_, position}); };
    const int date = First([&](const std::string& name, int position) {
      return (name.starts_with("date") || name.ends_with("date") || name.ends_with("timestamp") ||
              name.ends_with("datetime")) &&
             differs(position);
    });
    if (date >= 0) return {{date}};
    const int other = First([&](const std::string& name, int position) {
      constexpr std::array kStems = {"step", "time", "visit",     "round", "epoch",   "stage",
                                     "seq",  "wave", "iteration", "frame", "elapsed", "age"};
      return std::ranges::any_of(kStems,
                                 [&](const char* stem) { return name.starts_with(stem); }) &&
             !name.starts_with("agent") && differs(position);
    });
    return other < 0 ? OrderColumns() : OrderColumns{.positions = {other}, .guessed = true};
  }

  const Header& header_;
  const TableStart& start_;
  const int episode_;
};

}  // namespace

OrderColumns FindOrderColumns(const Header& header, const TableStart& start, int episode,
                              std::vector<int> named) {
  if (!named.empty()) {
    const bool counts_steps = named.size() == 1 && CountsSteps(Folded(header.name(named[0])));
    return {std::move(named), counts_steps};
  }
  const Finder finder(header, start, episode);
  OrderColumns order = finder.Find();
  if (!order.positions.empty()) order.cycle = finder.Cycle(order.positions[0]);
  if (order.positions.size() != 1) return order;
  const int own = order.positions[0];
  // A count that runs through all episodes skips wherever they interleave.
  order.counts_periods =
      (order.counts_steps ||
       IsOneOf(Folded(header.name(own)), {"year", "quarter", "month", "week", "wave"})) &&
      !(episode >= 0 && TellsRowsApart(start, {own}) && Interleave(start, episode));
  return order;
}

bool TellsRowsApart(const TableStart& start, const std::vector<int>& positions) {
  std::set<std::vector<std::string_view>> seen;
  return std::ranges::all_of(start.rows, [&](const TableStart::Row& row) {
    std::vector<std::string_view> cells;
    for (const int position : positions) {
      if (position >= 0) cells.emplace_back(row.cells[position]);
    }
    return seen.insert(cells).second;
  });
}

}  // namespace markval
