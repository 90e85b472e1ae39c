#ifndef MARKVAL_SERVER_CORE_PRISM_GRAMMAR_H_
#define MARKVAL_SERVER_CORE_PRISM_GRAMMAR_H_

#include <tao/pegtl.hpp>

#include "server/core/prism/syntax.h"

// The grammar, as PEGTL's rules. A rule with a `kKind` makes a node of the tree. One with
// `kExpected` is named if the text goes wrong there. One with `kRefusal` ends the parse if it
// matches.
namespace markval::prism::grammar {

// NOLINTBEGIN(google-*, readability-identifier-naming): PEGTL has its own conventions.
using namespace tao::pegtl;

template <size_t kSize>
struct Text {
  constexpr Text(const char (&text)[kSize]) {
    std::copy_n(text, kSize, letters);
  }  // NOLINT(*-explicit-*)
  constexpr std::string_view view() const { return {letters, kSize - 1}; }

  char letters[kSize]{};
};

template <Text kText, typename = std::make_index_sequence<kText.view().size()>>
struct Letters;
template <Text kText, size_t... kAt>
struct Letters<kText, std::index_sequence<kAt...>> : string<kText.letters[kAt]...> {};

template <Kind kOf, typename... Rules>
struct Tree : seq<Rules...> {
  static constexpr Kind kKind = kOf;
};
template <Text kText, typename... Rules>
struct Called : seq<Rules...> {
  static constexpr std::string_view kExpected = kText.view();
};
template <Text kText, typename... Rules>
struct Refuse : seq<Rules...> {
  static constexpr std::string_view kRefusal = kText.view();
};
// Matches nothing, and only in a property.
struct InProperty : success {};

struct Comment : seq<two<'/'>, star<not_one<'\n', '\r'>>> {};
struct Gap : star<sor<space, Comment, string<'\xC2', '\xA0'>>> {};

// What is written exactly so. A word does not run on into a name.
template <Text kText>
using Bare = std::conditional_t<(kText.letters[0] | 32) >= 'a' && (kText.letters[0] | 32) <= 'z',
                                seq<Letters<kText>, not_at<identifier_other>>, Letters<kText>>;
template <Text... kTexts>
using AnyOf = sor<Bare<kTexts>...>;
template <Text kText>
using Token = seq<Called<kText, Bare<kText>>, Gap>;
template <Text kText>
using Quiet = seq<Bare<kText>, Gap>;
template <Kind kKind, typename... Rules>
using Leaf = seq<Tree<kKind, Rules...>, Gap>;
template <Text... kTexts>
using Word = Leaf<Kind::kWord, AnyOf<kTexts...>>;
template <typename... Rules>
using List = Tree<Kind::kList, Rules...>;

struct Keyword : AnyOf<"bool", "const", "double", "endinit", "endmodule", "endrewards", "formula",
                       "global", "init", "int", "label", "module", "rewards"> {};
struct Name : Called<"a name", not_at<Keyword>, Leaf<Kind::kName, identifier>> {};
struct Quoted : Called<"a name in quotes",
                       Leaf<Kind::kQuoted, one<'"'>, star<utf8::not_one<'"', '\n'>>, one<'"'>>> {};
struct Digits : plus<digit> {};
struct Number : Leaf<Kind::kNumber, sor<seq<opt<Digits>, one<'.'>, Digits>, Digits>,
                     opt<one<'e', 'E'>, opt<one<'+', '-'>>, Digits>> {};

// Expressions, from the most tightly binding.

struct Expression;
struct Temporal : sor<Refuse<"the operators W and R", AnyOf<"W", "R">>,
                      Refuse<"nested temporal operators", Bare<"U">>> {};
struct Operator : AnyOf<"P", "Pmin", "Pmax", "R", "Rmin", "Rmax", "S", "Smin", "Smax", "T", "Tmin",
                        "Tmax", "LRA", "LRAmin", "LRAmax", "Pminmin", "Pminmax", "Pmaxmin",
                        "Pmaxmax", "Rminmin", "Rminmax", "Rmaxmin", "Rmaxmax"> {};
struct Relation : AnyOf<"<=", ">=", "<", ">"> {};
struct Unread
    : sor<Refuse<"the operators G and X", AnyOf<"G", "X">, Gap,
                 sor<one<'"', '(', '!', '['>, identifier_first, string<'<', '='>>>,
          Refuse<"nested temporal operators", Bare<"F">, Gap,
                 sor<one<'"', '(', '!', '['>, identifier_first>>,
          Refuse<"the quantifiers A and E", AnyOf<"A", "E">, Gap, one<'['>>,
          Refuse<
              "queries within expressions", Operator, Gap,
              sor<one<'{'>, seq<one<'='>, Gap, one<'?'>>, seq<Relation, Gap, Number, one<'['>>>>> {
};
struct Call : Tree<Kind::kCall, Name, Quiet<"(">, list<Expression, Token<",">>, Token<")">> {};
struct Primary
    : sor<Number, Quoted, seq<Quiet<"(">, Expression, opt<InProperty, Temporal>, Token<")">>,
          seq<InProperty, Unread>, Call, Name> {};
struct Signed : Called<"an expression", sor<Tree<Kind::kMinus, Quiet<"-">, Signed>, Primary>> {};

template <typename Operand, typename... Operators>
struct Chain : Tree<Kind::kChain, Operand, star<Leaf<Kind::kWord, sor<Operators...>>, Operand>> {};
template <Text kText, char... kNotBefore>
using Only = seq<Bare<kText>, not_at<one<kNotBefore...>>>;

struct Power : Chain<Signed, Bare<"^">> {};
struct Product : Chain<Power, AnyOf<"*", "/">> {};
struct Sum : Chain<Product, Bare<"+">, Only<"-", '>'>> {};
struct Order : Chain<Sum, Only<"<=", '>'>, Bare<">=">, Only<"<", '='>, Bare<">">> {};
struct Equality : Chain<Order, AnyOf<"==", "!=">, Only<"=", '>'>> {};
struct Negation : sor<Tree<Kind::kNot, Quiet<"!">, Negation>, Equality> {};
struct Both : Chain<Negation, Bare<"&">> {};
struct Either : Chain<Both, Bare<"|">> {};
struct Alike : Chain<Either, Bare<"<=>">> {};
struct Implication : Chain<Alike, Bare<"=>">> {};
struct Expression
    : Tree<Kind::kConditional, Implication, star<Quiet<"?">, Expression, Token<":">, Implication>> {
};

// Models.

struct Constant : Tree<Kind::kConstant,
                       sor<seq<Quiet<"const">, List<opt<Word<"int", "double", "bool">>>>,
                           List<Word<"rate", "prob">>>,
                       Name, opt<Token<"=">, Expression>, Token<";">> {};
struct Formula : Tree<Kind::kFormula, Quiet<"formula">, Name, Token<"=">, Expression, Token<";">> {
};
struct LabelLine : Tree<Kind::kLabel, Quiet<"label">, Quoted, Token<"=">, Expression, Token<";">> {
};
struct Range : List<Token<"[">, Expression, Token<"..">, Expression, Token<"]">> {};
struct VariableLine
    : Tree<Kind::kVariable, Name, Token<":">,
           sor<Range, Called<"bool", Word<"bool", "int">>, Refuse<"clocks", Bare<"clock">>>,
           opt<Token<"init">, Expression>, Token<";">> {};
struct Action : List<Token<"[">, opt<Name>, Token<"]">> {};
struct Assignment : seq<Token<"(">, Name, Token<"'">, Token<"=">, Expression, Token<")">> {};
struct Assignments : List<sor<Token<"true">, list<Assignment, Token<"&">>>> {};
struct Interval : seq<Quiet<"[">, Expression, Token<",">, Expression, Token<"]">> {};
struct Branches : sor<seq<Tree<Kind::kBranch, Assignments>, at<Token<";">>>,
                      list<Tree<Kind::kBranch, sor<Interval, Expression>, Token<":">, Assignments>,
                           Token<"+">>> {};
struct Command : Tree<Kind::kCommand, Action, Expression, Token<"->">, Branches, Token<";">> {};
struct Renamed : Tree<Kind::kRenamed, Name, Quiet<"=">, Name, Token<"[">,
                      list<seq<Name, Token<"=">, Name>, Token<",">>, Token<"]">> {};
struct Module
    : seq<Quiet<"module">,
          sor<Renamed,
              Tree<Kind::kModule, Name,
                   star<sor<Command, VariableLine, Refuse<"invariants", Bare<"invariant">>>>>>,
          Token<"endmodule">> {};
struct Item : Tree<Kind::kItem, opt<Action>, Expression, Token<":">, Expression, Token<";">> {};
struct Rewards
    : Tree<Kind::kRewards, Quiet<"rewards">, List<opt<Quoted>>, star<Item>, Token<"endrewards">> {};
struct Init : Tree<Kind::kInit, Quiet<"init">, Expression, Token<"endinit">> {};
struct ModelType
    : Leaf<Kind::kModelType,
           AnyOf<"dtmc", "mdp", "ctmc", "probabilistic", "nondeterministic", "stochastic">> {};
struct OtherType
    : AnyOf<"pta", "pomdp", "popta", "ma", "smg", "csg", "tptg", "lts", "ctmdp", "idtmc", "imdp"> {
};
struct Declaration
    : Called<
          "a declaration",
          sor<ModelType, Constant, Formula, LabelLine, seq<Quiet<"global">, VariableLine>, Module,
              Rewards, Init, Refuse<"models of this type; it reads dtmc, mdp and ctmc", OtherType>,
              Refuse<"system ... endsystem", Bare<"system">>,
              Refuse<"observables", AnyOf<"observable", "observables">>,
              Refuse<"players", Bare<"player">>>> {};
struct Program : List<Gap, star<Declaration>, eof> {};

struct ProgramStart
    : seq<Gap, sor<seq<sor<ModelType, seq<OtherType, Gap>>,
                       sor<Keyword, ModelType,
                           AnyOf<"rate", "prob", "system", "observable", "observables", "player">>>,
                   Constant, seq<Quiet<"module">, Name, sor<VariableLine, Action>>,
                   seq<Quiet<"global">, VariableLine>, Formula>> {};

// Properties.

// A name before a bracket is a bound and then a condition, unless it is that of a function.
struct Function : AnyOf<"min", "max", "floor", "ceil", "round", "pow", "mod", "log", "func"> {};
struct Bound : sor<seq<not_at<Function>, Name, at<one<'('>>>, Sum> {};
struct Bounds : Tree<Kind::kBounds,
                     opt<sor<Refuse<"bounds on rewards", one<'^', '{'>>,
                             seq<Word<"<=", ">=", "<", ">", "=">, Bound>,
                             seq<Quiet<"[">, Expression, Token<",">, Expression, Token<"]">>>>> {};
struct Path
    : sor<seq<Tree<Kind::kCumulative, Quiet<"C">, opt<Quiet<"<=">, Expression>>, at<one<']'>>>,
          seq<Tree<Kind::kInstant, Quiet<"I">, Quiet<"=">, Expression>, at<one<']'>>>,
          seq<Leaf<Kind::kSteady, AnyOf<"S", "LRA">>, at<one<']'>>>,
          Tree<Kind::kEventually, Quiet<"F">, Bounds, Expression>,
          Tree<Kind::kUntil, Expression, opt<Quiet<"U">, Bounds, Expression>>> {};
struct Query
    : Tree<Kind::kQuery, Called<"a query such as P=? [ F \"goal\" ]", Leaf<Kind::kWord, Operator>>,
           List<opt<Quiet<"{">, Expression, Token<"}">>>,
           List<opt<Word<"minmin", "minmax", "maxmin", "maxmax", "min", "max">>>,
           opt<Refuse<"thresholds such as P>=1; ask for the value, as in P=? or Pmin=?", Relation>>,
           Token<"=">, Token<"?">, Token<"[">, Path,
           opt<sor<Temporal, Refuse<"filters in braces; write filter(...)", one<'{'>>,
                   Refuse<"conditional probabilities", two<'|'>>>>,
           Token<"]">> {};
struct Filter : Tree<Kind::kFilter, Quiet<"filter">, Token<"(">, Name, Token<",">, Query,
                     opt<Token<",">, Expression>, Token<")">> {};
struct Property
    : seq<Gap, opt<at<Quoted, one<':'>>, disable<Quoted>, Quiet<":">>,
          sor<Filter, Query, Refuse<"queries with several objectives", Bare<"multi">>, Unread,
              Refuse<"queries within expressions",
                     until<seq<Operator, Gap, at<sor<one<'{', '='>, Relation>>>>, until<one<'['>>>>,
          opt<Refuse<"queries within expressions",
                     one<'+', '-', '*', '/', '&', '|', '<', '>', '='>>>,
          opt<Quiet<";">>, Called<"the end", eof>> {};
struct Condition : seq<Gap, Expression, Called<"the end", eof>> {};

// In a file, a property ends at a semicolon or with its line, outside brackets. Each is parsed only
// when it is asked, so that one which is not understood does not bar the others.
struct Bracketed;
struct Piece
    : sor<seq<two<'/'>, star<utf8::not_one<'\n', '\r'>>>, seq<one<'"'>, until<one<'"'>, utf8::any>>,
          Bracketed, utf8::not_one<'(', '[', ')', ']'>> {};
struct Bracketed : seq<one<'(', '['>, star<Piece>, Called<"a closing bracket", one<')', ']'>>> {};
struct PropertyEnd
    : seq<star<blank>,
          sor<one<';'>, eof, seq<at<sor<one<'\n', '\r'>, Comment>>, Gap, not_at<one<'['>>>>> {};
struct Listed
    : Tree<Kind::kProperty, opt<Quoted, Quiet<":">>,
           Leaf<Kind::kWord, not_at<Keyword>, plus<not_at<PropertyEnd>, Piece>>, star<Quiet<";">>> {
};
struct Properties
    : List<Gap, star<Called<"a property", sor<Constant, Formula, LabelLine, Listed>>>, eof> {};

// NOLINTEND(google-*, readability-identifier-naming)

}  // namespace markval::prism::grammar

#endif  // MARKVAL_SERVER_CORE_PRISM_GRAMMAR_H_
