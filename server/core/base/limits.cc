#include "server/core/base/limits.h"

#include <fmt/format.h>

#include <map>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "server/core/base/error.h"
#include "server/pool/machine.h"

namespace markval::inline base {

absl::Status CheckShare(std::string_view name, double value) {
  if (value >= 0 && value <= 1) return absl::OkStatus();
  return Error(kBadOption, "{} is {}; it must be from 0 to 1", name, value);
}

Limits& limits() {
  static Limits all{static_cast<int64_t>(0.75 * UsableMemory())};
  return all;
}

absl::Status SetLimit(const std::string& setting) {
  static const std::map<std::string, std::pair<int64_t Limits::*, double>> known = {
      {"memory", {&Limits::memory, 1e18}},
      {"states", {&Limits::states, kMaxStates}},
      {"transitions", {&Limits::transitions, kMaxEntries}},
      {"features", {&Limits::features, kMaxStates}},
      {"lanes", {&Limits::lanes, 1e9}},
      {"producers", {&Limits::producers, 1e9}},
      {"sessions", {&Limits::sessions, 1e9}},
      {"streams", {&Limits::streams, 1e9}},
      {"solves", {&Limits::solves, 1e9}},
      {"stall", {&Limits::stall, 1e9}}};
  const auto [name, text] =
      std::pair<std::string, std::string>(absl::StrSplit(setting, absl::MaxSplits('=', 1)));
  const auto found = known.find(name);
  if (found == known.end())
    return Error(kBadOption, "there is no limit {}; they are {}", Quote(name),
                 fmt::join(std::views::keys(known), ", "));
  const auto [field, most] = found->second;
  double value = 0;
  if (!absl::SimpleAtod(text, &value) || !(value >= 1 && value <= most))
    return Error(kBadOption, "the limit {} is {}; it must be a number from 1 to {}", name,
                 Quote(text), most);
  limits().*field = static_cast<int64_t>(value);
  return absl::OkStatus();
}

absl::Status CheckLimit(std::string_view name, int64_t count, int64_t limit) {
  if (count <= limit) return absl::OkStatus();
  return Error(kOverLimit, "there would be {} {}; the server's limit `{}` is {}", count, name, name,
               limit);
}

}  // namespace markval::inline base
