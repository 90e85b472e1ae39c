#ifndef MARKVAL_SERVER_CORE_PRISM_SCOPE_H_
#define MARKVAL_SERVER_CORE_PRISM_SCOPE_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/core/prism/syntax.h"
#include "server/core/rules/rules.h"

namespace markval::prism {

using rules::NodeId;

// The names that expressions may use, and the graph that expressions become. The first fault is
// kept in `status`, and all that follows it is to be thrown away.
class Scope {
 public:
  enum class Type : uint8_t { kBool, kInt, kDouble };
  struct Value {
    NodeId node;
    Type type;
  };
  using Renaming = std::map<std::string_view, std::string_view>;

  // `given` has values for constants, in place of their own. Those that it takes become parameters.
  // It adds to `graph`, whose parameters must be the first of those.
  explicit Scope(Parameters given, rules::Graph graph = {})
      : given_(std::move(given)), graph_(std::move(graph)) {}

  // Takes the constants, formulas and, if asked, labels of a file, which must outlive the scope.
  void Declare(const Source& source, const Syntax& file, bool labels);
  // Says where else expressions may come from.
  void AddSource(const Source& source) { sources_.push_back(source); }
  void DeclareVariable(const std::string& name, size_t index, Type type,
                       const Syntax* place = nullptr);
  void Declare(const Variables& variables);
  // Takes the variables, labels and states of a built model, and any other parameters that were
  // given.
  void Declare(const Model& model);
  // Refuses a given value whose name no file has declared, and that is not among `others`.
  absl::Status CheckGiven(Parameters others) const;

  // Applies to all that follows, and to the formulas that it uses.
  void Rename(Renaming renaming);
  std::string_view Renamed(std::string_view name) const;

  Value Lower(const Syntax& expression);
  NodeId Condition(const Syntax& expression) { return Of(expression, /*truth=*/true).node; }
  NodeId Number(const Syntax& expression) { return Of(expression, /*truth=*/false).node; }
  // The value of an expression that uses no variable.
  double Constant(const Syntax& expression, Type type);

  void Fail(const Syntax& place, std::string_view fault);
  const absl::Status& status() const { return status_; }
  rules::Graph& graph() { return graph_; }
  const Parameters& parameters() const { return parameters_; }
  // The states that expressions have named. kLabel has them after the model's own sets.
  const std::vector<int32_t>& named_states() const { return named_states_; }

 private:
  struct Entry {
    const Syntax* declaration = nullptr;  // Of a constant, formula or label.
    std::optional<Value> value;           // Once it is known.
    bool under_way = false;
  };

  void Add(const std::string& name, const Entry& entry, const Syntax* place);
  void DeclareConstant(const Syntax& constant);
  Value Of(const Syntax& expression, bool truth) {
    return Checked(Lower(expression), expression, truth);
  }
  Value Checked(Value value, const Syntax& place, bool truth);
  Value LowerName(const Syntax& name);
  Value Expand(Entry& entry, const Syntax& use);
  std::optional<Value> InModel(const std::string& name);
  rules::NodeId OnGrid(rules::NodeId variable, rules::NodeId number);
  std::optional<Value> LabelOf(Value variable, const Syntax& other);
  Value LowerChain(const Syntax& chain);
  Value Binary(const Syntax& word, Value a, Value b);
  Value LowerConditional(const Syntax& conditional);
  Value LowerCall(const Syntax& call);
  Value Failed(const Syntax& place, std::string_view fault);

  const Parameters given_;
  std::vector<Source> sources_;
  const Model* model_ = nullptr;
  std::map<std::string, Entry, std::less<>> names_;  // A label's has its quotes.
  std::vector<std::string> open_;                    // The constants that have no value.
  Renaming renaming_;
  int depth_ = 0;
  rules::Graph graph_;
  Parameters parameters_;
  std::vector<int32_t> named_states_;
  absl::Status status_;
};

}  // namespace markval::prism

#endif  // MARKVAL_SERVER_CORE_PRISM_SCOPE_H_
