// PRISM's language. An input is a program, a file of properties and a question, separated by @.

#include "absl/strings/str_split.h"
#include "tests/fuzz/target.h"
#include "tests/unit/asking.h"
#include "tests/unit/defined.h"

namespace markval {

std::vector<std::string> Seeds() {
  const std::string walk = kWalkProgram;
  const std::string queues = kQueuesProgram;
  const std::string flags = R"(dtmc module m a : bool; b : [-1..1];
    [] a -> .5:(b'=0) + 5e-1:true; [] true -> (a'=!a); endmodule
    init b != pow(2, 0) endinit // A note.
  )";
  return {walk + R"(@const int k = 2; label "low" = x < k; "a": Pmax=? [ !"low" U<=k "top" ];@a)",
          walk + R"(@@filter(avg, R{"height"}min=? [ C<=3 ], inside))",
          walk + "@@Tmin=? [ F x=0 | tired => x>=floor(N/2) ]",
          queues + "@S=? [ n=m ]\nR=? [ I=0.5 ]@2",
          queues + "@@P=? [ F[0.5,1] mod(n, 2) = 1 ? m>0 : false ]",
          flags + R"(@@P=? [ F>=2 "init" <=> a ])"};
}

void Try(std::string_view input) {
  static Pool pool(1);
  std::vector<std::string> parts = absl::StrSplit(std::string(input), absl::MaxSplits('@', 2));
  parts.resize(3);
  if (parts[0].empty()) return;
  for (const bool build : {true, false}) {
    Job job(pool);
    const auto model = question::Define({.program = parts[0], .properties = parts[1]}, build, job);
    if (!model.ok()) continue;
    Asked(*model, {.time_limit = 0.01, .property = parts[2]}, job).IgnoreError();
    Asked(*model, {.time_limit = 0.01, .targets = {parts[2]}}, job).IgnoreError();
    if (build) UmbOf(*model);
  }
}

}  // namespace markval
