#include "server/core/prism/syntax.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "server/core/prism/grammar.h"

namespace markval::prism {
namespace {

namespace peg = tao::pegtl;

constexpr int kMostDepth = 200;  // Of expressions within expressions, so that the stack holds them.

// Ends a parse.
struct Fault : std::exception {
  Fault(const char* at, std::string fault) : place(at), text(std::move(fault)) {}

  const char* place;
  std::string text;
};

struct Parse {
  void Reduce(Kind kind, size_t first, std::string_view text) {
    const bool lone = stack.size() == first + 1;
    if (lone && (kind == Kind::kChain || kind == Kind::kConditional)) return;
    const auto begin = stack.begin() + static_cast<ptrdiff_t>(first);
    Syntax made{kind, text, {std::make_move_iterator(begin), std::make_move_iterator(stack.end())}};
    stack.resize(first);
    stack.push_back(std::move(made));
  }

  // Only the outermost of the rules that fail at one place is named.
  void Expect(const char* place, std::string_view what, size_t named_before) {
    if (place < furthest) return;
    expected.resize(std::exchange(furthest, place) == place ? named_before : 0);
    if (std::ranges::count(expected, what) == 0) expected.push_back(what);
  }

  std::vector<Syntax> stack;
  const char* furthest;
  bool in_property;
  std::vector<std::string_view> expected;  // At `furthest`.
  int depth = 0;
};

template <typename Rule>
constexpr bool kNests =
    std::is_same_v<Rule, grammar::Signed> || std::is_same_v<Rule, grammar::Bracketed> ||
    std::is_same_v<Rule, grammar::Expression> || std::is_same_v<Rule, grammar::Negation>;

// Builds the tree, and remembers where the text went wrong.
template <typename Rule>
struct Control : peg::normal<Rule> {
  template <peg::apply_mode kApply, peg::rewind_mode kRewind, template <typename...> class Action,
            template <typename...> class Self, typename Input>
  static bool match(Input& in, Parse& parse) {  // NOLINT(readability-identifier-naming)
    if constexpr (std::is_same_v<Rule, grammar::InProperty>) return parse.in_property;
    const char* const begin = in.current();
    const size_t first = parse.stack.size();
    [[maybe_unused]] const size_t named = parse.furthest == begin ? parse.expected.size() : 0;
    // A pair of brackets passes through three of these rules.
    if (kNests<Rule> && ++parse.depth > 3 * kMostDepth)
      throw Fault(begin, fmt::format("expressions are nested more than {} deep", kMostDepth));
    const bool matched =
        peg::normal<Rule>::template match<kApply, kRewind, Action, Self>(in, parse);
    parse.depth -= kNests<Rule> ? 1 : 0;
    if (!matched) {
      if (parse.stack.size() > first) parse.stack.resize(first);
      if constexpr (requires { Rule::kExpected; }) parse.Expect(begin, Rule::kExpected, named);
      return false;
    }
    if constexpr (requires { Rule::kRefusal; })
      throw Fault(begin, fmt::format("markval does not read {}", Rule::kRefusal));
    if constexpr (kApply == peg::apply_mode::action && requires { Rule::kKind; })
      parse.Reduce(Rule::kKind, first, {begin, in.current()});
    return true;
  }
};

// What stands at the start of `rest`, for a message.
std::string Found(std::string_view rest) {
  if (rest.empty()) return "the end";
  const auto in_word = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
  };
  const size_t size = std::ranges::find_if_not(rest, in_word) - rest.begin();
  return Quote(rest.substr(0, std::max<size_t>(size, 1)));
}

template <typename Rule>
absl::StatusOr<Syntax> ParseAs(const Source& source, std::string_view part, bool in_property) {
  Parse parse{.furthest = std::to_address(part.begin()), .in_property = in_property};
  peg::memory_input<peg::tracking_mode::lazy> input(part.data(), part.size(), "");
  try {
    if (peg::parse<Rule, peg::nothing, Control>(input, parse)) return std::move(parse.stack.back());
  } catch (const Fault& fault) {
    const std::string_view rest = part.substr(fault.place - part.data());
    return source.At(fault.place, fmt::format("at {}: {}", Found(rest), fault.text));
  }
  std::vector<std::string> expected;
  expected.reserve(parse.expected.size());
  for (const std::string_view what : parse.expected)
    expected.push_back(what.find(' ') == std::string_view::npos ? fmt::format("`{}`", what)
                                                                : std::string(what));
  return source.At(parse.furthest,
                   fmt::format("expected {}, and found {}", fmt::join(expected, " or "),
                               Found(part.substr(parse.furthest - part.data()))));
}

}  // namespace

absl::Status Source::At(const char* place, std::string_view fault) const {
  const std::string_view before = text.substr(0, place - text.data());
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  const std::string_view line = before.substr(before.rfind(line_end) + 1);
  const auto starts_a_letter = [](char byte) { return (byte & 0xC0) != 0x80; };
  return Error(reason, "{}{}line {}, column {}: {}", name, *name == '\0' ? "" : ", ",
               std::ranges::count(before, line_end) + 1,
               std::ranges::count_if(line, starts_a_letter) + 1, fault);
}

absl::StatusOr<Syntax> ParseProgram(const Source& source) {
  return ParseAs<grammar::Program>(source, source.text, false);
}

absl::StatusOr<Syntax> ParseProperties(const Source& source) {
  return ParseAs<grammar::Properties>(source, source.text, false);
}

absl::StatusOr<Syntax> ParseExpression(const Source& source) {
  return ParseAs<grammar::Condition>(source, source.text, false);
}

absl::StatusOr<Syntax> ParseProperty(const Source& source, std::string_view part) {
  return ParseAs<grammar::Property>(source, part, true);
}

bool IsProgram(std::string_view head) {
  return head.find("\nendmodule") != std::string_view::npos ||
         ParseAs<grammar::List<grammar::ProgramStart>>({head}, head, false).ok();
}

}  // namespace markval::prism
