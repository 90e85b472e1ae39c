#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/formats/log_table.h"
#include "server/formats/model_table.h"
#include "server/formats/policy_table.h"
#include "tests/unit/support.h"

namespace markval {
namespace {

using testing::ElementsAre;

const std::string& Header() {
  static const std::string header = "state,action,next_state,probability,reward\n";
  return header;
}

std::string Clean() { return Header() + "a,go,a,0.25,4\na,go,b,0.75,8\nb,stay,b,1,-1\n"; }

template <typename Reader>
auto Read(std::string_view text, size_t piece = 7) -> decltype(std::declval<Reader>().Finish()) {
  Reader reader;
  for (size_t at = 0; at < text.size(); at += piece) {
    RETURN_IF_ERROR(reader.Feed(text.substr(at, piece)));
  }
  return std::move(reader).Finish();
}

TEST(ModelTable, ReadsTheSameModelHoweverItIsSaved) {
  for (const std::string& text : {
           Clean(),
           "\xEF\xBB\xBF" + absl::StrReplaceAll(Clean(), {{"\n", "\r\n"}}),
           absl::StrReplaceAll(Clean(), {{"\n", "\r"}}),
           absl::StrReplaceAll(Clean(), {{",", ";"}}),
           absl::StrReplaceAll(Clean(), {{",", "\t"}}),
           absl::StrReplaceAll(Clean(), {{",", " , "}, {"\n", "\n\n,,,,\n"}}),
           std::string(
               ",R,Prob,Next State,A,S\n0,4,.25,\"a\",go,a\n1,-1,1,b,stay,b\n2,+8,75e-2,b,go,a"),
       }) {
    SCOPED_TRACE(text);
    const Model model = Read<ModelTable>(text).value();
    EXPECT_EQ(model.spaces->Name(1, 1), "state 'b', action 'stay'");
    EXPECT_THAT(model.reward, ElementsAre(7, -1));
    EXPECT_THAT(model.dynamics.rows.value, ElementsAre(0.25, 0.75, 1));
    EXPECT_THAT(model.notes, ElementsAre());
  }
}

TEST(ModelTable, IntegerLabelsAreInNumericOrder) {
  const Model model = Read<ModelTable>(Header() + "10,1,2.0,1,1\n2,0,-1,1,2\n").value();
  EXPECT_EQ(model.spaces->states[0] + model.spaces->states[1] + model.spaces->states[2], "-1210");
  EXPECT_THAT(model.reward, ElementsAre(2, 1));
}

TEST(ModelTable, ATerminatedRowPaysAndGoesNowhere) {
  const Model model =
      Read<ModelTable>("s,a,sp,p,r,done\nx,0,x,0.5,2,False\nx,0,x,0.25,4,1.0\nx,0,,0.25,4,yes\n")
          .value();
  EXPECT_THAT(model.reward, ElementsAre(3));
  EXPECT_EQ(model.dynamics.ending(0), 0.5);
}

TEST(ModelTable, AFairGambleIsWorthNothingInTotal) {
  const Model model = Read<ModelTable>("s,a,sp,p,r\nx,0,x,0.3,7\nx,0,x,0.7,-3\n").value();
  EXPECT_THAT(Solved(model, {.gamma = 1})->values, Near({0}, 1e-6));
}

TEST(ModelTable, NamesTheLineAndTheCause) {
  const auto with = [](const std::string& rows) { return Read<ModelTable>(Clean() + rows); };
  EXPECT_THAT(with("\nc,go,a,one,0\n"), Fails(kBadFile, "line 6: probability is 'one'"));
  EXPECT_THAT(with("c,go,a,1,nan\n"), Fails(kBadFile, "line 5: reward is 'nan'"));
  EXPECT_THAT(with("\"c\nd\",go,a,1,0\r\nc,go,,1,0"),
              Fails(kBadFile, "line 7: next_state is empty"));
  EXPECT_THAT(with("c,go,a,1\n"), Fails(kBadFile, "line 5: the row has 4 cells"));
  EXPECT_THAT(with("c,go,a,0,5,1\n"), Fails(kBadFile, "line 5: the row has 6 cells"));
  EXPECT_THAT(with("c,go,a,0.5,1\n"), Fails(kBadFile, "line 5: state 'c', action 'go': the prob"));
  EXPECT_THAT(with("c,go,a,0,1\n"), Fails(kBadFile, "line 5: state 'c', action 'go': the prob"));
  EXPECT_THAT(with("c,go,a,-1,1\n"), Fails(kBadFile, "line 5: probability is -1"));
  EXPECT_THAT(with("c,Go,a,1,1\n"), Fails(kBadFile, "'go' and 'Go' look alike"));
  EXPECT_THAT(with("caf\xE9,go,a,1,1\n"), Fails(kBadFile, "line 5: the text is not UTF-8"));
  EXPECT_THAT(with("\"c,go,a,1,1\n"), Fails(kBadFile, "line 5: a quote is opened"));
  EXPECT_THAT(Read<ModelTable>(""), Fails(kBadFile, "is empty"));
  EXPECT_THAT(Read<ModelTable>(Header()), Fails(kBadFile, "no rows"));
  EXPECT_THAT(Read<ModelTable>("s,a,sp,p,pay\n0,0,0,1,2\n"),
              Fails(kBadFile, "no column reward or cost; it has 'pay'"));
  EXPECT_THAT(Read<ModelTable>("s,state\n"), Fails(kBadFile, "both mean state"));
  EXPECT_THAT(Read<ModelTable>("s,a,sp,p,r,run\n0,0,0,1,0,1\n0,0,0,1,0,2\n"),
              Fails(kBadFile, "several models, told apart by 'run'"));
}

TEST(PolicyTable, ReadsChancesAndPassesOverTerminalStates) {
  const Policy policy =
      Read<PolicyTable>("state,action,probability\nx,l,0.5\nx,r,0.5\nend,,\n").value();
  EXPECT_EQ(policy.entries.size(), 2);
  EXPECT_EQ(policy.Row(0)[1].probability, 0.5);
  EXPECT_THAT(Read<PolicyTable>("state,action,p\nx,l,1\ny,l,2\n"), Fails(kBadPolicy, "line 3"));
}

TEST(LogTable, AnErrorFromTheLearnerGetsItsLine) {
  Spaces spaces;
  LogTable log(spaces, {},
               [&](const learn::Batch& batch) { return learn::CheckBatch(batch, spaces); });
  ASSERT_EQ(log.Feed("s,a,r,sp,p\nx,0,1,y,1\n\ny,0,1,x,0\n"), absl::OkStatus());
  EXPECT_THAT(std::move(log).Finish(), Fails(kBadBatch, "line 4: probability is 0"));
}

// Text that comes in small pieces goes through the CSV library, which is the reference here.
TEST(TableProperty, LinesCutInParallelReadAsTheLibraryReadsThem) {
  const std::vector<std::string> labels = {"0",        "7",   "007", "-3", "1234567", "12345678",
                                           "99999999", "7.0", "1e3", "-",  "x9",      " 7 "};
  const std::vector<std::string> numbers = {
      "0",         "007",  "-12", "1234567",         "0.125", "-0",         ".5",
      "123456789", "1e-3", "0.1", "9999999.9999999", "3.",    "0.12345678", "+2"};
  std::mt19937 random(4);
  const auto any = [&](const std::vector<std::string>& all) { return all[random() % all.size()]; };
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    std::string plain = "s,r" + end;
    std::string quoted = plain;
    std::string tangled = plain;
    for (int row = 0; row < 40'000; ++row) {
      const std::string label = any(labels);
      const std::string number = any(numbers);
      const std::string blank = random() % 100 == 0 ? any({"", ",", " "}) + end : "";
      absl::StrAppend(&plain, label, ",", number, end, blank);
      absl::StrAppend(&quoted, "\"", absl::StripAsciiWhitespace(label), "\",\"", number, "\"", end,
                      blank);
      const std::string odd = any({R"("a""b")", "\"a\nb\"", R"( "a" )", R"("a,b")", R"(" a ")"});
      absl::StrAppend(&tangled, random() % 20 == 0 ? odd : R"("x")", ",", number, end, blank);
    }
    const auto read = [&](std::string_view text, size_t piece) {
      std::vector<std::tuple<int64_t, std::string, double>> rows;
      Labels known;
      std::optional<Table> table;
      const auto on_row = [&] {
        rows.emplace_back(table->line(), known[table->Label(0, known).value()],
                          table->Number(1).value());
        return absl::OkStatus();
      };
      const auto on_start = [&](const TableStart& start) {
        table->SetHeader(table->Match(start).value(), start);
        return absl::OkStatus();
      };
      table.emplace(Table::Reader{{{{"s"}}, {{"r"}}}, on_start, on_row},
                    ReadOptions{.pool = &TestPool()});
      for (size_t at = 0; at < text.size(); at += piece)
        EXPECT_EQ(table->Feed(text.substr(at, piece)), absl::OkStatus());
      EXPECT_EQ(table->Finish(), absl::OkStatus());
      return rows;
    };
    const auto expected = read(quoted, 1);
    ASSERT_EQ(expected.size(), 40'000);
    const auto untangled = read(tangled, 1);
    for (const size_t piece : {13, 30'011, 1 << 20}) {
      EXPECT_TRUE(read(plain, piece) == expected);
      EXPECT_TRUE(read(quoted, piece) == expected);
      EXPECT_TRUE(read(tangled, piece) == untangled);
    }
  }
}

TEST(Json, RowsReadAsTheirTableDoes) {
  const Model model = Read<ModelTable>(R"({"model": [
    {"state": "a,\"b\"", "action": 7, "next_state": "=c", "p": 1, "reward": -1.5e-3, "done": false},
    {"done": true, "reward": 2, "p": "100%", "next_state": null, "action": 7.0, "state": "=c"}]})")
                          .value();
  EXPECT_EQ(model.spaces->states[0], "a,\"b\"");
  EXPECT_EQ(model.spaces->states[1], "=c");
  EXPECT_EQ(model.spaces->actions.size(), 1);
  EXPECT_THAT(model.reward, testing::ElementsAre(-1.5e-3, 2));
  EXPECT_EQ(model.dynamics.ending(1), 1);
  EXPECT_THAT(Read<ModelTable>(R"({"model": [{"state": 1, "action": 2}, {"state": 1}]})"),
              Fails(kBadFile, "has no 'action'"));
  EXPECT_THAT(Read<ModelTable>(R"({"model": [{"state": 1}, {"state": 1, "done": true}]})"),
              Fails(kBadFile, "has 'done', and the first has not"));
  EXPECT_THAT(Read<ModelTable>(R"({"model": [{"state": 1, "action": 2})"),
              Fails(kBadFile, "does not parse"));
}

TEST(Json, LargeIntegersAndMixedColumnsStayApart) {
  const Model model = Read<ModelTable>(R"([
    {"s": 5, "sp": 9007199254740993, "p": 1, "r": 1, "note": {"any": [1, {"s": 2}]}},
    {"s": 9007199254740993, "sp": 9007199254740992, "p": 1, "r": 2, "note": null}])")
                          .value();
  EXPECT_EQ(model.spaces->states.size(), 3);
  EXPECT_THAT(model.reward, testing::ElementsAre(1, 2));
  EXPECT_THAT(Read<ModelTable>(R"([{"s": 1, "s": 2}])"), Fails(kBadFile, "has 's' twice"));
  EXPECT_THAT(Read<ModelTable>(R"([{"s": 1}, 2])"), Fails(kBadFile, "is not an object"));
  EXPECT_THAT(Read<ModelTable>(R"({"a": )" + std::string(1000, '[')),
              Fails(kBadFile, "nested too deeply"));
}

TEST(TableProperty, ADamagedFileGivesAValidModelOrAReason) {
  const std::string_view alphabet = ",,;\t\"\n\r .-e019ab\xC3\xFF";
  std::mt19937 random(2);
  for (int trial = 0; trial < Trials(3000); ++trial) {
    std::string text = Clean();
    for (int edits = 1 + trial % 4; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 3, random() % 3,
                   alphabet[random() % alphabet.size()]);
    }
    const auto model = Read<ModelTable>(text, 1 + random() % 30);
    if (model.ok()) {
      ASSERT_LE(Solved(*model, {.gamma = 0.5})->error_bound, 1e90) << text;
    } else {
      ASSERT_THAT(ReasonOf(model.status()), testing::StartsWith("BAD_")) << text;
    }
  }
}

}  // namespace
}  // namespace markval
