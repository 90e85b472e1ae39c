#include <utf8.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/model/builder.h"
#include "server/formats/tar.h"
#include "server/formats/umb.h"

namespace markval {
namespace {

using Json = nlohmann::ordered_json;

// What is wrong with a file. It is thrown, as the faults of its JSON are.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A file of whole numbers. An absent one maps each index to itself.
template <typename Number>
struct Numbers {
  uint64_t operator[](size_t i) const {
    if (bytes == nullptr) return i;
    Number number = 0;
    std::memcpy(&number, bytes->data() + i * sizeof number, sizeof number);
    return number;
  }

  const std::string_view* bytes;
};

// So many bits from `first` on, of which there are at most 64.
uint64_t BitsAt(std::string_view bytes, size_t first, size_t count) {
  uint64_t bits = 0;
  for (size_t i = 0; i < count; ++i)
    bits |= uint64_t{bytes[(first + i) / 8] >> (first + i) % 8 & 1U} << i;
  return bits;
}

// A fraction whose two halves have so many words each.
double Rational(const Numbers<uint64_t>& words, size_t first, size_t half) {
  const bool negative = words[first + half - 1] >> 63 != 0;
  long double above = 0;
  long double below = 0;
  for (size_t i = half; i-- > 0;) {
    above = above * 0x1p64L + (negative ? ~words[first + i] : words[first + i]);
    below = below * 0x1p64L + words[first + half + i];
  }
  return static_cast<double>((negative ? -above - 1 : above) / below);
}

// A file of doubles or fractions. An absent one has none.
struct Reals {
  bool empty() const { return size == 0; }
  double operator[](size_t i) const {
    return words == 1 ? std::bit_cast<double>(file[i]) : Rational(file, i * words, words / 2);
  }
  Array<double> All() const {
    Array<double> all(size);
    for (size_t i = 0; i < size; ++i) all[i] = (*this)[i];
    return all;
  }

  Numbers<uint64_t> file{};
  size_t words = 1;  // To a number.
  size_t size = 0;
};

// Of pairs or offsets, after which a file on disk gives back the memory of what has been read.
constexpr size_t kReadsToARelease = 1 << 16;

class Reader {
 public:
  // `bytes` are those of `room`, if there is one.
  Reader(const std::map<std::string, TarEntry>& entries, std::string_view bytes,
         const DiskFile* room)
      : files_(FilesOf(entries, bytes)),
        room_(room),
        index_(ParseIndex()),
        system_(index_.at("transition-system")) {}

  absl::StatusOr<Model> Read(bool normalize) {
    CheckKind();
    RETURN_IF_ERROR(CheckLimit("states", static_cast<int64_t>(states_), limits().states));
    RETURN_IF_ERROR(CheckLimit("transitions", static_cast<int64_t>(std::max(choices_, branches_)),
                               limits().transitions));
    ReadRewardNames();
    RETURN_IF_ERROR(ReserveMemory(
        "the model",
        static_cast<double>(32 * branches_ + (states_ + choices_) * (40 + 24 * rewards_.size()))));
    ModelBuilder builder(static_cast<int32_t>(states_), static_cast<int64_t>(choices_),
                         static_cast<int64_t>(branches_));
    if (normalize) builder.Normalize();
    if (rates_) builder.TakeRates();
    builder.spaces().states = StateLabels();
    std::vector<Array<double>> of_pair(rewards_.size());
    RETURN_IF_ERROR(
        GivePairs(builder.spaces().actions, [&](const ModelChunk& chunk, View<double> others) {
          for (size_t r = 0; r < others.size(); ++r) of_pair[r + 1].push_back(others[r]);
          return builder.Add(chunk);
        }));
    ASSIGN_OR_RETURN(Model model, std::move(builder).Finish());
    RETURN_IF_ERROR(Describe(model));
    for (size_t r = 0; r < rewards_.size(); ++r) {
      model.named_rewards[r].of_pair = std::move(of_pair[r]);
      model.named_rewards[r].of_state = rewards_[r].of_state.All();
    }
    ReadSets(model);
    return model;
  }

  absl::StatusOr<Model> Pass(const PairSink& sink) {
    CheckKind();
    if (states_ > kMaxClusterStates)
      return Error(kOverLimit, "there are {} states; the limit is {}", states_, kMaxClusterStates);
    Model model{.uniform_rate = rates_ ? 1.0 : 0.0};
    if (rates_) return model;
    ReadRewardNames();
    RETURN_IF_ERROR(ReserveMemory("the states' labels", 20.0 * static_cast<double>(states_)));
    Spaces spaces{StateLabels(), Labels()};
    if (spaces.states.size() == 0) spaces.states = Labels(static_cast<int32_t>(states_));
    RETURN_IF_ERROR(GivePairs(spaces.actions, sink));
    model.spaces = std::make_shared<const Spaces>(std::move(spaces));
    RETURN_IF_ERROR(Describe(model));
    return model;
  }

 private:
  struct Paid {
    std::string folder;
    Json type;
    std::string name;
    Reals of_state;
    Reals of_choice;
    Reals of_branch;
  };

  static std::map<std::string, std::string_view> FilesOf(
      const std::map<std::string, TarEntry>& entries, std::string_view bytes) {
    std::map<std::string, std::string_view> files;
    for (const auto& [path, entry] : entries) files[path] = bytes.substr(entry.first, entry.size);
    return files;
  }

  void CountRead() const {
    if (room_ != nullptr && ++reads_ % kReadsToARelease == 0) room_->Release();
  }

  absl::Status GivePairs(Labels& actions, const PairSink& sink) {
    ReadTransitions();
    for (size_t state = 0; state < states_; ++state)
      RETURN_IF_ERROR(GiveState(state, actions, sink));
    return sink({.start = Start()}, {});
  }

  absl::Status Describe(Model& model) {
    for (const Paid& paid : rewards_) model.named_rewards.push_back({paid.name});
    if (rewards_.empty()) model.no_rewards = "the question needs rewards, and the model has none";
    if (own_.contains("gamma"))
      RETURN_IF_ERROR(CheckShare("gamma", *(model.gamma = own_.at("gamma").get<double>())));
    model.costs = own_.value("costs", false);
    model.one_cost = own_.value("one-cost", false);
    if (model.costs) notes_.emplace_back("the model has costs, which solves minimise");
    model.notes.insert(model.notes.end(), notes_.begin(), notes_.end());
    return absl::OkStatus();
  }

  Json ParseIndex() const {
    constexpr int kDeepest = 100;
    if (!files_.contains("index.json"))
      throw Fault(
          "it is a tar archive with no index.json; unless it is a UMB model, unpack it first");
    return Json::parse(files_.at("index.json"), [](int depth, Json::parse_event_t, Json&) {
      if (depth > kDeepest) throw Fault("its index is nested too deeply");
      return true;
    });
  }

  size_t Count(const char* name) const {
    return std::min<uint64_t>(system_.at(name).get<uint64_t>(), uint64_t{1} << 40);
  }

  void CheckKind() const {
    if (index_.at("format-version") != 1) throw Fault("markval reads only version 1 of the format");
    if (system_.at("time") != "discrete" && !rates_)
      throw Fault("it is a Markov automaton, which markval does not read");
    if (Count("#players") > 1) throw Fault("it is a game, which markval does not read");
    if (system_.value("#observations", 0) > 0)
      throw Fault("it has observations; give a POMDP as a .pomdp file");
    if (!system_.contains("branch-probability-type")) throw Fault("it has no probabilities");
    if (states_ == 0) throw Fault("it has no states");
  }

  // Null if it is absent.
  const std::string_view* File(const std::string& path, size_t least_bytes) const {
    const auto found = files_.find(path);
    if (found == files_.end()) return nullptr;
    if (found->second.size() < least_bytes)
      throw Fault(fmt::format("{} has {} bytes, and needs {}", Quote(path), found->second.size(),
                              least_bytes));
    return &found->second;
  }

  // The first of `end` things for each of `count` others.
  Numbers<uint64_t> Ranges(const std::string& path, size_t count, size_t end) const {
    const Numbers<uint64_t> first{File(path, 8 * (count + 1))};
    bool valid = first[0] == 0 && first[count] == end;
    for (size_t i = 0; valid && i < count; ++i, CountRead()) valid = first[i] <= first[i + 1];
    if (!valid) throw Fault(fmt::format("{} does not rise from 0 to {}", Quote(path), end));
    return first;
  }

  Reals RealsOf(const std::string& path, const Json& type, size_t count) const {
    const std::string kind = type.at("type");
    const size_t words = kind == "rational" ? type.value("size", uint32_t{128}) / 64 : 1;
    if ((kind != "double" && kind != "rational") ||
        (kind == "rational" && (words == 0 || words % 2 != 0)))
      throw Fault(fmt::format("{} has numbers of the type {}, which markval does not read",
                              Quote(path), Quote(kind)));
    const Numbers<uint64_t> file{File(path, 8 * std::min<size_t>(words, 1 << 16) * count)};
    return {file, words, file.bytes == nullptr || words > 1 << 16 ? 0 : count};
  }

  std::vector<std::string> Strings(const std::string& folder, size_t count) const {
    const std::string_view* const text = File(folder + "strings.bin", 0);
    if (text == nullptr) return {};
    const Numbers<uint64_t> first = Ranges(folder + "string-mapping.bin", count, text->size());
    std::vector<std::string> all;
    for (size_t i = 0; i < count; ++i) {
      const std::string& one = all.emplace_back(text->substr(first[i], first[i + 1] - first[i]));
      if (!utf8::is_valid(one.begin(), one.end()))
        throw Fault(Quote(folder + "strings.bin") + " is not UTF-8");
    }
    return all;
  }

  std::vector<int32_t> Members(const std::string& path) const {
    std::vector<int32_t> members;
    const std::string_view* const bits = File(path, (states_ + 7) / 8);
    for (size_t state = 0; bits != nullptr && state < states_; ++state) {
      if (BitsAt(*bits, state, 1) != 0) members.push_back(static_cast<int32_t>(state));
    }
    return members;
  }

  Json Annotations(const char* group) const {
    return index_.value("annotations", Json::object()).value(group, Json::object());
  }

  void ReadRewardNames() {
    const Json all = Annotations("rewards");
    if (all.size() > kMaxRewards)
      throw Fault(fmt::format("it has more than {} rewards", kMaxRewards));
    for (const auto& [id, about] : all.items())
      rewards_.push_back(
          {"annotations/rewards/" + id + "/", about.at("type"), about.value("alias", id)});
  }

  void ReadTransitions() {
    first_choice_ = Ranges("state-to-choices.bin", states_, choices_);
    first_branch_ = Ranges("choice-to-branches.bin", choices_, branches_);
    target_ = {File("branch-to-target.bin", 8 * branches_)};
    chance_ =
        RealsOf("branch-to-probability.bin", system_.at("branch-probability-type"), branches_);
    if (rates_)
      exit_rate_ = RealsOf("state-to-exit-rate.bin", system_.at("exit-rate-type"), states_);
    if (target_.bytes == nullptr || chance_.size != branches_ || (rates_ && exit_rate_.empty()))
      throw Fault("it lacks its targets, probabilities or exit rates");
    action_names_ = Strings("actions/choices/", system_.value("#choice-actions", uint32_t{0}));
    action_ = {File("actions/choices/values.bin", 4 * choices_)};
    for (Paid& paid : rewards_) {
      paid.of_state = RealsOf(paid.folder + "states/values.bin", paid.type, states_);
      paid.of_choice = RealsOf(paid.folder + "choices/values.bin", paid.type, choices_);
      paid.of_branch = RealsOf(paid.folder + "branches/values.bin", paid.type, branches_);
    }
  }

  // A choice goes by its name, or else by its place in its state. A later one of the same name is
  // `name#2`.
  void NameChoices(size_t state, Labels& actions) {
    named_.clear();
    for (size_t choice = first_choice_[state]; choice < first_choice_[state + 1]; ++choice) {
      const size_t index = action_.bytes == nullptr ? 0 : action_[choice];
      const bool has_name = index < action_names_.size() && !action_names_[index].empty() &&
                            action_names_[index].size() < kMaxLabelBytes / 2;
      const std::string name = has_name ? action_names_[index] : std::to_string(named_.size());
      int32_t action = actions.Intern(name);
      for (size_t repeat = 2; action < std::ssize(last_state_) && last_state_[action] == state;
           ++repeat)
        action = actions.Intern(fmt::format("{}#{}", name, std::max(repeat, named_.size() + 1)));
      last_state_.resize(actions.size(), SIZE_MAX);
      last_state_[action] = state;
      named_.emplace_back(action, choice);
    }
    std::ranges::sort(named_);
  }

  // A state with no choice stays where it is, as in PRISM and Storm.
  absl::Status GiveState(size_t state, Labels& actions, const PairSink& sink) {
    NameChoices(state, actions);
    const auto own = static_cast<int32_t>(state);
    const bool stuck = named_.empty();
    if (stuck) named_.emplace_back(actions.Intern("0"), 0);
    const double scale = rates_ ? exit_rate_[state] : 1;
    for (const auto& [action, choice] : named_) {
      const size_t first = stuck ? 0 : first_branch_[choice];
      const size_t end = stuck ? 0 : first_branch_[choice + 1];
      next_.assign(stuck ? 1 : 0, own);
      weight_.assign(stuck ? 1 : 0, 1);
      for (size_t branch = first; branch < end; ++branch) {
        next_.push_back(static_cast<int32_t>(std::min<uint64_t>(target_[branch], INT32_MAX)));
        weight_.push_back(scale * chance_[branch]);
      }
      paid_.assign(rewards_.empty() ? 1 : 0, 0);
      for (const Paid& paid : rewards_) {
        double reward = paid.of_state.empty() ? 0 : paid.of_state[state];
        bool valid = std::abs(reward) <= kMaxReward;
        if (!paid.of_choice.empty() && !stuck) reward += scale * paid.of_choice[choice];
        for (size_t branch = first; !paid.of_branch.empty() && branch < end; ++branch)
          reward += weight_[branch - first] * paid.of_branch[branch];
        valid &= std::abs(paid_.emplace_back(reward)) <= kMaxReward;
        if (!valid)
          throw Fault(
              fmt::format("a reward of state {} is not finite and within 1e100 of zero", state));
      }
      const auto successors = static_cast<int32_t>(next_.size());
      const View<double> paid = paid_;
      RETURN_IF_ERROR(
          sink({{&own, 1}, {&action, 1}, paid.first(1), {&successors, 1}, {}, next_, weight_},
               paid.subspan(1)));
      CountRead();
    }
    return absl::OkStatus();
  }

  Array<double> Start() const {
    const Json own = Annotations("markval");
    if (own.contains("start"))
      return RealsOf("annotations/markval/start/states/values.bin", own.at("start").at("type"),
                     states_)
          .All();
    const std::vector<int32_t> initial = Members("state-is-initial.bin");
    Array<double> start(initial.empty() ? 0 : states_, 0);
    for (const int32_t state : initial) start[state] = 1.0 / static_cast<double>(initial.size());
    return start;
  }

  void ReadSets(Model& model) const {
    model.set_names = {"init"};
    model.sets = {Members("state-is-initial.bin")};
    const Json all = Annotations("aps");
    for (const auto& [id, about] : all.items()) {
      if (about.value("alias", id) == "init") continue;
      model.set_names.push_back(about.value("alias", id));
      model.sets.push_back(Members("annotations/aps/" + id + "/states/values.bin"));
    }
  }

  Labels StateLabels() {
    if (own_.value("labelled", false)) {
      Labels labels;
      for (const std::string& label : Strings("markval/states/", states_)) {
        if (!labels.Append(label, kBadFile).ok())
          throw Fault("the label " + Quote(label) + " is empty, too long or given twice");
      }
      return labels;
    }
    if (!index_.contains("/valuations/states"_json_pointer)) return Labels();
    if (auto valuations = ReadValuations(index_.at("valuations").at("states")))
      return Labels(std::move(valuations));
    notes_.emplace_back(
        "its variables are not numbers and flags that tell all states apart, so the states "
        "are numbered");
    return Labels();
  }

  // Gives a variable a range, list or labels with all its `values`, or returns false.
  template <typename Values>
  bool Span(const Values& values, bool real, Variable& variable) const {
    if (!std::ranges::all_of(values, [](double x) { return std::abs(x) <= 0x1p48; })) return false;
    const auto [low, high] = std::ranges::minmax(values);
    const Json labels = own_.value("labels", Json::object());
    if (real) {
      const std::set<double> distinct(values.begin(), values.end());
      variable.values.assign(distinct.begin(), distinct.end());
      variable.size = std::ssize(distinct);
    } else if (labels.contains(variable.name)) {
      labels.at(variable.name).get_to(variable.labels);
      variable.size = std::ssize(variable.labels);
      return low >= 0 && high < static_cast<double>(variable.size);
    } else {
      variable.low = static_cast<int64_t>(low);
      variable.size = static_cast<int64_t>(high - low) + 1;
    }
    return true;
  }

  // Null for those that markval cannot hold.
  std::shared_ptr<const Valuations> ReadValuations(const Json& about) const {
    struct Field {
      size_t first_bit, bits;
      bool is_signed, flag, real;
    };
    if (about.at("classes").size() != 1) return nullptr;
    std::vector<Field> fields;
    std::vector<Variable> variables;
    std::vector<int64_t> offsets;
    size_t width = 0;
    for (const Json& one : about.at("classes").at(0).at("variables")) {
      if (one.contains("padding")) {
        width += one.at("padding").get<uint32_t>();
        continue;
      }
      const std::string kind = one.at("type").at("type");
      const size_t bits = one.at("type").value("size", kind == "bool" ? 1U : 64U);
      const bool real = kind == "double" && bits == 64;
      if ((kind != "bool" && kind != "int" && kind != "uint" && !real) || bits == 0 || bits > 64 ||
          one.value("is-optional", false))
        return nullptr;
      fields.push_back(
          {std::exchange(width, width + bits), bits, kind == "int", kind == "bool", real});
      variables.push_back(kind == "bool" ? Variable::Flag(one.at("name"))
                                         : Variable{one.at("name")});
      offsets.push_back(one.value("offset", int64_t{0}));
    }
    constexpr size_t kWidest = 1 << 20;
    const std::string_view* const bytes =
        width > kWidest ? nullptr
                        : File("valuations/states/valuations.bin", (states_ * width + 7) / 8);
    if (bytes == nullptr || fields.empty()) return nullptr;
    const auto value = [&](size_t state, size_t v) {
      const auto [first_bit, bits, is_signed, flag, real] = fields[v];
      const uint64_t raw = BitsAt(*bytes, state * width + first_bit, bits);
      if (real) return std::bit_cast<double>(raw);
      if (flag) return raw != 0 ? 1.0 : 0.0;
      const int64_t extended = static_cast<int64_t>(raw << (64 - bits)) >> (64 - bits);
      return (is_signed ? static_cast<double>(extended) : static_cast<double>(raw)) +
             static_cast<double>(offsets[v]);
    };
    for (size_t v = 0; v < fields.size(); ++v) {
      const auto values = std::views::iota(size_t{0}, states_) |
                          std::views::transform([&](size_t state) { return value(state, v); });
      if (!fields[v].flag && !Span(values, fields[v].real, variables[v])) return nullptr;
    }
    auto checked = Variables::Create(std::move(variables));
    if (!checked.ok()) return nullptr;
    const auto made = std::make_shared<Valuations>(*std::move(checked));
    const Variables& all = made->variables;
    made->keys.assign(states_ * all.words(), 0);
    for (size_t state = 0; state < states_; ++state) {
      for (size_t v = 0; v < all.size(); ++v) {
        const std::vector<double>& listed = all[v].values;
        all.SetDigit(&made->keys[state * all.words()], v,
                     listed.empty()
                         ? static_cast<int64_t>(value(state, v)) - all[v].low
                         : std::ranges::lower_bound(listed, value(state, v)) - listed.begin());
      }
    }
    return made->Index() ? made : nullptr;
  }

  const std::map<std::string, std::string_view> files_;
  const DiskFile* const room_;
  mutable size_t reads_ = 0;
  const Json index_;
  const Json& system_;
  // What markval wrote that the format has no place for.
  const Json own_ = index_.value("/file-data/tool"_json_pointer, "") == "markval"
                        ? index_.value("/file-data/parameters"_json_pointer, Json::object())
                        : Json::object();
  const size_t states_ = Count("#states");
  const size_t choices_ = Count("#choices");
  const size_t branches_ = Count("#branches");
  const bool rates_ = system_.at("time") == "stochastic";
  Numbers<uint64_t> first_choice_{}, first_branch_{}, target_{};
  Numbers<uint32_t> action_{};
  std::vector<std::string> action_names_;
  Reals chance_;
  Reals exit_rate_;
  std::vector<Paid> rewards_;
  std::vector<std::string> notes_;

  // Of the state at hand.
  std::vector<std::pair<int32_t, size_t>> named_;  // Each action, and its choice.
  std::vector<size_t> last_state_;                 // That had each action.
  Array<int32_t> next_;
  Array<double> weight_;
  Array<double> paid_;
};

absl::StatusOr<Model> Guarded(absl::FunctionRef<absl::StatusOr<Model>()> read) {
  try {
    return read();
  } catch (const Fault& fault) {
    return Error(kBadFile, "the UMB file cannot be read: {}", fault.what());
  } catch (const Json::exception& fault) {
    return Error(kBadFile, "the UMB file's index.json is malformed: {}",
                 Quote(std::strchr(fault.what(), ' ') + 1));
  }
}

}  // namespace

absl::StatusOr<Model> ReadUmb(std::string_view bytes, bool normalize) {
  Array<char> files;
  const auto keep = [&](std::string_view block) -> absl::Status {
    if (files.size() + block.size() > files.capacity())
      RETURN_IF_ERROR(ReserveMemory("the file", 2.0 * static_cast<double>(files.size())));
    Append(files, block);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const auto entries, ReadTar(bytes, keep));
  return Guarded(
      [&] { return Reader(entries, {files.data(), files.size()}, nullptr).Read(normalize); });
}

absl::StatusOr<Model> PassUmb(DiskFile& file, DiskFile& room, const PairSink& sink) {
  const auto keep = [&](std::string_view block) {
    file.Release();
    return room.Append(block);
  };
  ASSIGN_OR_RETURN(const std::string_view bytes, file.Map());
  ASSIGN_OR_RETURN(const auto entries, ReadTar(bytes, keep));
  ASSIGN_OR_RETURN(const std::string_view files, room.Map());
  return Guarded([&] { return Reader(entries, files, &room).Pass(sink); });
}

}  // namespace markval
