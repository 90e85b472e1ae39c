#include "server/core/prism/program.h"
#include "server/core/base/limits.h"

#include <algorithm>
#include <set>

#include "server/core/prism/scope.h"

namespace markval::prism {
namespace {

using rules::Commands;
using rules::kNone;
using rules::Op;
using Type = Scope::Type;

constexpr size_t kMostCommands = 1'000'000;
constexpr int32_t kGlobal = -1;  // As a variable's module.

class Reader {
 public:
  Reader(const Source& source, const Syntax& file, const Parameters& given)
      : file_(file), scope_(given) {
    scope_.Declare(source, file, /*labels=*/false);
    for (size_t end = 0; (end = source.text.find('\n', end)) != std::string_view::npos; ++end)
      line_ends_.push_back(source.text.data() + end);
  }

  absl::StatusOr<rules::Rules> Read() && {
    ReadType();
    FindModules();
    RETURN_IF_ERROR(scope_.status());
    ReadVariables();
    RETURN_IF_ERROR(scope_.status());
    if (variables_.empty()) return Error(kBadFile, "the model has no variables");
    for (size_t module = 0; module < modules_.size(); ++module)
      ReadCommands(static_cast<int32_t>(module));
    scope_.Rename({});
    std::ranges::stable_sort(commands_.list, {}, &Commands::Command::action);
    for (const Syntax& one : file_.children) {
      if (one.kind == Kind::kRewards) ReadRewards(one);
      if (one.kind == Kind::kLabel) ReadLabel(one);
      if (one.kind == Kind::kInit) ReadInit(one);
    }
    RETURN_IF_ERROR(scope_.status());
    ASSIGN_OR_RETURN(made_.states, Variables::Create(std::move(variables_)));
    made_.graph = std::move(scope_.graph());
    made_.parameters = scope_.parameters();
    made_.moves = std::move(commands_);
    made_.reachable = true;
    return std::move(made_);
  }

 private:
  struct Module {
    std::string name;
    const Syntax* body;
    Scope::Renaming renaming;
  };
  struct Declared {
    const Syntax* line;
    int32_t module;
  };

  auto All(Kind kind) const {
    return file_.children |
           std::views::filter([kind](const Syntax& one) { return one.kind == kind; });
  }

  void ReadType() {
    for (bool seen = false; const Syntax& type : All(Kind::kModelType)) {
      if (std::exchange(seen, true)) scope_.Fail(type, "the model's type is given twice");
      made_.rates = type.text == "ctmc" || type.text == "stochastic";
      commands_.chooses = type.text == "mdp" || type.text == "nondeterministic";
    }
  }

  void FindModules() {
    std::map<std::string_view, const Syntax*> bodies;
    for (const Syntax& one : All(Kind::kModule)) bodies[one[0].text] = &one;
    std::set<std::string_view> names;
    for (const Syntax& one : file_.children) {
      if (one.kind != Kind::kModule && one.kind != Kind::kRenamed) continue;
      if (!names.insert(one[0].text).second)
        scope_.Fail(one, "there is already a module " + Quote(one[0].text));
      Module& module = modules_.emplace_back(one[0].name(), &one);
      if (one.kind == Kind::kModule) continue;
      module.body = bodies[one[1].text];
      if (module.body == nullptr)
        scope_.Fail(one[1], Quote(one[1].text) + " is not a module that is written out");
      for (size_t i = 2; i < one.size(); i += 2) {
        if (!module.renaming.emplace(one[i].text, one[i + 1].text).second)
          scope_.Fail(one[i], Quote(one[i].text) + " is renamed twice");
      }
    }
  }

  void Enter(int32_t module) {
    scope_.Rename(module == kGlobal ? Scope::Renaming() : modules_[module].renaming);
  }

  void ReadVariables() {
    const auto declare = [&](const Syntax& line, int32_t module) {
      if (line.kind != Kind::kVariable || !scope_.status().ok()) return;
      const std::string name(scope_.Renamed(line[0].text));
      scope_.DeclareVariable(name, declared_.size(),
                             line[1].text == "bool" ? Type::kBool : Type::kInt, &line[0]);
      index_[name] = static_cast<int32_t>(declared_.size());
      declared_.push_back({&line, module});
      variables_.push_back({name});
    };
    for (const Syntax& line : file_.children) declare(line, kGlobal);
    for (int32_t module = 0; module < std::ssize(modules_); ++module) {
      Enter(module);
      for (const Syntax& line : modules_[module].body->children) declare(line, module);
    }
    for (size_t i = 0; i < declared_.size(); ++i) {
      Enter(declared_[i].module);
      ReadRange(*declared_[i].line, variables_[i]);
    }
  }

  void ReadRange(const Syntax& line, Variable& variable) {
    constexpr double kIntEnd = 0x1p31;
    const bool flag = line[1].text == "bool";
    const bool bounded = line[1].kind == Kind::kList;
    const double low = flag ? 0 : bounded ? scope_.Constant(line[1][0], Type::kInt) : -kIntEnd;
    const double high = flag ? 1 : bounded ? scope_.Constant(line[1][1], Type::kInt) : kIntEnd - 1;
    if (!(-kIntEnd <= low && low <= high && high < kIntEnd))
      return scope_.Fail(line[1],
                         fmt::format("{} is from {} to {}, which is empty or does not fit 32 bits",
                                     variable.name, low, high));
    variable = flag ? Variable::Flag(variable.name)
                    : Variable{variable.name, static_cast<int64_t>(low),
                               static_cast<int64_t>(high - low) + 1};
    const double start = line.size() > 2 ? scope_.Constant(line[2], flag ? Type::kBool : Type::kInt)
                         : bounded       ? low
                                         : 0;
    if (start < low || start > high)
      scope_.Fail(line, fmt::format("{} starts at {}; it must be {}", variable.name, start,
                                    variable.Range()));
    made_.start.push_back(start);
  }

  // A command with no action is called after its module and its place there, as in `pump.2`.
  void ReadCommands(int32_t module) {
    Enter(module);
    for (size_t place = 0; const Syntax& line : modules_[module].body->children) {
      if (line.kind != Kind::kCommand || !scope_.status().ok()) continue;
      if (commands_.list.size() == kMostCommands)
        scope_.Fail(line, fmt::format("there are more than {} commands", kMostCommands));
      ++place;
      const bool named = line[0].size() > 0;
      const std::string name = named ? std::string(scope_.Renamed(line[0][0].text))
                                     : fmt::format("{}.{}", modules_[module].name, place);
      const auto [action, is_new] = actions_.emplace(name, commands_.actions.size());
      if (is_new) commands_.actions.push_back(name);
      if (is_new && !named) unnamed_.push_back(action->second);
      const auto row =
          std::ranges::lower_bound(line_ends_, line.text.data()) - line_ends_.begin() + 1;
      Commands::Command command{
          action->second,
          module,
          scope_.Condition(line[1]),
          {},
          fmt::format("line {}, in the module {}", row, modules_[module].name)};
      for (const Syntax& branch : line.children | std::views::drop(2)) {
        const NodeId weight =
            branch.size() > 1 ? scope_.Number(branch[branch.size() - 2]) : scope_.graph().Number(1);
        const NodeId low = branch.size() > 2 ? scope_.Number(branch[0]) : weight;
        commands_.intervals |= branch.size() > 2;
        command.branches.push_back({weight, ReadUpdates(branch.children.back(), command), low});
      }
      commands_.list.push_back(std::move(command));
    }
  }

  std::vector<rules::Update> ReadUpdates(const Syntax& list, const Commands::Command& command) {
    std::vector<rules::Update> updates;
    for (size_t i = 0; i < list.size(); i += 2) {
      const std::string name(scope_.Renamed(list[i].text));
      const auto known = index_.find(name);
      if (known == index_.end()) {
        scope_.Fail(list[i], Quote(name) + " is not a variable");
        continue;
      }
      const int32_t variable = known->second;
      const int32_t owner = declared_[variable].module;
      if (owner != kGlobal && owner != command.module)
        scope_.Fail(list[i], fmt::format("{} belongs to the module {}, and no other may change it",
                                         name, modules_[owner].name));
      if (owner == kGlobal &&
          writers_.emplace(std::pair(command.action, variable), command.module).first->second !=
              command.module)
        scope_.Fail(list[i], fmt::format("two modules change {} in the one action {}", name,
                                         commands_.actions[command.action]));
      if (std::ranges::count(updates, variable, &rules::Update::variable) > 0)
        scope_.Fail(list[i], name + " is changed twice");
      updates.push_back({variable, variables_[variable].is_flag() ? scope_.Condition(list[i + 1])
                                                                  : scope_.Number(list[i + 1])});
    }
    return updates;
  }

  // One with no name goes by its number, from 1.
  void ReadRewards(const Syntax& block) {
    if (made_.rewards.size() == kMaxRewards)
      return scope_.Fail(block,
                         fmt::format("there are more than {} reward structures", kMaxRewards));
    rules::Reward reward{block[0].size() > 0 ? block[0][0].name()
                                             : std::to_string(made_.rewards.size() + 1)};
    if (std::ranges::count(made_.rewards, reward.name, &rules::Reward::name) > 0)
      scope_.Fail(block, "there is already a reward structure " + Quote(reward.name));
    rules::Graph& graph = scope_.graph();
    NodeId unnamed = kNone;
    for (const Syntax& item : block.children | std::views::drop(1)) {
      const NodeId guard = scope_.Condition(item[item.size() - 2]);
      const NodeId value = scope_.Number(item.children.back());
      NodeId* sum = item.size() == 2 ? &reward.flow : &unnamed;
      if (item.size() > 2) reward.earned.resize(commands_.actions.size(), kNone);
      if (item.size() > 2 && item[0].size() > 0) {
        const auto action = actions_.find(item[0][0].name());
        if (action == actions_.end())
          return scope_.Fail(item[0][0], "no command has the action " + Quote(item[0][0].text));
        sum = &reward.earned[action->second];
      }
      *sum = graph.Sum(*sum, graph.Apply(Op::kWhere, guard, value, graph.Number(0)));
    }
    for (const int32_t action : unnamed_) {
      if (unnamed != kNone) reward.earned[action] = unnamed;
    }
    made_.rewards.push_back(std::move(reward));
  }

  void ReadLabel(const Syntax& label) {
    const std::string name = label[0].name();
    if (!label_names_.insert(name).second)
      scope_.Fail(label[0], "there is already a label " + Quote(name));
    made_.labels.push_back({name, scope_.Condition(label[1])});
  }

  void ReadInit(const Syntax& init) {
    if (made_.initial != kNone) scope_.Fail(init, "there is already an init block");
    for (const auto [line, module] : declared_) {
      if (line->size() > 2)
        scope_.Fail((*line)[2], "a variable has no initial value where there is an init block");
    }
    made_.start.clear();
    made_.initial = scope_.Condition(init[0]);
  }

  const Syntax& file_;
  Scope scope_;
  std::vector<const char*> line_ends_;
  std::vector<Module> modules_;
  std::vector<Declared> declared_;
  std::vector<Variable> variables_;
  std::map<std::string, int32_t> index_;    // Of each variable.
  std::map<std::string, int32_t> actions_;  // Likewise.
  std::vector<int32_t> unnamed_;            // The actions of commands that have none.
  std::map<std::pair<int32_t, int32_t>, int32_t>
      writers_;  // The module that changes a global in an action.
  std::set<std::string> label_names_ = {"init", "deadlock"};
  Commands commands_;
  rules::Rules made_;
};

}  // namespace

absl::StatusOr<rules::Rules> ReadProgram(std::string_view text, const Parameters& given) {
  const Source source{text};
  ASSIGN_OR_RETURN(const Syntax file, ParseProgram(source));
  return Reader(source, file, given).Read();
}

}  // namespace markval::prism
