#include "server/core/limits.h"

#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <map>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "server/core/array.h"
#include "server/pool/machine.h"

#include "server/core/error.h"

namespace markval {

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

absl::Status CheckMemory(std::string_view what, double bytes) {
  // Small requests share one reading of what is in use, for a few milliseconds.
  using Clock = std::chrono::steady_clock;
  static std::atomic<double> used = 0;
  static std::atomic<Clock::time_point> due;
  const auto most = static_cast<double>(limits().memory);
  if (bytes > 1e7 || Clock::now() > due.load()) {
    if (bytes <= most && ResidentMemory() + bytes > most) ReleaseSpareBulk();
    used = ResidentMemory();
    due = Clock::now() + std::chrono::milliseconds(5);
  }
  if (used + bytes <= most) return absl::OkStatus();
  return Error(
      kOverLimit,
      "{} would take {:.3g} GB, with {:.3g} GB in use; the server's limit `memory` is {:.3g} GB",
      what, bytes / 1e9, used / 1e9, most / 1e9);
}

absl::Status CheckWeights(double count, double bytes) {
  constexpr double kMost = 1e9;
  if (count > kMost)
    return Error(kOverLimit, "there would be {:.3g} weights; the limit is {:.0f}", count, kMost);
  return CheckMemory(fmt::format("{:.0f} weights", count), count * bytes);
}

}  // namespace markval
