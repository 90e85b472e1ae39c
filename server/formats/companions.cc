#include "server/formats/companions.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"

namespace markval {
namespace {

// The name without one of the endings, after any `.gz`.
std::optional<std::string_view> StemBy(std::string_view name,
                                       std::initializer_list<std::string_view> endings) {
  if (name.ends_with(".gz")) name.remove_suffix(3);
  for (const std::string_view ending : endings) {
    if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size());
  }
  return std::nullopt;
}

std::optional<std::string_view> StemOfRewards(std::string_view name) {
  const auto stem = StemOfStateRewards(name);
  return stem ? stem : StemOfTransitionRewards(name);
}

}  // namespace

std::optional<std::string_view> StemOfStateRewards(std::string_view name) {
  return StemBy(name, {".srew", ".state.rew"});
}

std::optional<std::string_view> StemOfTransitionRewards(std::string_view name) {
  return StemBy(name, {".trew", ".trans.rew"});
}

CompanionNames BesideModel(std::string_view model, const std::vector<std::string>& folder) {
  const auto own = StemBy(model, {".tra"});
  if (!own) return {};
  const std::set<std::string> names(folder.begin(), folder.end());
  const auto goes_with_it = [&](std::optional<std::string_view> stem) {
    if (!stem || !stem->starts_with(*own)) return false;
    const std::string_view added = stem->substr(own->size());
    if (!added.starts_with('.') && !std::ranges::all_of(added, absl::ascii_isdigit)) return false;
    // Another model's files, such as robot1.lab beside robot1.tra, are not this one's.
    for (size_t end = own->size() + 1; end <= stem->size(); ++end) {
      if ((end == stem->size() || (*stem)[end] == '.') &&
          names.contains(std::string(stem->substr(0, end)).append(model.substr(own->size()))))
        return false;
    }
    return true;
  };
  CompanionNames found;
  for (const std::string& name : names) {
    if (goes_with_it(StemBy(name, {".lab"}))) found.labels.push_back(name);
    if (goes_with_it(StemOfRewards(name))) found.rewards.push_back(name);
  }
  return found;
}

std::vector<std::string> BesideRewards(std::string_view rewards, std::vector<std::string> folder) {
  const auto own = StemOfRewards(rewards);
  std::erase_if(folder,
                [&](const std::string& name) { return !own || StemOfRewards(name) != own; });
  return folder;
}

}  // namespace markval
