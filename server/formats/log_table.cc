#include "server/formats/log_table.h"

#include <bit>
#include <utility>

#include "server/formats/cells.h"
#include "server/formats/columns.h"
#include "server/formats/log_header.h"
#include "server/formats/times.h"

namespace markval {
namespace {

using enum log_header::LogColumn;

// The rows that are held at first: enough to number the labels by or, where the log can be out of
// order, as many as take some 20 MB.
constexpr size_t kRowsToNumberBy = 4096;
constexpr size_t kBytesToJudgeOrderBy = 20 << 20;

// Whether a step's info, printed by Python or as JSON, has `TimeLimit.truncated` true.
bool SaysTimeIsUp(std::string_view info) {
  const size_t key = info.find("TimeLimit.truncated");
  if (key == std::string_view::npos) return false;
  const std::string value = Folded(info.substr(key, info.find_first_of(",}", key) - key));
  return value.ends_with("true");
}

ReadOptions ReadingFor(ReadOptions reading, const Spaces& spaces) {
  reading.columns = StateColumns::WithKnown(std::move(reading.columns), spaces);
  return reading;
}

std::vector<Column> ColumnsFor(const LogOptions& options, const Spaces& spaces) {
  std::vector<Column> all =
      log_header::Columns(spaces.box.dimension() > 0, options.observations != nullptr);
  if (!options.may_take_columns && spaces.columns.empty()) return all;
  all[kState].holds = all[kNextState].holds = Column::Holds::kColumns;
  if (options.reading.columns.contains("policy") || spaces.has_policy_column())
    all.insert(all.end(), {{{"policy"}, false}, {{"next_policy"}, false}});
  return all;
}

}  // namespace

bool HasCosts(std::string_view head, const Renames& named) {
  const LogOptions options{.reading = {.columns = named, .only_head = true},
                           .may_take_columns = true};
  std::vector<Column> all = ColumnsFor(options, Spaces());
  for (Column& column : all) column.required = false;
  bool costs = false;
  const auto on_start = [&](const TableStart& start) {
    const auto header = Header::Match(start.names, all, named);
    costs = header.ok() && columns::AreCosts(*header, kReward);
    return absl::CancelledError();
  };
  // What is wrong with the log is reported when it is imported.
  if (Table table({all, on_start}, options.reading); table.Feed(head).ok())
    table.Finish().IgnoreError();
  return costs;
}

LogTable::LogTable(Spaces& spaces, const LogOptions& options, LogBatches::OnBatch on_batch)
    : spaces_(spaces),
      options_(options),
      on_batch_(std::move(on_batch)),
      old_states_(spaces.states.size()),
      old_actions_(spaces.actions.size()),
      table_({ColumnsFor(options, spaces), [this](const TableStart& start) { return Start(start); },
              [this] { return ReadRow(); }},
             ReadingFor(options.reading, spaces)) {}

absl::Status LogTable::Start(const TableStart& start) {
  const Renames& named = options_.reading.columns;
  if (!options_.may_take_columns && spaces_.columns.empty() && named.contains("policy"))
    return Error(kBadOption,
                 "a column policy is for a new session with the method model, and with no states, "
                 "features or policy of its own");
  ASSIGN_OR_RETURN(Header header, table_.Match(start));
  if (!spaces_.columns.empty() ||
      (options_.may_take_columns && StateColumns::AreIn(header, start))) {
    ASSIGN_OR_RETURN(columns_, StateColumns::Of(header, start, spaces_));
  }
  if (!options_.costs && columns::AreCosts(header, kReward))
    return Error(kNeedsMinimize, "the log has costs, so its session must be made with minimize");
  ASSIGN_OR_RETURN(log_header::Layout layout,
                   log_header::Interpret(std::move(header), start, spaces_.box.dimension()));
  table_.SetHeader(std::move(layout.header), start,
                   columns_ ? columns_->numeric() : std::vector<int>());
  shape_ = layout.shape;
  order_ = layout.order;
  limits_in_info_ = layout.limits_in_info;
  if (!table_.Has(kAction)) {
    if (old_actions_ > 1) {
      return Error(kBadFile, "the header has no column action, and the session has {} actions",
                   old_actions_);
    }
    if (old_actions_ == 0) spaces_.actions = Labels(1);
  }
  one_stream_ = !shape_.has_ids && order_.empty() && !table_.Has(kStarts);
  const size_t row_bytes = sizeof(LogRow) + sizeof(Moment) + sizeof(double) * shape_.point_numbers;
  rows_to_hold_ =
      std::min(one_stream_ ? kRowsToNumberBy : SIZE_MAX, kBytesToJudgeOrderBy / row_bytes);
  held_.emplace(shape_);
  batches_.emplace(shape_, spaces_,
                   LogBatches::Optional{table_.Has(kReward), table_.Has(kProbability)}, on_batch_);
  censoring_.emplace(shape_, *batches_, kBytesToJudgeOrderBy / row_bytes);
  if (options_.sort) rows_to_hold_ = SIZE_MAX;
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status LogTable::ReadState(int column, int32_t& index) {
  if (options_.observations != nullptr) {
    ASSIGN_OR_RETURN(index, table_.KnownLabel(column, *options_.observations));
  } else if (columns_) {
    return columns_->Read(table_, column == kNextState, points_);
  } else if (shape_.point_numbers > 0) {
    return table_.Point(column, spaces_.box.dimension(), points_);
  } else {
    ASSIGN_OR_RETURN(index, table_.Label(column, spaces_.states));
  }
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status LogTable::ReadAction(LogRow& row) {
  if (table_.Has(kAction)) {
    ASSIGN_OR_RETURN(row.action, options_.observations != nullptr
                                     ? table_.KnownLabel(kAction, spaces_.actions)
                                     : table_.Label(kAction, spaces_.actions));
  }
  if (table_.Has(kReward)) {
    ASSIGN_OR_RETURN(row.reward, table_.Number(kReward));
  }
  if (table_.Has(kProbability)) {
    ASSIGN_OR_RETURN(row.probability, table_.Chance(kProbability));
  }
  return absl::OkStatus();
}

// `done` is set at a time limit too, so it is a termination only if no other column says otherwise.
[[gnu::always_inline]] inline absl::Status LogTable::ReadEnds(LogRow& row) {
  const auto has = [&](int column) {
    return table_.Has(column) && (row.has_action() || !table_.Blank(column));
  };
  if (has(kTerminated)) {
    ASSIGN_OR_RETURN(row.terminated, table_.Flag(kTerminated));
  }
  if (limits_in_info_) {
    row.truncated = SaysTimeIsUp(table_.Text(kTruncated));
  } else if (table_.Has(kTruncated) && !table_.Blank(kTruncated)) {  // Gym sets it only where true.
    ASSIGN_OR_RETURN(row.truncated, table_.Flag(kTruncated));
  }
  if (has(kDone)) {
    ASSIGN_OR_RETURN(const bool done, table_.Flag(kDone));
    if (!table_.Has(kTerminated)) row.terminated = done && !row.truncated;
    row.truncated |= done && !row.terminated;
  }
  if (table_.Has(kContinues) && row.has_action()) {
    ASSIGN_OR_RETURN(const bool continues, table_.Flag(kContinues));
    row.terminated |= !continues && !row.truncated;
    if (continues && !table_.Has(kTerminated))
      row.truncated |= std::exchange(row.terminated, false);
  }
  if (has(kStarts)) {
    ASSIGN_OR_RETURN(row.starts, table_.Flag(kStarts));
  }
  return absl::OkStatus();
}

absl::StatusOr<Moment> LogTable::ReadMoment() {
  Moment moment;
  for (size_t i = 0; i < order_.size(); ++i) {
    const double plain = table_.PlainAt(order_[i]);
    const std::optional<TimeReadings> time =
        std::isnan(plain) ? ParseTime(table_.TextAt(order_[i])) : TimeReadings{plain, plain, plain};
    if (!time || (i > 0 && (*time)[0] != (*time)[1])) {
      return table_.CellError(
          order_[i],
          "a step's number, or a date or time such as 2024-12-31 23:59; only if "
          "the rows are in order without it, give --column step=");
    }
    if (i == 0) moment.first = *time;
    if (i > 0) moment.rest[i - 1] = (*time)[0];
  }
  return moment;
}

absl::Status LogTable::ReadRow() {
  LogRow row{.line = table_.line()};
  points_.clear();
  if (shape_.has_states) RETURN_IF_ERROR(ReadState(kState, row.state));
  if (!shape_.has_next_states && table_.Blank(table_.Has(kAction) ? kAction : kReward)) {
    row.action = -1;
    if (table_.Has(kAction) && !table_.Blank(kReward)) RETURN_IF_ERROR(CheckNothingIsPaid());
  } else {
    RETURN_IF_ERROR(ReadAction(row));
  }
  RETURN_IF_ERROR(ReadEnds(row));
  if (shape_.has_next_states &&
      !(row.terminated && shape_.has_states && table_.Blank(kNextState))) {
    RETURN_IF_ERROR(ReadState(kNextState, row.next_state));
  } else {
    row.next_state = row.state;
    points_.resize(shape_.point_numbers);
    std::copy_n(points_.begin(), points_.size() / 2, points_.begin() + std::ssize(points_) / 2);
  }
  if (one_stream_ && streaming_) return censoring_->Take(row, points_, {}, {});

  if (shape_.has_ids && table_.Blank(kEpisode))
    return table_.CellError(table_.header().position(kEpisode), "the id of the row's episode");
  const std::string_view id = shape_.has_ids ? LabelOf(table_.Text(kEpisode), id_) : "";
  ASSIGN_OR_RETURN(const Moment moment, ReadMoment());
  return streaming_ ? Stream(row, points_, id, moment) : Hold(row, id, moment);
}

absl::Status LogTable::CheckNothingIsPaid() {
  ASSIGN_OR_RETURN(const double reward, table_.Number(kReward));
  if (reward == 0) return absl::OkStatus();
  return Error(kBadFile,
               "line {}: the row has a reward but no action; give it one or, if the step before "
               "earned the reward, move each reward up to the row of the action that earned it",
               table_.line());
}

absl::Status LogTable::Hold(const LogRow& row, std::string_view id, const Moment& moment) {
  RETURN_IF_ERROR(held_->Add(row, points_, id, moment));
  if (held_->size() < rows_to_hold_) return absl::OkStatus();
  if (held_->MostlyBeginnings()) {
    rows_to_hold_ *= 2;
    return absl::OkStatus();
  }
  rows_to_hold_ = SIZE_MAX;
  return TryToStream().status();
}

absl::StatusOr<bool> LogTable::TryToStream() {
  const Stride stride =
      shape_.order.empty() || shape_.has_next_states ? Stride() : held_->StrideOf(held_->Grouped());
  const auto in_order = [&](bool interleaved) {
    EpisodeOrder order(shape_, stride, interleaved);
    for (size_t i = 0; i < held_->size(); ++i) {
      if (!order.Admit(held_->rows()[i], held_->id(i), held_->moment(i))) return false;
    }
    return true;
  };
  const bool grouped = in_order(false);
  if (!grouped && !(shape_.has_ids && in_order(true))) return false;
  streaming_.emplace(shape_, stride, !grouped);
  Renumber();
  for (size_t i = 0; i < held_->size(); ++i)
    RETURN_IF_ERROR(Stream(held_->rows()[i], held_->points(i), held_->id(i), held_->moment(i)));
  held_.reset();
  return true;
}

absl::Status LogTable::Stream(const LogRow& row, View<double> points, std::string_view id,
                              const Moment& moment) {
  const std::optional<EpisodeOrder::Place> place = streaming_->Admit(row, id, moment);
  if (!place) {
    return Error(kOutOfOrder,
                 "line {}: the row is out of order, and the log cannot be read a second time; give "
                 "it as a file, or give --sort",
                 row.line);
  }
  return censoring_->Take(row, points, moment, *place);
}

absl::Status LogTable::SortAndHandOn(std::vector<std::string>& notes) {
  Renumber();
  ASSIGN_OR_RETURN(const Array<uint32_t> order, held_->Sort(notes));
  for (const uint32_t i : order) {
    const LogRow& row = held_->rows()[i];
    RETURN_IF_ERROR(
        censoring_->Take(row, held_->points(i), held_->moment(i), {.cut_before = row.starts}));
  }
  return absl::OkStatus();
}

void LogTable::Renumber() {
  if (old_states_ == 0 && spaces_.box.dimension() == 0) {
    const std::vector<int32_t> number = spaces_.states.SortIfIntegers();
    for (LogRow& row : held_->rows()) {
      row.state = number[row.state];
      row.next_state = number[row.next_state];
    }
  }
  if (old_actions_ == 0) {
    const std::vector<int32_t> number = spaces_.actions.SortIfIntegers();
    for (LogRow& row : held_->rows()) row.action = row.has_action() ? number[row.action] : -1;
  }
}

absl::Status LogTable::Summarise(std::vector<std::string>& notes) const {
  const Labels& states = spaces_.states;
  const std::vector<uint64_t>& tried = batches_->tried();
  const auto never_left = [&](int32_t s) {
    return s >= old_states_ && tried[s] == 0 && batches_->entered()[s] != 0;
  };
  for (const int32_t state : DoubtfulLabels(states)) {
    if (never_left(state) && !options_.reading.exact_labels)
      return MissingStateError(batches_->entered()[state], states[state]);
  }
  int64_t pairs = 0;
  int64_t left = 0;
  std::vector<int32_t> dead_ends;
  for (int32_t s = 0; s < states.size(); ++s) {
    pairs += std::popcount(tried[s]);
    left += tried[s] != 0 ? 1 : 0;
    if (never_left(s)) dead_ends.push_back(s);
  }
  if (left > 0 && spaces_.actions.size() <= 64) {
    notes.push_back(fmt::format(
        "the log tries {} of the {} pairs of a state and an action, in the states where it acts",
        pairs, left * spaces_.actions.size()));
  }
  if (!dead_ends.empty()) {
    notes.push_back(fmt::format("states that are entered and never left: {}, such as {}",
                                dead_ends.size(), Quote(states[dead_ends[0]])));
  }
  if (!shape_.has_next_states) {
    notes.push_back(
        fmt::format("there is no next_state column, so each is the state of its episode's next "
                    "row; rows left out for having none: {}",
                    batches_->left_out()));
  }
  if (censoring_->left_out() > 0) {
    notes.push_back(
        fmt::format("of those, {} terminate just as the records stop; keeping them alone would "
                    "overstate the chance of ending",
                    censoring_->left_out()));
  }
  if (!table_.Has(kAction))
    notes.emplace_back("there is no action column, so the log is of a chain");
  if (!table_.Has(kTerminated) && !table_.Has(kDone) && !table_.Has(kContinues))
    notes.emplace_back("there is no terminated column, so no transition ends its episode");
  if (!table_.header().others().empty())
    notes.push_back("ignored columns: " + table_.header().ignored());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> LogTable::Finish() && {
  RETURN_IF_ERROR(table_.Finish());
  const auto check_labels = [&] {
    return options_.reading.exact_labels ? absl::OkStatus()
                                         : CheckNoLookAlikes(spaces_, old_states_, old_actions_);
  };
  RETURN_IF_ERROR(check_labels());
  std::vector<std::string> notes;
  if (!streaming_) {
    ASSIGN_OR_RETURN(const bool streamed, TryToStream());
    if (!streamed) RETURN_IF_ERROR(SortAndHandOn(notes));
  }
  RETURN_IF_ERROR(censoring_->Finish());
  if (streaming_) NoteGaps(streaming_->gaps(), shape_, notes);
  if (shape_.has_ids && !(streaming_ && streaming_->interleaved())) batches_->Cut(0);
  if (columns_) {
    RETURN_IF_ERROR(columns_->Finish(notes, options_.reading.exact_labels));
    RETURN_IF_ERROR(check_labels());
  }
  RETURN_IF_ERROR(batches_->Flush());
  RETURN_IF_ERROR(Summarise(notes));
  return notes;
}

}  // namespace markval
