#include "server/core/prism/property.h"

#include <algorithm>
#include <cstring>

#include "server/core/prism/scope.h"
#include "server/core/rules/conditions.h"

namespace markval::prism {
namespace {

using Measure = Property::Measure;
using Path = Property::Path;
using Type = Scope::Type;

// The names that a definition declares.
class Context {
 public:
  Context(const Definition& definition, Parameters parameters, rules::Graph graph = {})
      : program_source_{definition.program},
        listed_source_{definition.properties, "the properties"},
        scope_(std::move(parameters), std::move(graph)) {}
  Context(const Context&) = delete;

  // A built model has its program's labels as sets.
  absl::Status Parse(bool program_labels = false) {
    ASSIGN_OR_RETURN(program_, ParseProgram(program_source_));
    ASSIGN_OR_RETURN(listed_, ParseProperties(listed_source_));
    scope_.Declare(program_source_, program_, program_labels);
    scope_.Declare(listed_source_, listed_, /*labels=*/true);
    return scope_.status();
  }

  Scope& scope() { return scope_; }
  // The name and text of each property in the file.
  std::vector<std::pair<std::string, std::string_view>> Listed() const {
    std::vector<std::pair<std::string, std::string_view>> all;
    for (const Syntax& one : listed_.children) {
      if (one.kind == Kind::kProperty)
        all.emplace_back(one.size() > 1 ? one[0].name() : std::to_string(all.size() + 1),
                         one.children.back().text);
    }
    return all;
  }

  // `text` must outlive the tree.
  absl::StatusOr<Syntax> ParseAsked(std::string_view text) {
    std::vector<std::string> names;
    for (const auto& [name, listed] : Listed()) {
      if (name == text) return ParseProperty(listed_source_, listed);
      names.push_back(name);
    }
    if (!names.empty() && text.find('[') == std::string_view::npos)
      return Error(kBadOption, "there is no property {}{}", Quote(text),
                   rules::Known("properties", names));
    const Source source{text, "the property", kBadOption};
    scope_.AddSource(source);
    return ParseProperty(source, text);
  }

  // Works out each condition, which is then put in its place.
  NodeId Want(const Syntax& condition, Flags& place) {
    conditions_.push_back({std::string(condition.text), scope_.Condition(condition)});
    places_.push_back(&place);
    return conditions_.back().holds;
  }
  absl::Status Evaluate(const Model& model, Job& job) {
    RETURN_IF_ERROR(scope_.status());
    if (conditions_.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(std::vector<Flags> all,
                     rules::StatesWhere(scope_.graph(), scope_.parameters(), conditions_, model,
                                        job, scope_.named_states()));
    for (size_t i = 0; i < all.size(); ++i) *places_[i] = std::move(all[i]);
    return absl::OkStatus();
  }

 private:
  const Source program_source_;
  const Source listed_source_;
  Syntax program_;
  Syntax listed_;
  Scope scope_;
  std::vector<rules::Label> conditions_;
  std::vector<Flags*> places_;
};

class Reader {
 public:
  Reader(Context& context, const Model& model)
      : context_(context), scope_(context.scope()), model_(model) {}

  absl::StatusOr<Property> Read(const Syntax& syntax, Job& job) && {
    const bool filtered = syntax.kind == Kind::kFilter;
    ReadQuery(filtered ? syntax[1] : syntax);
    if (filtered) ReadFilter(syntax);
    RETURN_IF_ERROR(context_.Evaluate(model_, job));
    if (filtered && syntax.size() < 3) made_.filtered.assign(model_.dynamics.states(), 1);
    const auto count = std::ranges::count(made_.filtered, 1);
    if (filtered && (count == 0 || (count > 1 && syntax[0].text == "state")))
      scope_.Fail(syntax, fmt::format("the filter holds in {} states", count));
    RETURN_IF_ERROR(scope_.status());
    return std::move(made_);
  }

  // The condition under which it is decided, and the reward that it needs.
  std::pair<NodeId, std::optional<size_t>> Needs(const Syntax& syntax) && {
    const bool filtered = syntax.kind == Kind::kFilter;
    ReadQuery(filtered ? syntax[1] : syntax);
    const bool from_the_start = !filtered || (syntax.size() > 2 && syntax[2].text == "\"init\"");
    return {from_the_start ? decided_ : rules::kNone,
            made_.measure == Measure::kReward ? std::optional(made_.reward) : std::nullopt};
  }

 private:
  void ReadFilter(const Syntax& filter) {
    using enum Property::Filter;
    static const std::map<std::string_view, Property::Filter> known = {
        {"range", kRange}, {"min", kMinimum}, {"max", kMaximum}, {"avg", kMean},
        {"sum", kSum},     {"first", kFirst}, {"state", kFirst}};
    const auto found = known.find(filter[0].text);
    if (found == known.end())
      return scope_.Fail(filter[0], fmt::format("markval does not read the filter {}; it reads "
                                                "min, max, avg, sum, range, first and state",
                                                filter[0].text));
    made_.filter = found->second;
    if (filter.size() > 2) context_.Want(filter[2], made_.filtered);
  }

  void ReadQuery(const Syntax& query) {
    const std::string_view word = query[0].text;
    made_.measure = word[0] == 'P'   ? Measure::kProbability
                    : word[0] == 'R' ? Measure::kReward
                    : word[0] == 'T' ? Measure::kTime
                                     : Measure::kShare;
    const std::string_view aim = query[2].size() > 0 ? query[2][0].text : word;
    for (size_t at = aim.find('m'); at < aim.size(); at += std::strlen("min"))
      (made_.minimize ? made_.nature_minimizes : made_.minimize) =
          aim.substr(at).starts_with("min");
    if (made_.measure == Measure::kReward) {
      ReadReward(query);
    } else if (query[1].size() > 0) {
      scope_.Fail(query[1], "only R takes a reward structure");
    }
    ReadPath(query[3]);
  }

  void ReadReward(const Syntax& query) {
    if (query[1].size() == 0) return;
    const Syntax& choice = query[1][0];
    std::vector<std::string> names;
    names.reserve(model_.named_rewards.size());
    for (const NamedReward& reward : model_.named_rewards) names.push_back(reward.name);
    const double index =
        choice.kind == Kind::kQuoted
            ? static_cast<double>(std::ranges::find(names, choice.name()) - names.begin())
            : scope_.Constant(choice, Type::kInt) - 1;
    const size_t count =
        choice.kind == Kind::kQuoted ? names.size() : std::max<size_t>(names.size(), 1);
    if (index < 0 || index >= static_cast<double>(count))
      return scope_.Fail(choice, fmt::format("the model has no reward {}{}", Quote(choice.name()),
                                             rules::Known("named rewards", names)));
    made_.reward = static_cast<size_t>(index);
  }

  void ReadPath(const Syntax& path) {
    const bool bare = path.kind == Kind::kUntil && path.size() == 1;
    const bool eventually = path.kind == Kind::kEventually;
    const bool until = eventually || (path.kind == Kind::kUntil && !bare);
    if (made_.measure == Measure::kShare) {
      made_.path = Path::kSteady;
      if (!bare) return scope_.Fail(path, "S takes a condition");
      context_.Want(path[0], made_.goal);
      return;
    }
    if (made_.measure == Measure::kProbability
            ? !until
            : bare || (until && (!eventually || path[0].size() > 0))) {
      return scope_.Fail(
          path, made_.measure == Measure::kProbability
                    ? "markval reads only F and U within P"
                    : "markval reads only F with no bound, C, C<=, I= and S within R and T");
    }
    made_.path = until                            ? Path::kUntil
                 : path.kind == Kind::kCumulative ? Path::kCumulative
                 : path.kind == Kind::kInstant    ? Path::kInstant
                                                  : Path::kSteady;
    if (!until) {
      if (path.size() > 0) made_.until = Time(path[0]);
      return;
    }
    const NodeId condition = eventually ? rules::kNone : context_.Want(path[0], made_.condition);
    ReadBounds(path[path.size() - 2]);
    const NodeId goal = context_.Want(path.children.back(), made_.goal);
    rules::Graph& graph = scope_.graph();
    decided_ = eventually ? rules::kNone : graph.Apply(rules::Op::kNot, condition);
    if (made_.from == 0) decided_ = eventually ? goal : graph.Apply(rules::Op::kOr, decided_, goal);
  }

  void ReadBounds(const Syntax& bounds) {
    if (bounds.size() == 0) return;
    const double last = Time(bounds[1]);
    const std::string_view word = bounds[0].kind == Kind::kWord ? bounds[0].text : "[";
    const double gap = model_.uniform_rate == 0 && (word == "<" || word == ">") ? 1 : 0;
    if (word[0] != '>') made_.until = last - gap;
    if (word[0] != '<') made_.from = word == "[" ? Time(bounds[0]) : last + gap;
    if (made_.from > made_.until) scope_.Fail(bounds, "no time lies within these bounds");
  }

  double Time(const Syntax& expression) {
    const double time =
        scope_.Constant(expression, model_.uniform_rate > 0 ? Type::kDouble : Type::kInt);
    constexpr double kMostSteps = 2e9;
    if (time < 0 || (model_.uniform_rate == 0 && time > kMostSteps))
      scope_.Fail(
          expression,
          fmt::format("the bound is {}; it must not be negative, nor more than 2e9 steps", time));
    return time;
  }

  Context& context_;
  Scope& scope_;
  const Model& model_;
  Property made_{};
  NodeId decided_ = rules::kNone;
};

}  // namespace

absl::Status CheckConstants(const Definition& definition, const Parameters& parameters,
                            const Parameters& others) {
  Context context(definition, parameters);
  RETURN_IF_ERROR(context.Parse());
  return context.scope().CheckGiven(others);
}

absl::StatusOr<std::vector<ListedProperty>> ListProperties(const std::string& file) {
  const Definition definition{.properties = file};
  Context context(definition, {});
  RETURN_IF_ERROR(context.Parse());
  std::vector<ListedProperty> all;
  for (const auto& [name, text] : context.Listed()) all.push_back({name, std::string(text)});
  return all;
}

absl::StatusOr<Property> ReadProperty(std::string_view text, const Model& model,
                                      const Parameters& parameters, Job& job) {
  Context context(model.definition, parameters);
  RETURN_IF_ERROR(context.Parse());
  context.scope().Declare(model);
  ASSIGN_OR_RETURN(const Syntax syntax, context.ParseAsked(text));
  return Reader(context, model).Read(syntax, job);
}

absl::StatusOr<std::optional<size_t>> StopWhereDecided(std::string_view text, const Model& model,
                                                       const Parameters& parameters,
                                                       rules::Rules& rules) {
  Context context(model.definition, parameters, rules.graph);
  RETURN_IF_ERROR(context.Parse(/*program_labels=*/true));
  Scope& scope = context.scope();
  scope.Declare(rules.states);
  ASSIGN_OR_RETURN(const Syntax syntax, context.ParseAsked(text));
  const auto [decided, reward] = Reader(context, model).Needs(syntax);
  // It may use "init" or "deadlock", which only the states tell. Any real fault is found with
  // those.
  if (!scope.status().ok()) return reward;
  rules.graph = std::move(scope.graph());
  rules.parameters = scope.parameters();
  std::get<rules::Commands>(rules.moves).stop = decided;
  return reward;
}

absl::StatusOr<Flags> ReadTarget(std::string_view text, const Model& model,
                                 const Parameters& parameters, Job& job) {
  Context context(model.definition, parameters);
  RETURN_IF_ERROR(context.Parse());
  context.scope().Declare(model);
  const Source source{text, "the target", kBadOption};
  context.scope().AddSource(source);
  ASSIGN_OR_RETURN(const Syntax syntax, ParseExpression(source));
  Flags target;
  context.Want(syntax, target);
  RETURN_IF_ERROR(context.Evaluate(model, job));
  return target;
}

}  // namespace markval::prism
