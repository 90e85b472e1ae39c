// The format has no end of an episode. So a terminal state stays where it is for nothing, and a
// transition that terminates leads to one more such state, which has the label `ended`.

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "server/formats/tar.h"
#include "server/formats/umb.h"

namespace markval {
namespace {

using Json = nlohmann::ordered_json;

Json Type(const char* kind, size_t bits) { return {{"type", kind}, {"size", bits}}; }

Json Annotation(const std::string& alias, Json applies_to, const char* kind, size_t bits) {
  return {{"alias", alias}, {"applies-to", std::move(applies_to)}, {"type", Type(kind, bits)}};
}

// Ids sort as the annotations do, since some readers go by that order.
std::string Id(size_t index) { return fmt::format("n{:04}", index); }

class Writer {
 public:
  Writer(const Model& model, const TextSink& sink)
      : model_(model), from_(model.dynamics), tar_(sink) {
    ForEachChoice([&](size_t /*state*/, int64_t /*pair*/) { ++choices_; });
    ForEachBranch([&](size_t /*target*/, double /*chance*/) { ++branches_; }, [] {});
    valuations_ = model.spaces->states.valuations();
    has_labels_ = !valuations_ && !model.spaces->states.numbered();
    const double likeliest = model.start.empty() ? 0 : std::ranges::max(model.start);
    has_start_ = std::ranges::any_of(
        model.start, [&](double chance) { return chance > 0 && chance < likeliest; });
  }

  absl::Status Write() {
    const std::string index = Index().dump(2, ' ', false, Json::error_handler_t::replace);
    tar_.Begin("index.json", index.size());
    tar_.Write(index);
    WriteTransitions();
    WriteBits("state-is-initial.bin",
              [&](size_t s) { return s < model_.start.size() && model_.start[s] > 0; });
    if (chooses_) WriteActions();
    for (size_t set = 0; set < model_.sets.size(); ++set) {
      if (model_.set_names[set] == "init") continue;
      WriteBits("annotations/aps/" + Id(set) + "/states/values.bin", [&](size_t s) {
        return std::ranges::binary_search(model_.sets[set], static_cast<int32_t>(s));
      });
    }
    if (ends_)
      WriteBits("annotations/aps/ended/states/values.bin",
                [&](size_t s) { return s + 1 == states_; });
    for (size_t reward = 0; reward < rewards_; ++reward) WriteReward(reward);
    if (has_start_) WriteReals("annotations/markval/start/states/values.bin", model_.start);
    if (has_labels_) WriteLabels();
    if (valuations_) WriteValuations();
    return tar_.Finish();
  }

 private:
  // The pair is -1 where there is none.
  template <typename Visit>
  void ForEachChoice(const Visit& visit) const {
    for (size_t state = 0; state < states_; ++state) {
      if (state + 1 == from_.first_pair.size() || from_.terminal(state)) {
        visit(state, -1);
        continue;
      }
      for (const uint32_t pair : from_.pairs(state)) visit(state, pair);
    }
  }

  // Of the uniformised chain, in continuous time.
  double Leaving(size_t state, size_t pair) const {
    double leaving = from_.ending(pair);
    for (const uint32_t entry : from_.rows.entries(from_.row(pair)))
      leaving += std::cmp_equal(from_.rows.column[entry] + from_.shift(pair), state)
                     ? 0
                     : from_.rows.value[entry];
    return leaving;
  }
  // The same for a state, all of whose choices must share it. It is 1 in discrete time.
  double Exit(size_t state) const {
    double most = 0;
    if (!rates_ || state + 1 == from_.first_pair.size()) return 1;
    for (const uint32_t pair : from_.pairs(state)) most = std::max(most, Leaving(state, pair));
    return most > 0 ? most : 1;
  }

  template <typename Visit, typename EndChoice>
  void ForEachBranch(const Visit& visit, const EndChoice& end_choice) const {
    double exit = 1;
    ForEachChoice([&](size_t state, int64_t pair) {
      if (pair < 0) visit(state, 1);
      if (pair < 0) return end_choice();
      if (pair == from_.first_pair[state]) exit = Exit(state);
      for (const uint32_t entry : from_.rows.entries(from_.row(pair))) {
        const size_t target = from_.rows.column[entry] + from_.shift(pair);
        const double chance =
            rates_ && target == state ? exit - Leaving(state, pair) : from_.rows.value[entry];
        if (chance > 0) visit(target, chance / exit);
      }
      if (from_.ending(pair) > 0) visit(states_ - 1, from_.ending(pair) / exit);
      end_choice();
    });
  }

  View<double> OfState(size_t reward) const {
    return model_.named_rewards.empty() ? View<double>() : model_.named_rewards[reward].of_state;
  }

  Json Index() const {
    Json system = {{"time", rates_ ? "stochastic" : "discrete"},
                   {"#players", chooses_ ? 1 : 0},
                   {"#states", states_},
                   {"#initial-states",
                    std::ranges::count_if(model_.start, [](double chance) { return chance > 0; })},
                   {"#choices", choices_},
                   {"#choice-actions", chooses_ ? model_.spaces->actions.size() : 0},
                   {"#branches", branches_},
                   {"#branch-actions", 0},
                   {"#observations", 0},
                   {"branch-probability-type", Type("double", 64)}};
    if (rates_) system["exit-rate-type"] = Type("double", 64);
    Json own = {{"costs", model_.costs}};
    if (model_.one_cost) own["one-cost"] = true;
    if (model_.gamma) own["gamma"] = *model_.gamma;
    if (has_labels_) own["labelled"] = true;
    for (size_t v = 0; valuations_ && v < valuations_->variables.size(); ++v) {
      const Variable& variable = valuations_->variables[v];
      if (!variable.labels.empty() && !variable.is_flag())
        own["labels"][variable.name] = variable.labels;
    }
    Json index = {{"format-version", 1},
                  {"format-revision", 0},
                  {"file-data", {{"tool", "markval"}, {"parameters", own}}},
                  {"transition-system", system}};
    const Json states = Json::array({"states"});
    for (size_t set = 0; set < model_.sets.size(); ++set) {
      if (model_.set_names[set] != "init")
        index["annotations"]["aps"][Id(set)] = Annotation(model_.set_names[set], states, "bool", 1);
    }
    if (ends_) index["annotations"]["aps"]["ended"] = Annotation("ended", states, "bool", 1);
    for (size_t r = 0; r < rewards_; ++r) {
      const bool named = !model_.named_rewards.empty() && !model_.named_rewards[r].name.empty();
      index["annotations"]["rewards"][Id(r)] = Annotation(
          named ? model_.named_rewards[r].name : "reward",
          OfState(r).empty() ? Json::array({"choices"}) : Json::array({"states", "choices"}),
          "double", 64);
    }
    if (has_start_)
      index["annotations"]["markval"]["start"] = Annotation("start", states, "double", 64);
    if (valuations_)
      index["valuations"]["states"] = {{"unique", true},
                                       {"classes", Json::array({{{"variables", Fields()}}})}};
    return index;
  }

  // Each variable takes whole bytes. A listed number is written as itself, and a label as its
  // index.
  static size_t BytesOf(const Variable& variable) {
    if (!variable.values.empty()) return sizeof(double);
    return (std::bit_width(static_cast<uint64_t>(variable.size - 1) | 1) + 7) / 8;
  }
  Json Fields() const {
    std::vector<Variable> variables = valuations_->variables.list();
    std::string ended = "_ended";
    while (valuations_->variables.Find(ended)) ended += '_';
    if (ends_) variables.push_back(Variable::Flag(ended));
    Json fields = Json::array();
    for (const Variable& variable : variables) {
      const bool flag = variable.is_flag();
      const char* const kind = variable.values.empty() ? "uint" : "double";
      fields.push_back({{"name", variable.name},
                        {"type", flag ? Type("bool", 1) : Type(kind, 8 * BytesOf(variable))}});
      if (flag) fields.push_back({{"padding", 7}});
      if (variable.low != 0) fields.back()["offset"] = variable.low;
    }
    return fields;
  }

  void WriteTransitions() {
    uint64_t count = 0;
    if (chooses_) {
      tar_.Begin("state-to-choices.bin", 8 * (states_ + 1));
      ForEachChoice([&](size_t state, int64_t pair) {
        if (pair < 0 || pair == from_.first_pair[state]) tar_.Put(count);
        ++count;
      });
      tar_.Put(std::exchange(count, 0));
    }
    tar_.Begin("choice-to-branches.bin", 8 * (choices_ + 1));
    tar_.Put(count);
    ForEachBranch([&](size_t /*target*/, double /*chance*/) { ++count; }, [&] { tar_.Put(count); });
    tar_.Begin("branch-to-target.bin", 8 * branches_);
    ForEachBranch([&](uint64_t target, double /*chance*/) { tar_.Put(target); }, [] {});
    tar_.Begin("branch-to-probability.bin", 8 * branches_);
    ForEachBranch([&](size_t /*target*/, double chance) { tar_.Put(chance); }, [] {});
    if (!rates_) return;
    tar_.Begin("state-to-exit-rate.bin", 8 * states_);
    for (size_t state = 0; state < states_; ++state) tar_.Put(Exit(state) * model_.uniform_rate);
  }

  template <typename Holds>
  void WriteBits(const std::string& path, const Holds& holds) {
    tar_.Begin(path, RoundUp(states_, 64) / 8);
    for (size_t first = 0; first < states_; first += 64) {
      uint64_t bits = 0;
      for (size_t state = first; state < std::min(first + 64, states_); ++state)
        bits |= uint64_t{holds(state)} << (state - first);
      tar_.Put(bits);
    }
  }

  // One for each state, and 0 past their end.
  void WriteReals(const std::string& path, View<double> reals) {
    tar_.Begin(path, 8 * states_);
    for (size_t state = 0; state < states_; ++state)
      tar_.Put(state < reals.size() ? reals[state] : 0);
  }

  void WriteStrings(const std::string& folder, const Labels& labels) {
    tar_.Begin(folder + "string-mapping.bin", size_t{8} * (labels.size() + 1));
    uint64_t size = 0;
    tar_.Put(size);
    for (int32_t i = 0; i < labels.size(); ++i) tar_.Put(size += labels[i].size());
    tar_.Begin(folder + "strings.bin", size);
    for (int32_t i = 0; i < labels.size(); ++i) tar_.Write(labels[i]);
  }

  void WriteActions() {
    tar_.Begin("actions/choices/values.bin", 4 * choices_);
    ForEachChoice(
        [&](size_t /*state*/, int64_t pair) { tar_.Put(pair < 0 ? 0 : model_.action[pair]); });
    WriteStrings("actions/choices/", model_.spaces->actions);
  }

  // In continuous time, a choice's reward is paid at each jump.
  void WriteReward(size_t reward) {
    const std::string folder = "annotations/rewards/" + Id(reward);
    const View<double> of_state = OfState(reward);
    if (!of_state.empty()) WriteReals(folder + "/states/values.bin", of_state);
    tar_.Begin(folder + "/choices/values.bin", 8 * choices_);
    double jumps = 1;
    ForEachChoice([&](size_t state, int64_t pair) {
      if (pair < 0) return tar_.Put(0.0);
      if (rates_ && pair == from_.first_pair[state]) jumps = Exit(state) * model_.uniform_rate;
      tar_.Put((model_.Reward(reward)[pair] - (of_state.empty() ? 0 : of_state[state])) / jumps);
    });
  }

  void WriteLabels() {
    Labels labels = model_.spaces->states;
    for (std::string name = "ended"; std::cmp_less(labels.size(), states_); name += '\'')
      labels.Intern(name);
    WriteStrings("markval/states/", labels);
  }

  void WriteValuations() {
    const Variables& variables = valuations_->variables;
    size_t width = ends_ ? 1 : 0;
    for (const Variable& variable : variables.list()) width += BytesOf(variable);
    tar_.Begin("valuations/states/valuations.bin", width * states_);
    Array<double> buffer;
    for (size_t state = 0; state < states_; ++state) {
      const bool ended = state == valuations_->size();
      const View<double> key = valuations_->Keys(ended ? 0 : state, 1, buffer);
      for (size_t v = 0; v < variables.size(); ++v) {
        const Variable& variable = variables[v];
        const int64_t digit = variables.Digit(key.data(), v);
        const auto bits =
            variable.values.empty() ? digit : std::bit_cast<int64_t>(variable.Value(digit));
        tar_.Write({reinterpret_cast<const char*>(&bits), BytesOf(variable)});
      }
      if (ends_) tar_.Put(uint8_t{ended});
    }
  }

  const Model& model_;
  const Dynamics& from_;
  TarWriter tar_;
  const bool rates_ = model_.uniform_rate > 0;
  const bool ends_ = !from_.termination.empty();
  const bool chooses_ = from_.HasChoices();
  const size_t states_ = from_.states() + (ends_ ? 1 : 0);
  const size_t rewards_ =
      model_.no_rewards.empty() ? std::max<size_t>(model_.named_rewards.size(), 1) : 0;
  size_t choices_ = 0;
  size_t branches_ = 0;
  std::shared_ptr<const Valuations> valuations_;  // Null unless they are written.
  bool has_labels_ = false;
  bool has_start_ = false;  // The start is not even over its states.
};

}  // namespace

absl::Status WriteUmb(const Model& model, const TextSink& sink) {
  RETURN_IF_ERROR(CheckBuilt(model));
  RETURN_IF_ERROR(CheckExact(model, "UMB"));
  RETURN_IF_ERROR(CheckRewards(model, /*needed=*/false));
  if (model.sensor)
    return Error(kNoAnswer, "markval does not write a POMDP as UMB; `markval backup` copies one");
  return Writer(model, sink).Write();
}

}  // namespace markval
