#include "server/formats/checker.h"

#include <utf8.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/model/outcomes.h"
#include "server/formats/cells.h"
#include "server/formats/reward_structure.h"
#include "server/formats/tokens.h"

namespace markval {
namespace {

using Line = std::vector<std::string_view>;

// Indices, and then a number.
struct Entry {
  std::array<int32_t, 3> index{};
  double value = 0;
};

constexpr auto kKey = [](const Transition& t) { return std::tie(t.state, t.action, t.next_state); };

// How far from 1 a choice's probabilities may sum in a file whose numbers were only rounded.
constexpr double kRoundedSum = 0.011;

class Reader {
 public:
  absl::StatusOr<Model> Read(std::string_view text, const Companions& companions, bool normalize,
                             bool rates) {
    text_ = text;
    rates_ = rates;
    if (const std::string_view kind = CommentAfter("Transitions (", text); !kind.empty())
      RETURN_IF_ERROR(CheckKind(kind.substr(0, kind.find(')'))));
    Tokens tokens(text);
    RETURN_IF_ERROR(ReadTransitions(tokens));
    if (!rates_) RETURN_IF_ERROR(CheckSums(tokens, normalize));
    ASSIGN_OR_RETURN(const int32_t deadlocks, LoopDeadlocks());
    ASSIGN_OR_RETURN(const std::vector<RewardStructure> structures,
                     FindRewardStructures(companions));
    if (structures.size() == 1) {
      RETURN_IF_ERROR(In("the state rewards", ReadRewards(structures[0].state_rewards, 1)));
      RETURN_IF_ERROR(
          In("the transition rewards", ReadRewards(structures[0].transition_rewards, width_)));
    }
    AddStateRewards();
    ModelBuilder builder(states_);
    if (rates_) builder.TakeRates();
    if (normalize) builder.Normalize();
    builder.spaces().actions = NameActions();
    auto model = BuildFromTransitions(transitions_, std::move(builder));
    if (const auto row = RowOf(model.status()))
      return tokens.At(offsets_[*row], std::string(model.status().message()));
    RETURN_IF_ERROR(model.status());
    RETURN_IF_ERROR(In("the labels", ReadLabels(companions.labels, *model)));
    if (deadlocks > 0) {
      model->notes.push_back(
          fmt::format("states with no transitions, which stay where they are: {}", deadlocks));
    }
    NoteStructures(structures, *model);
    if (structures.size() == 1)
      model->named_rewards = {{structures[0].name, {}, std::move(state_rewards_)}};
    return model;
  }

 private:
  absl::Status CheckKind(std::string_view given) {
    const std::string kind = absl::AsciiStrToUpper(std::string(given));
    if (kind != "DTMC" && kind != "MDP" && kind != "CTMC")
      return Error(kBadFile, "the model's kind is {}; only a DTMC, a CTMC or an MDP can be read",
                   Quote(kind));
    if (rates_ && kind != "CTMC")
      return Error(kBadOption, "the model's kind is {}, which has no rates", kind);
    rates_ = kind == "CTMC";
    return absl::OkStatus();
  }

  void AddStateRewards() {
    if (state_rewards_.empty()) return;
    for (size_t i = 0, count = transitions_.size(); i < count; ++i) {
      const Transition t = transitions_[i];
      const bool first =
          i == 0 || transitions_[i - 1].state != t.state || transitions_[i - 1].action != t.action;
      if (!rates_) transitions_[i].reward += state_rewards_[t.state];
      if (rates_ && first)
        transitions_.push_back({t.state, t.action, t.state, t.row, 1, state_rewards_[t.state]});
    }
  }

  static void NoteStructures(const std::vector<RewardStructure>& structures, Model& model) {
    constexpr size_t kMostNamed = 10;
    std::vector<std::string> names;
    for (const RewardStructure& structure : structures | std::views::take(kMostNamed)) {
      const auto quoted = [](std::string* text, const std::string& file) { *text += Quote(file); };
      const std::string files = absl::StrJoin(structure.files, " and ", quoted);
      if (structures.size() == 1 && !files.empty()) model.notes.push_back("with " + files);
      names.push_back(Quote(structure.name) + " in " + files);
    }
    if (structures.empty()) model.notes.emplace_back("there is no file of rewards, so all are 0");
    if (structures.size() < 2) return;
    model.notes.push_back(
        model.several_rewards = fmt::format(
            "there are several reward structures, {}; to use one, name a file of it with "
            "--state-rewards FILE or --transition-rewards FILE",
            absl::StrJoin(names, ", ")));
  }

  // A file need not say that it has rates, so sums that are far from 1 are never normalised.
  absl::Status CheckSums(const Tokens& tokens, bool normalize) const {
    for (auto first = transitions_.begin(), end = first; first != transitions_.end(); first = end) {
      double sum = 0;
      for (;
           end != transitions_.end() && end->state == first->state && end->action == first->action;
           ++end)
        sum += end->probability;
      if (std::abs(sum - 1) <= kRoundedSum) continue;
      return tokens.At(
          offsets_[first->row],
          fmt::format(
              "state {}: the probabilities sum to {:.10g}; they must sum to 1{}. If they are "
              "the rates of a CTMC, in continuous time, give --rates",
              first->state, sum, normalize ? ", but for rounding" : ""));
    }
    return absl::OkStatus();
  }

  // Has each state with no transitions stay where it is, as PRISM and Storm do, so that it goes on
  // earning its reward. Returns how many there are.
  absl::StatusOr<int32_t> LoopDeadlocks() {
    RETURN_IF_ERROR(CheckLimit("states", states_, limits().states));
    std::vector<bool> left(states_);
    for (const Transition& t : transitions_) left[t.state] = true;
    const auto count = static_cast<int32_t>(std::ranges::count(left, false));
    RETURN_IF_ERROR(ReserveMemory("the model", 4.0 * sizeof(Transition) * count));
    const auto given = std::ssize(transitions_);
    for (int32_t state = 0; state < states_; ++state) {
      if (!left[state]) transitions_.push_back({state, 0, state, 0, 1, 0});
    }
    std::ranges::inplace_merge(transitions_, transitions_.begin() + given, {}, kKey);
    return count;
  }

  // The name that a transition has in its line, if any.
  std::string_view NameOf(const Transition& transition) const {
    Line line;
    Tokens(text_.substr(offsets_[transition.row])).TakeLine(line);
    return line.size() > width_ + 1 ? line.back() : "";
  }

  static absl::Status In(const char* file, const absl::Status& status) {
    return status.ok() ? status : Prefixed(file, status);
  }

  // Reads `width` indices and a number. With two, the first stands for a state's only action.
  absl::StatusOr<Entry> ReadEntry(const Tokens& tokens, const Line& line, size_t width,
                                  bool named) const {
    if (line.size() < width + 1 || line.size() > width + (named ? 2 : 1)) {
      return tokens.At(line[0], fmt::format("expected {} indices and a number, and found {} words",
                                            width, line.size()));
    }
    Entry entry;
    for (size_t i = 0; i < width; ++i) {
      const size_t place = width == 2 && i == 1 ? 2 : i;
      const int32_t end = place == 1 ? kMaxActions : most_states_;
      const std::optional<int32_t> index = Index(line[i]);
      if (!index || *index >= end)
        return tokens.At(line[i], fmt::format("expected an index from 0 to {}, and found {}",
                                              end - 1, Quote(line[i])));
      entry.index[place] = *index;
    }
    const std::string_view number = line[width];
    const size_t slash = number.find('/');
    const auto above = ParseNumber(number.substr(0, slash));
    const auto below = slash == std::string_view::npos ? 1 : ParseNumber(number.substr(slash + 1));
    if (!above || !(below > 0))
      return tokens.At(number, "expected a number, and found " + Quote(number));
    entry.value = *above / *below;
    return entry;
  }

  absl::Status ReadTransitions(Tokens& tokens) {
    Line line;
    tokens.TakeLine(line);
    const std::string kind = Folded(line[0]);
    storm_ = !Index(line[0]);
    if (storm_) RETURN_IF_ERROR(CheckKind(kind));
    width_ = storm_ ? (kind == "mdp" ? 3 : 2) : line.size();
    if (!storm_) most_states_ = states_ = *Index(line[0]);
    const int32_t declared = storm_ ? -1 : *Index(line.back());
    RETURN_IF_ERROR(CheckLimit("states", states_, limits().states));
    while (!tokens.peek().empty()) {
      offsets_.push_back(tokens.offset());
      tokens.TakeLine(line);
      ASSIGN_OR_RETURN(const Entry entry, ReadEntry(tokens, line, width_, /*named=*/true));
      const auto [state, choice, next] = entry.index;
      transitions_.push_back(
          {state, choice, next, static_cast<uint32_t>(transitions_.size()), entry.value, 0});
      states_ = std::max({states_, state + 1, next + 1});
      if (width_ == 3 && line.size() == 5) names_.emplace(std::pair(state, choice), line[4]);
    }
    if (declared >= 0 && declared != std::ssize(transitions_)) {
      return Error(kBadFile, "the first line promises {} transitions, and there are {}", declared,
                   transitions_.size());
    }
    if (transitions_.empty()) return Error(kBadFile, "the file has no transitions");
    most_states_ = states_;
    if (!std::ranges::is_sorted(transitions_, {}, kKey)) std::ranges::sort(transitions_, {}, kKey);
    return absl::OkStatus();
  }

  absl::Status ReadRewards(std::string_view text, size_t width) {
    Tokens tokens(text);
    Line line;
    int32_t left = -1;  // Of the entries that PRISM's first line promises.
    if (!storm_ && !tokens.peek().empty()) {
      tokens.TakeLine(line);
      if (line.size() != std::max<size_t>(width, 2) || Index(line[0]) != states_ ||
          !Index(line.back()))
        return tokens.At(line[0],
                         fmt::format("expected the counts of a model of {} states", states_));
      left = *Index(line.back());
    }
    std::vector<bool> paid(transitions_.size());
    for (; !tokens.peek().empty(); --left) {
      tokens.TakeLine(line);
      ASSIGN_OR_RETURN(const Entry entry, ReadEntry(tokens, line, width, /*named=*/width > 1));
      const auto [state, choice, next] = entry.index;
      std::span<Transition> fits =
          width == 1
              ? std::ranges::equal_range(transitions_, state, {}, &Transition::state)
              : std::ranges::equal_range(transitions_, std::tie(state, choice, next), {}, kKey);
      if (fits.empty()) return tokens.At(line[0], "the model has no such transition");
      if (width > 1 && fits.size() > 1) {  // Only a name can tell them apart.
        const auto named = [&](const Transition& t) { return NameOf(t) == line.back(); };
        if (line.size() == width + 1 || std::ranges::count_if(fits, named) != 1)
          return tokens.At(line[0], "this reward fits several transitions of the model");
        fits = {std::ranges::find_if(fits, named), 1};
      }
      if (paid[fits.data() - transitions_.data()])
        return tokens.At(line[0], "this reward is given twice");
      paid[fits.data() - transitions_.data()] = true;
      if (width == 1) state_rewards_.resize(states_, 0);
      (width == 1 ? state_rewards_[state] : fits[0].reward) = entry.value;
    }
    return storm_ || left == 0 || line.empty()
               ? absl::OkStatus()
               : Error(kBadFile, "the number of entries is not what the first line promises");
  }

  // A choice goes by its name, unless it has none or shares it within its state.
  Labels NameActions() {
    absl::flat_hash_map<std::pair<int32_t, std::string_view>, int> uses;
    for (const auto& [pair, name] : names_) ++uses[{pair.first, name}];
    Labels actions;
    for (Transition& t : names_.empty() ? std::span<Transition>() : transitions_) {
      const auto found = names_.find({t.state, t.action});
      const std::string_view name = found == names_.end() ? "" : found->second;
      const bool usable = uses[{t.state, name}] == 1 && !Index(name) &&
                          name.size() <= kMaxLabelBytes && utf8::is_valid(name.begin(), name.end());
      t.action = actions.Intern(usable ? std::string(name) : std::to_string(t.action));
    }
    return actions;
  }

  // PRISM numbers its labels on the first line. Storm lists them between two comments.
  absl::Status ReadLabels(std::string_view text, Model& model) const {
    std::map<std::string_view, size_t> known;
    const size_t end = text.find("#END");
    Tokens tokens(text);
    Line line;
    if (end == std::string_view::npos) tokens.TakeLine(line);
    while (end != std::string_view::npos && tokens.offset() < end) line.push_back(tokens.Take());
    for (const std::string_view word : line) {
      const size_t equals = word.find("=\"");
      if (end == std::string_view::npos &&
          (equals == std::string_view::npos || !word.ends_with('"')))
        return tokens.At(word, "expected a label such as 0=\"init\"");
      const std::string_view name =
          end == std::string_view::npos ? word.substr(equals + 2, word.size() - equals - 3) : word;
      if (!utf8::is_valid(name.begin(), name.end()))
        return tokens.At(word, "the label is not UTF-8");
      known[word.substr(0, equals)] = model.sets.size();
      model.set_names.emplace_back(name);
      model.sets.emplace_back();
    }
    while (!tokens.peek().empty()) {
      tokens.TakeLine(line);
      const std::optional<int32_t> state = Index(line[0]);
      if (!state || *state >= states_)
        return tokens.At(line[0], fmt::format("expected a state from 0 to {}", states_ - 1));
      for (const std::string_view word : std::span(line).subspan(1)) {
        if (word == ":") continue;
        if (!known.contains(word))
          return tokens.At(word, "the label " + Quote(word) + " was not declared");
        model.sets[known[word]].push_back(*state);
      }
    }
    for (size_t i = 0; i < model.sets.size(); ++i) {
      std::vector<int32_t>& set = model.sets[i];
      std::ranges::sort(set);
      set.erase(std::unique(set.begin(), set.end()), set.end());
      if (model.set_names[i] != "init" || set.empty()) continue;
      model.start.assign(states_, 0);
      for (const int32_t state : set) model.start[state] = 1.0 / static_cast<double>(set.size());
    }
    return absl::OkStatus();
  }

  std::string_view text_;
  bool storm_ = false;
  bool rates_ = false;
  size_t width_ = 0;  // The indices of a transition.
  int32_t states_ = 0;
  int32_t most_states_ = kMaxStates;
  Array<Transition> transitions_;
  Array<double> state_rewards_;
  Array<size_t> offsets_;  // Of each in the file.
  absl::flat_hash_map<std::pair<int32_t, int32_t>, std::string_view> names_;
};

}  // namespace

bool IsExplicit(std::string_view head) {
  Line line;
  Tokens(head).TakeLine(line);
  const std::set<std::string> kinds = {"dtmc", "mdp", "ctmc", "ma", "pomdp"};
  if (line.size() == 1)
    return kinds.contains(Folded(line[0])) && head.find_first_of(",;") == std::string_view::npos;
  return (line.size() == 2 || line.size() == 3) &&
         std::ranges::all_of(line, [](auto word) { return Index(word).has_value(); });
}

absl::StatusOr<Model> ReadExplicit(std::string_view text, const Companions& companions,
                                   bool normalize, bool rates) {
  return Reader().Read(text, companions, normalize, rates);
}

}  // namespace markval
