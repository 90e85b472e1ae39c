#include "server/formats/cassandra.h"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/model/outcomes.h"
#include "server/core/model/sensor.h"
#include "server/formats/overrides.h"
#include "server/formats/tokens.h"

namespace markval {
namespace {

using Kind = ChanceEntries::Kind;

constexpr std::array kPreamble = {"discount", "values", "states", "actions", "observations"};
// What wildcards may stand for, so that a few lines cannot ask for hours of work.
constexpr size_t kMaxSpread = 200'000'000;

// Whether a section or entry starts here. Elsewhere, keywords may be names.
bool AtHeading(Tokens tokens) {
  if (tokens.Take() == "start" && (tokens.peek() == "include" || tokens.peek() == "exclude"))
    tokens.Take();
  return tokens.peek() == ":";
}

class Reader {
 public:
  Reader(std::string_view text, bool normalize) : tokens_(text), normalize_(normalize) {}

  absl::StatusOr<Model> Read() {
    while (std::ranges::count(kPreamble, tokens_.peek()) > 0) RETURN_IF_ERROR(ReadPreamble());
    if (states() == 0 || actions() == 0)
      return tokens_.Expected(states() == 0 ? "`states:`" : "`actions:`");
    const double pairs = 1.0 * states() * actions();
    if (pairs > kMaxSpread) return TooLarge();
    RETURN_IF_ERROR(ReserveMemory("the model", 100 * pairs));
    transitions_.emplace(states());
    sights_.emplace(observations_.size());
    if (tokens_.Accept("start")) RETURN_IF_ERROR(ReadStart());
    while (!tokens_.peek().empty()) {
      const size_t offset = tokens_.offset();
      if (tokens_.peek() == "O" && !hidden())
        return tokens_.At(offset, "there is an O entry, but no `observations:` before it");
      RETURN_IF_ERROR(tokens_.Accept("T")   ? ReadChances(offset, *transitions_, spaces_.states)
                      : tokens_.Accept("O") ? ReadChances(offset, *sights_, observations_)
                      : tokens_.Accept("R") ? ReadRewards(offset)
                                            : tokens_.Expected("`T:`, `O:` or `R:`"));
    }
    return Build();
  }

 private:
  int32_t states() const { return spaces_.states.size(); }
  int32_t actions() const { return spaces_.actions.size(); }
  bool hidden() const { return observations_.size() > 0; }

  static absl::Status TooLarge() {
    return Error(kOverLimit, "the file stands for more than {} probabilities", kMaxSpread);
  }
  absl::Status Colon() { return tokens_.Accept(":") ? absl::OkStatus() : tokens_.Expected("`:`"); }

  absl::Status ReadPreamble() {
    const size_t offset = tokens_.offset();
    const std::string_view word = tokens_.Take();
    RETURN_IF_ERROR(Colon());
    if (word == "discount") {
      ASSIGN_OR_RETURN(gamma_, tokens_.Number());
      return Placed(offset, CheckShare("discount", *gamma_));
    }
    if (word == "values") {
      costs_ = tokens_.Accept("cost") || tokens_.Accept("costs");
      return costs_ || tokens_.Accept("reward") || tokens_.Accept("rewards")
                 ? absl::OkStatus()
                 : tokens_.Expected("`reward` or `cost`");
    }
    Labels& labels = word == "states"    ? spaces_.states
                     : word == "actions" ? spaces_.actions
                                         : observations_;
    if (labels.size() > 0) return tokens_.At(offset, fmt::format("{} is given twice", word));
    const std::optional<int32_t> count = Index(tokens_.peek());
    const int32_t most = word == "states" ? kMaxStates : kMaxActions;
    if (tokens_.AtNumber()) {
      if (!count || *count < 1 || *count > most)
        return tokens_.Expected(fmt::format("names, or a count from 1 to {}", most));
      labels = Labels(*count);
      tokens_.Take();
      return absl::OkStatus();
    }
    do {
      const std::string_view name = tokens_.peek();
      if (name.empty() || name == "*" || name == ":" || tokens_.AtNumber() || AtHeading(tokens_))
        return tokens_.Expected("a name");
      if (!utf8::is_valid(name.begin(), name.end()))
        return tokens_.At(tokens_.offset(), "a name is not UTF-8; save the file as UTF-8");
      RETURN_IF_ERROR(Placed(tokens_.offset(), labels.Append(name, kBadFile)));
      tokens_.Take();
    } while (!tokens_.peek().empty() && !AtHeading(tokens_));
    return absl::OkStatus();
  }

  absl::Status Placed(size_t offset, const absl::Status& status) const {
    return status.ok() ? status : tokens_.At(offset, std::string(status.message()));
  }

  // A name, an index or a wildcard.
  absl::StatusOr<int32_t> ReadIndex(const Labels& labels) {
    if (tokens_.Accept("*")) return kAny;
    std::optional<int32_t> index = Index(tokens_.peek());
    if (!index) index = labels.Find(tokens_.peek());
    if (!index || *index >= labels.size()) {
      return tokens_.Expected(fmt::format("one of the {} {}", labels.size(),
                                          &labels == &spaces_.states  ? "states"
                                          : &labels == &observations_ ? "observations"
                                                                      : "actions"));
    }
    tokens_.Take();
    return *index;
  }

  absl::StatusOr<Numbers> ReadNumbers(size_t offset, size_t count, bool chances) {
    Numbers numbers{offset};
    while (numbers.values.size() < count) {
      const size_t at = tokens_.offset();
      const absl::StatusOr<double> number = tokens_.Number();
      if (!number.ok())
        return count == 1 ? number.status()
                          : tokens_.Expected(
                                fmt::format("number {} of {}", numbers.values.size() + 1, count));
      if (chances ? *number < 0 || *number > 1 + kSumTolerance : std::abs(*number) > kMaxReward) {
        return tokens_.At(
            at, fmt::format("{} is {}; it must be {}", chances ? "a probability" : "a reward",
                            *number, chances ? "from 0 to 1" : "within 1e100 of zero"));
      }
      numbers.values.push_back(*number);
    }
    if (tokens_.AtNumber())
      return tokens_.At(tokens_.offset(),
                        fmt::format("the entry has more than its {} numbers", count));
    return numbers;
  }

  absl::Status ReadStart() {
    const size_t offset = tokens_.offset();
    const bool include = tokens_.Accept("include");
    const bool exclude = !include && tokens_.Accept("exclude");
    RETURN_IF_ERROR(Colon());
    Tokens ahead = tokens_;
    ahead.Take();
    const bool one_index =
        Index(tokens_.peek()) && !ahead.AtNumber() && (states() > 1 || tokens_.peek() == "0");
    start_.assign(states(), exclude ? 1 : 0);
    if (!include && !exclude && tokens_.AtNumber() && !one_index) {
      ASSIGN_OR_RETURN(Numbers numbers, ReadNumbers(offset, states(), /*chances=*/true));
      start_ = std::move(numbers.values);
      const double total = std::reduce(start_.begin(), start_.end());
      if (std::abs(total - 1) > kSumTolerance)
        return tokens_.At(offset, fmt::format("start sums to {:.10g}; it must sum to 1 within {}",
                                              total, kSumTolerance));
    } else if (!include && !exclude && tokens_.Accept("uniform")) {
      std::ranges::fill(start_, 1);
    } else {
      do {
        if (tokens_.peek() == "*") return tokens_.Expected("a state");
        ASSIGN_OR_RETURN(const int32_t state, ReadIndex(spaces_.states));
        start_[state] = exclude ? 0 : 1;
      } while (!tokens_.peek().empty() && !AtHeading(tokens_));
    }
    const double total = std::reduce(start_.begin(), start_.end());
    if (total == 0) return tokens_.At(offset, "start excludes every state");
    for (double& chance : start_) chance /= total;
    return absl::OkStatus();
  }

  // Reads indices with colons before them, and returns how many there were.
  absl::StatusOr<size_t> ReadKey(View<const Labels*> labels, RewardEntries::Key& key) {
    if (tokens_.peek() != ":") return tokens_.Expected("`:`");
    key.fill(kAny);
    size_t count = 0;
    for (; count < labels.size() && tokens_.Accept(":"); ++count) {
      ASSIGN_OR_RETURN(key[count], ReadIndex(*labels[count]));
    }
    return count;
  }

  absl::Status ReadChances(size_t offset, ChanceEntries& entries, const Labels& columns) {
    RewardEntries::Key key;
    ASSIGN_OR_RETURN(const size_t given,
                     ReadKey({{&spaces_.actions, &spaces_.states, &columns}}, key));
    const size_t width = columns.size();
    if (given < 3 && tokens_.Accept("uniform")) {
      entries.SetRows(key[0], key[1], Kind::kConstant,
                      {offset, {1.0 / static_cast<double>(width)}});
    } else if (given < 3 && columns.size() == states() && tokens_.Accept("identity")) {
      entries.SetRows(key[0], key[1], Kind::kIdentity, {offset});
    } else if (given < 3 && &columns == &spaces_.states && tokens_.Accept("reset")) {
      resets_ += width;
      if (resets_ > kMaxSpread) return TooLarge();
      RETURN_IF_ERROR(ReserveMemory("the model", 32.0 * static_cast<double>(resets_)));
      start_.empty() ? entries.SetOne(key[0], key[1], kAny, offset, 1.0 / states())
                     : entries.SetRows(key[0], key[1], Kind::kRow, {offset, start_});
    } else {
      ASSIGN_OR_RETURN(Numbers numbers, ReadNumbers(offset,
                                                    given == 3   ? 1
                                                    : given == 2 ? width
                                                                 : width * states(),
                                                    /*chances=*/true));
      given == 3 ? entries.SetOne(key[0], key[1], key[2], offset, numbers.values[0])
                 : entries.SetRows(key[0], key[1], given == 2 ? Kind::kRow : Kind::kMatrix,
                                   std::move(numbers));
    }
    return absl::OkStatus();
  }

  absl::Status ReadRewards(size_t offset) {
    RewardEntries::Key key;
    ASSIGN_OR_RETURN(
        const size_t given,
        ReadKey({{&spaces_.actions, &spaces_.states, &spaces_.states, &observations_}}, key));
    RewardEntries::Entry entry;
    size_t count = 1;
    if (given < 4 && hidden()) entry.observation_step = std::exchange(count, observations_.size());
    if (given < 3) entry.next_step = std::exchange(count, count * states());
    if (given < 2 && hidden()) return tokens_.Expected("`:` and a state");
    if (given < 2) entry.state_step = std::exchange(count, count * states());
    ASSIGN_OR_RETURN(entry.numbers, ReadNumbers(offset, count, /*chances=*/false));
    rewards_.Set(key, std::move(entry));
    return absl::OkStatus();
  }

  double Reward(int32_t action, int32_t state, int32_t next, const SparseRows& sights) const {
    if (!rewards_.by_observation()) return rewards_.At({action, state, next, 0});
    double sum = 0;
    double total = 0;
    for (const uint32_t e : sights.entries(next * actions() + action)) {
      sum += sights.value[e] * rewards_.At({action, state, next, sights.column[e]});
      total += sights.value[e];
    }
    return total > 0 ? sum / total : 0;
  }

  // Calls `visit(state, action)` for each pair in order, until one fails.
  template <typename Visit>
  absl::Status ForEachPair(const Visit& visit) const {
    for (int32_t state = 0; state < states(); ++state) {
      for (int32_t action = 0; action < actions(); ++action) RETURN_IF_ERROR(visit(state, action));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Model> Build() {
    size_t work = 0;
    size_t widest = 1;
    RETURN_IF_ERROR(ForEachPair([&](int32_t state, int32_t action) {
      work += transitions_->Work(action, state) + sights_->Work(action, state);
      if (rewards_.by_observation()) widest = std::max(widest, sights_->Work(action, state));
      return work > kMaxSpread || work * widest > 10 * kMaxSpread ? TooLarge() : absl::OkStatus();
    }));
    RETURN_IF_ERROR(ReserveMemory("the model", 32.0 * static_cast<double>(work)));

    std::vector<std::pair<int32_t, double>> row;
    Sensor sensor{observations_};
    for (int64_t pair = 0; hidden() && pair < int64_t{states()} * actions(); ++pair) {
      sights_->Row(pair % actions(), pair / actions(), row);
      for (const auto& [observation, chance] : row) {
        sensor.rows.column.push_back(observation);
        sensor.rows.value.push_back(chance);
      }
      sensor.rows.begin.push_back(sensor.rows.column.size());
    }

    ModelBuilder plain(states());
    if (normalize_) plain.Normalize();
    plain.spaces() = spaces_;
    RETURN_IF_ERROR(plain.Add({.start = start_}));
    OutcomeBuilder builder(std::move(plain));
    std::vector<Transition> outcomes;
    const bool varies = rewards_.by_next() || rewards_.by_observation();
    RETURN_IF_ERROR(ForEachPair([&](int32_t state, int32_t action) {
      const size_t offset = transitions_->Row(action, state, row);
      if (offset == 0)
        return tokens_.At(tokens_.offset(), "no T entry covers " + spaces_.Name(state, action));
      if (row.empty()) row.emplace_back(state, 0);
      outcomes.clear();
      for (const auto& [next, chance] : row) {
        outcomes.push_back({state, action, next, 0, chance,
                            varies || outcomes.empty() ? Reward(action, state, next, sensor.rows)
                                                       : outcomes[0].reward});
      }
      return Placed(offset, builder.Add(outcomes));
    }));
    ASSIGN_OR_RETURN(Model model, std::move(builder).Finish());
    model.gamma = gamma_;
    model.costs = costs_;
    const absl::Status status = hidden() ? AddSensor(std::move(sensor), model) : absl::OkStatus();
    if (status.ok()) return model;
    const size_t pair = RowOf(status).value_or(0);
    const size_t offset = sights_->Row(pair % actions(), pair / actions(), row);
    return Placed(offset == 0 ? tokens_.offset() : offset, status);
  }

  Tokens tokens_;
  const bool normalize_;
  Spaces spaces_;
  Labels observations_;
  std::optional<double> gamma_;
  bool costs_ = false;
  std::vector<double> start_;
  std::optional<ChanceEntries> transitions_, sights_;
  RewardEntries rewards_;
  size_t resets_ = 0;  // The entries of `start_` that they have read.
};

}  // namespace

bool IsCassandra(std::string_view head) {
  const Tokens tokens(head);
  return std::ranges::count(kPreamble, tokens.peek()) > 0 && AtHeading(tokens);
}

absl::StatusOr<Model> ReadCassandra(std::string_view text, bool normalize) {
  return Reader(text, normalize).Read();
}

}  // namespace markval
