#include "server/formats/held_log.h"

#include <algorithm>
#include <numeric>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"

namespace markval {

void NoteGaps(int64_t gaps, const LogShape& shape, std::vector<std::string>& notes) {
  if (gaps > 0)
    notes.push_back(fmt::format("gaps in {}, where the episode is cut: {}", shape.order, gaps));
}

absl::Status HeldLog::Add(const LogRow& row, View<double> points, std::string_view id,
                          const Moment& moment) {
  if (rows_.size() == rows_.capacity()) {  // The arrays are about to double, and then to be sorted.
    RETURN_IF_ERROR(CheckLimit("transitions", std::ssize(rows_), limits().transitions));
    const size_t row_bytes = sizeof row + points.size_bytes() + sizeof moment + 16;
    RETURN_IF_ERROR(ReserveMemory("putting the log in order", 2.0 * row_bytes * rows_.size()));
  }
  rows_.push_back(row);
  Append(points_, points);
  if (!shape_.order.empty()) moments_.push_back(moment);
  if (shape_.has_ids) episode_.push_back(ids_.Intern(id));
  ended_ += row.ends() ? 1 : 0;
  return absl::OkStatus();
}

Array<uint32_t> HeldLog::Grouped() const {
  Array<uint32_t> order(rows_.size());
  std::iota(order.begin(), order.end(), 0);
  if (!shape_.has_ids) return order;
  std::vector<std::string> names(ids_.size());
  std::vector<std::pair<std::pair<std::string_view, int64_t>, int32_t>> by_name;
  by_name.reserve(ids_.size());
  for (int32_t id = 0; id < ids_.size(); ++id)
    by_name.emplace_back(SplitId(names[id] = ids_[id]), id);
  std::ranges::sort(by_name);
  std::vector<uint32_t> next(ids_.size());  // First each id's count, and then its next place.
  for (const int32_t id : episode_) ++next[id];
  for (uint32_t place = 0; const auto& [name, id] : by_name)
    place += std::exchange(next[id], place);
  for (uint32_t row = 0; row < rows_.size(); ++row) order[next[episode_[row]]++] = row;
  return order;
}

Stride HeldLog::StrideOf(View<uint32_t> order) const {
  constexpr size_t kLeastSteps = 20;
  constexpr double kShortestMonth = 28 * 86400;
  if (shape_.order.empty() || shape_.has_next_states) return {};
  const int reading =
      std::ranges::all_of(moments_, [](const Moment& m) { return m.Fits(0); }) ? 0 : 1;
  std::vector<double> steps;
  for (size_t i = 1; i < order.size(); ++i) {
    const double step = moments_[order[i]].first[reading] - moments_[order[i - 1]].first[reading];
    if (SameId(order[i - 1], order[i]) && step >= 0) steps.push_back(step);
  }
  if (steps.size() < kLeastSteps) return {};
  const auto middle = steps.begin() + std::ssize(steps) / 2;
  std::ranges::nth_element(steps, middle);
  const double usual = *middle;
  const auto even = std::ranges::count_if(
      steps, [&](double step) { return std::abs(step - usual) <= 0.1 * usual; });
  const bool periodic = (shape_.counts_periods && usual == 1) || usual >= kShortestMonth;
  return periodic && 2 * even > std::ssize(steps) ? Stride{usual, reading} : Stride();
}

bool HeldLog::AreRestarts(View<uint32_t> rows, int reading) const {
  const auto time = [&](uint32_t row) { return moments_[row].Under(reading); };
  const auto earliest = time(std::ranges::min(rows, {}, time));
  for (size_t i = 1; i < rows.size(); ++i) {
    const LogRow& before = rows_[rows[i - 1]];
    const LogRow& row = rows_[rows[i]];
    const bool may_tie = !shape_.counts_steps || shape_.has_next_states || !row.has_action();
    if (time(rows[i - 1]) < time(rows[i]) || (may_tie && time(rows[i - 1]) == time(rows[i])))
      continue;
    // Under one id, step 0 twice may as well be a repeated row, unless the first episode has ended.
    const bool may_restart = row.starts || before.ends() || !before.has_action() ||
                             (shape_.counts_steps && !shape_.has_ids);
    if (!may_restart || time(rows[i]) != earliest) return false;
  }
  return true;
}

Array<uint32_t> HeldLog::ByTime(Array<uint32_t> order, int reading,
                                std::vector<uint32_t>& tie) const {
  // A row that only says where its episode stopped comes last among equals.
  const auto key = [&](uint32_t row) {
    return std::pair(moments_[row].Under(reading), !rows_[row].has_action());
  };
  std::vector<uint32_t> sorted;
  for (auto first = order.begin(), end = first; first != order.end(); first = end) {
    end = std::find_if(first, order.end(), [&](uint32_t row) { return !SameId(*first, row); });
    sorted.assign(first, end);
    std::ranges::sort(sorted, {}, [&](uint32_t row) { return std::pair(key(row), row); });
    const auto twice = std::ranges::adjacent_find(sorted, {}, key);
    if (twice != sorted.end() && AreRestarts({first, end}, reading)) continue;
    if (twice != sorted.end() && tie.empty()) tie = {twice[0], twice[1]};
    std::ranges::copy(sorted, first);
  }
  return order;
}

int64_t HeldLog::Flaws(View<uint32_t> order) const {
  const size_t axes = shape_.point_numbers / 2;
  int64_t flaws = 0;
  for (size_t i = 1; i < order.size(); ++i) {
    const LogRow& before = rows_[order[i - 1]];
    const LogRow& row = rows_[order[i]];
    if (!SameId(order[i - 1], order[i])) continue;
    if (before.ends() || !before.has_action()) {
      flaws += shape_.has_ids && row.has_action() ? 1 : 0;
    } else if (shape_.has_states && shape_.has_next_states) {
      const bool joined =
          before.next_state == row.state &&
          std::ranges::equal(points(order[i - 1]).last(axes), points(order[i]).first(axes));
      flaws += joined ? 0 : 1;
    }
  }
  return flaws;
}

bool HeldLog::GoesRound(View<uint32_t> order) const {
  bool wraps = false;
  for (size_t i = 1; shape_.cycle > 0 && i < order.size(); ++i) {
    const auto [before, now] =
        std::pair(moments_[order[i - 1]].Under(0), moments_[order[i]].Under(0));
    if (!SameId(order[i - 1], order[i]) || before <= now) continue;
    if (!(before[0] - now[0] > shape_.cycle / 2) || rows_[order[i - 1]].ends()) return false;
    wraps = true;
  }
  return wraps && Flaws(order) == 0;
}

absl::StatusOr<Array<uint32_t>> HeldLog::Choose(Array<uint32_t> grouped,
                                                std::vector<std::string>& notes) const {
  struct Candidate {
    Array<uint32_t> order;
    std::vector<uint32_t> tie;
    int64_t flaws = 0;
  };
  if (GoesRound(grouped)) return grouped;
  std::vector<Candidate> candidates;
  for (int reading = 0; reading < kTimeReadings; ++reading) {
    const auto is_as_before = [&](const Moment& moment) {
      return moment.first[reading] == moment.first[0];
    };
    if (reading > 0 && std::ranges::all_of(moments_, is_as_before)) continue;
    if (!std::ranges::all_of(moments_, [&](const Moment& moment) { return moment.Fits(reading); }))
      continue;
    Candidate& candidate = candidates.emplace_back();
    candidate.order = ByTime(grouped, reading, candidate.tie);
    if (candidate.order == grouped && candidate.tie.empty()) return grouped;
    candidate.flaws = Flaws(candidate.order);
  }
  if (candidates.empty())
    return Error(kBadFile, "some dates in {} have the day first and some the month", shape_.order);
  std::ranges::sort(candidates, {}, &Candidate::flaws);
  Candidate& best = candidates[0];

  // A column called `time` may hold durations, and one called `month` may start again each year.
  const int64_t flaws_as_given = Flaws(grouped);
  if (!shape_.order_chosen && flaws_as_given < best.flaws) {
    notes.push_back(fmt::format(
        "the rows are taken in the file's order, in which they join up better than in that of {}",
        shape_.order));
    return grouped;
  }
  const auto rivals = [&](const Candidate& other) {
    return other.flaws == best.flaws && other.order != best.order;
  };
  if (std::ranges::any_of(candidates, rivals)) {
    return Error(kBadFile,
                 "the dates in {} may have the day, the month or the year first, and that changes "
                 "their order; "
                 "write them as 2024-12-31",
                 shape_.order);
  }
  const std::string ask_for_ids =
      shape_.has_ids ? "" : "; if a column tells episodes apart, give --column episode=NAME";
  constexpr char kKeepOrder[] =
      "; only if the rows are in order as they stand, give --column step=";
  if (shape_.order_guessed && best.flaws == flaws_as_given) {
    return Error(kBadFile,
                 "the rows are not in the order of {}; if that says when each happened, give "
                 "--column step=NAME{}",
                 shape_.order, kKeepOrder);
  }
  // Rows that share a date are in order if they join up.
  const bool joined = shape_.has_ids && shape_.has_states && shape_.has_next_states &&
                      !shape_.counts_steps && best.flaws == 0;
  if (!best.tie.empty() && !joined) {
    return Error(
        kBadFile,
        "lines {} and {} are of one episode and have the same {}, so their order is unknown{}"
        "; if one repeats the other, remove it; if a column orders them, give --column "
        "step=NAME{}",
        rows_[best.tie[0]].line, rows_[best.tie[1]].line, shape_.order, ask_for_ids, kKeepOrder);
  }
  // Sorting would mix the episodes of an id column that we do not know.
  const bool one_stream = shape_.has_ids || shape_.other_columns.empty() ||
                          best.flaws < flaws_as_given ||
                          std::ranges::is_sorted(best.order, std::greater());
  if (!one_stream) {
    return Error(
        kBadFile,
        "the rows are not in the order of {}, and the header has no column episode but has "
        "{}{}; if all rows are of one run, give --column episode=",
        shape_.order, shape_.other_columns, ask_for_ids);
  }
  notes.push_back("the rows were put in the order of " + shape_.order);
  return std::move(best.order);
}

absl::StatusOr<Array<uint32_t>> HeldLog::Sort(std::vector<std::string>& notes) {
  Array<uint32_t> order = Grouped();
  if (!shape_.order.empty()) {
    ASSIGN_OR_RETURN(order, Choose(std::move(order), notes));
  }
  const bool restarts = shape_.counts_steps && !shape_.has_ids && AreRestarts(order, 0);
  const double earliest =
      restarts ? std::ranges::min(moments_, {}, [](const Moment& m) { return m.first[0]; }).first[0]
               : NAN;
  const Stride stride = StrideOf(order);
  int64_t gaps = 0;
  for (size_t i = 1; i < order.size(); ++i) {
    bool& starts = rows_[order[i]].starts;
    starts |= !SameId(order[i - 1], order[i]) || moment(order[i]).first[0] == earliest;
    if (starts || rows_[order[i - 1]].ends() ||
        !stride.Skips(moment(order[i - 1]), moment(order[i])))
      continue;
    starts = true;
    ++gaps;
  }
  NoteGaps(gaps, shape_, notes);
  return order;
}

}  // namespace markval
