// Every reader of users' files. Parts after the first are the files that go with a model's.

#include "server/formats/files.h"

#include "absl/strings/str_split.h"
#include "server/formats/log_table.h"
#include "tests/fuzz/target.h"
#include "tests/unit/defined.h"

namespace markval {
namespace {

template <typename Reader>
void Read(Reader& reader, std::string_view text) {
  const size_t half = text.size() / 2;
  if (reader.Feed(text.substr(0, half)).ok() && reader.Feed(text.substr(half)).ok())
    std::move(reader).Finish().IgnoreError();
}

// Without its compression, which would hide every change.
std::string PlainUmb(const char* program) {
  Pool pool(1);
  std::string plain;
  Decoder decoder(
      [&](std::string_view bytes) {
        plain += bytes;
        return absl::OkStatus();
      },
      /*on_json=*/nullptr, /*takes_archives=*/true);
  decoder.Feed(UmbOf(Defined({.program = program}, pool))).IgnoreError();
  decoder.Finish().IgnoreError();
  return plain;
}

}  // namespace

std::vector<std::string> Seeds() {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): some seeds take several lines.
  return {
      PlainUmb(kWalkProgram),
      PlainUmb(kQueuesProgram),
      "from,to,rate,reward,flow\na,b,0.2,-5,1\nb,a,3,0,0\n",
      ",a,b\na,-1,1\nb,2,-2\n",
      "# Transitions (CTMC)\n2 2\n0 1 0.2\n1 0 3\n||2 1\n0 1\n|2 1\n0 1 4\n",
      "state,action,next_state,probability,reward\na,go,b,1/3,1\na,go,a,66.66667%,2\nb,go,c,1,0\n",
      "\xEF\xBB\xBFT\r\n;S;A;SP;p;cost;done\r\n0;\"x\";1;y;0,5;1,5;y\r\n1;x;1;x;0,5;0;0\r\n",
      "state\taction\tprobability\n1\t3.0\t0.5\n1\t4\t0.5\n",
      R"({"model": [{"s": "a", "a": "go", "sp": "a", "p": 1, "r": 2}]})",
      "episode,obs_0,obs_1,action,reward,done\n1,0.5,0.1,0,1,0\n2,0,0,1,1,0\n1,0.2,0.3,1,0,True\n",
      "s,a,r,sp,truncated\n1,2,0.5,2,0\n2,1,0,1,1\n",
      "episode,date,time,s,a,r\nb,03/04/2024,1:05 PM,x,go,\"($1,250.50)\"\na,Jan 5 "
      "2024,09:00,y,go,2\n"
      "b,2024-03-01T10:00:00+01:00,0:00,y,,\na,2024-Q1,1,x,go,1 250\n",
      "# step obs action reward dones timeouts\n2 1.0e+00 0 1 1 1\n1 0 0 1 0 0\n1 0 0 1 0 0\n",
      ",A,B,Total\nA,0.5,50%,1\nB,,1,1\n||state,value\nA,1\n|s,A,B\nB,1,2\n",
      "state,action,reward,to_x,to_y\nx,go,1,-,1\n",
      "# Transitions (DTMC)\n3 2\n0 1 0.5 a\n0 1 0.5 b\n||||# Reward structure \"t\"\n3 1\n1 1\n|3 "
      "1\n0 1 4 a\n",
      "0\n1.5 -2\n\n1\n0 3e-1\n",
      "discount: 0.9 values: cost states: a b actions: 2 observations: x y # note\n"
      "start include: a T: 0 identity T: 1 : a reset T: 1 : b 0.5 0.5 O: * uniform\n"
      "O: 0 : a : x 1 O: 0 : a : y 0 R: * : a 1 2 3 4 R: 1 : b : * : * -1e0",
      "discount: 0.5 states: 2 actions: 1 start exclude: 0 T: 0 0 1 1 0 R: 0 : 0 : * 1",
      "2 3 4\n0 0 1 0.5 a\n0 0 0 0.5 a\n0 1 1 1 b\n1 0 1 1\n|0=\"init\" 1=\"goal\"\n0: 0\n1: 1\n"
      "|2 1\n0 2\n|2 3 1\n0 0 1 4\n",
      "dtmc\n0 1 1\n1 1 1\n|#DECLARATION\ninit goal\n#END\n0 init\n1 goal\n|0 1\n|0 1 2\n"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

void Try(std::string_view input) {
  std::vector<std::string> parts = absl::StrSplit(std::string(input), absl::MaxSplits('|', 5));
  parts.resize(6);
  ModelFile model;
  model.companions() = {parts[1], {parts[2]}, {parts[3]}};
  if (!parts[4].empty()) model.companions().nearby = {{"m.srew", parts[4]}, {"m.trew", parts[5]}};
  Read(model, input.starts_with("index.json") ? input : parts[0]);
  PolicyFile policy;
  Read(policy, input);
  const auto accept = [](const learn::Batch&) { return absl::OkStatus(); };
  for (Spaces spaces :
       {Spaces{Labels(), Labels()}, Spaces{Labels(), Labels(2), {{0, 0}, {1, 1}}}}) {
    LogTable log(spaces, {}, accept);
    Read(log, input);
  }
  for (const Renames& columns :
       {Renames(), Renames{{"state", "s,r"}, {"reward", "a"}, {"policy", "a"}}}) {
    Spaces spaces{Labels(), Labels()};
    LogTable log(spaces, {.reading = {columns}, .may_take_columns = true}, accept);
    Read(log, input);
  }
}

}  // namespace markval
