#ifndef MARKVAL_SERVER_CORE_PRISM_SYNTAX_H_
#define MARKVAL_SERVER_CORE_PRISM_SYNTAX_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/error.h"

// The language of the model checker PRISM, for models and for properties.
namespace markval::prism {

// The comments list a node's children.
enum class Kind : uint8_t {
  kName,
  kNumber,
  kQuoted,       // Its text has the quotes.
  kWord,         // A keyword or an operator.
  kChain,        // Operands, with operators of one precedence between them.
  kConditional,  // Conditions, each followed by its value, and then the value otherwise.
  kNot,
  kMinus,
  kCall,  // The function's name, and the arguments.

  kList,
  kModelType,
  kConstant,  // Its type as a list of words, its name, and perhaps its value.
  kFormula,   // Its name and value.
  kLabel,     // Its quoted name and condition.
  kVariable,  // Its name, a word or a list of two bounds, and perhaps its initial value.
  kModule,    // Its name, and its variables and commands.
  kRenamed,   // Its name, that of its model, and the pairs of names.
  kCommand,   // A list of at most one action, the guard, and the branches.
  kBranch,  // Perhaps its weight or the two ends of that, and a list of variables, each followed by
            // its new value.
  kRewards,  // A list of at most one quoted name, and the items.
  kItem,     // Perhaps a list of at most one action, the guard, and the value.
  kInit,

  kProperty,  // In a file: perhaps a quoted name, and a word with all of its text.
  kFilter,    // The operator's name, the query, and perhaps a condition.
  kQuery,  // The operator, lists of at most one reward and of at most one of min and max, and the
           // path.
  kEventually,  // The bounds, and the goal.
  kUntil,       // The condition, the bounds, and the goal.
  kCumulative,  // Perhaps its bound.
  kInstant,     // Its time.
  kSteady,
  kBounds,  // Nothing, an operator and a bound, or two bounds.
};

struct Syntax {
  const Syntax& operator[](size_t i) const { return children[i]; }
  size_t size() const { return children.size(); }
  // That of a name, or what is within quotes.
  std::string name() const {
    return std::string(kind == Kind::kQuoted ? text.substr(1, text.size() - 2) : text);
  }

  Kind kind = Kind::kList;
  std::string_view text;
  std::vector<Syntax> children;
};

// A whole text that is parsed.
struct Source {
  bool Holds(const char* place) const {
    return std::less_equal()(text.data(), place) &&
           std::less_equal()(place, text.data() + text.size());
  }
  // The error for a fault there, which starts with the line and column.
  absl::Status At(const char* place, std::string_view fault) const;

  std::string_view text;
  const char* name = "";  // Such as "the property". Empty for a model's file.
  Reason reason = kBadFile;
};

// Each tree refers to the text, which must outlive it. A file gives a list of its declarations.
absl::StatusOr<Syntax> ParseProgram(const Source& source);
absl::StatusOr<Syntax> ParseProperties(const Source& source);
absl::StatusOr<Syntax> ParseExpression(const Source& source);
// `part` is that of the source which holds the property.
absl::StatusOr<Syntax> ParseProperty(const Source& source, std::string_view part);

// Whether text starts as a model in this language does.
bool IsProgram(std::string_view head);

}  // namespace markval::prism

#endif  // MARKVAL_SERVER_CORE_PRISM_SYNTAX_H_
