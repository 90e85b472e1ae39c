#include "client/cli/companions.h"

#include <fmt/core.h>

#include <filesystem>
#include <regex>
#include <set>

#include "client/cli/input.h"

namespace markval::cli {
namespace {

namespace fs = std::filesystem;

constexpr char kRewardEndings[] = R"(\.(srew|trew|state\.rew|trans\.rew)(\.gz)?)";

// The files in the folder of `path` whose names are `stem` and then match `rest`.
std::set<fs::path> Beside(const fs::path& path, const std::string& stem, const std::string& rest) {
  const std::regex pattern(rest);
  std::set<fs::path> found;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(fs::absolute(path).parent_path(), error)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(stem) && std::regex_match(name.substr(stem.size()), pattern))
      found.insert(entry.path());
  }
  return found;
}

std::set<fs::path> BesideModel(const fs::path& model, const std::string& endings) {
  const std::string name = model.filename();
  if (!name.ends_with(".tra") && !name.ends_with(".tra.gz")) return {};
  const std::string stem = name.substr(0, name.rfind(".tra"));
  std::set<fs::path> found = Beside(model, stem, R"((\d*|\..*))" + endings);
  // Another model's files, such as robot1.lab beside robot1.tra, are not this one's.
  std::erase_if(found, [&](const fs::path& path) {
    const std::string other = path.filename();
    std::error_code error;
    for (size_t dot = other.find('.', stem.size()); dot != std::string::npos;
         dot = other.find('.', dot + 1)) {
      if (dot > stem.size() &&
          fs::exists(path.parent_path() / (other.substr(0, dot) + name.substr(stem.size())), error))
        return true;
    }
    return false;
  });
  return found;
}

// The other files of the reward structure that `path` is one file of.
std::set<fs::path> BesideRewards(const fs::path& path) {
  const std::string name = path.filename();
  std::smatch parts;
  if (!std::regex_match(name, parts, std::regex(std::string("(.*)") + kRewardEndings))) return {};
  return Beside(path, parts[1], kRewardEndings);
}

}  // namespace

absl::StatusOr<client::Companions> ReadCompanions(const Arguments& arguments) {
  client::Companions companions;
  std::map<std::string*, std::string> paths = {
      {&companions.labels, arguments.labels},
      {&companions.state_rewards, arguments.state_rewards},
      {&companions.transition_rewards, arguments.transition_rewards}};
  if (arguments.labels.empty()) {
    const std::set<fs::path> found = BesideModel(arguments.input, R"(\.lab(\.gz)?)");
    if (found.size() > 1) {
      return absl::InvalidArgumentError(fmt::format(
          "both {} and {} go with {}; choose with --labels", found.begin()->filename().string(),
          found.rbegin()->filename().string(), arguments.input));
    }
    for (const fs::path& path : found) {
      paths[&companions.labels] = path;
      Note("with " + path.filename().string());
    }
  }
  const std::string named = arguments.state_rewards + arguments.transition_rewards;
  if (arguments.state_rewards.empty() || arguments.transition_rewards.empty()) {
    std::set<fs::path> nearby = BesideRewards(named);
    nearby.merge(BesideModel(arguments.input, kRewardEndings));
    for (const fs::path& path : nearby) paths[&companions.nearby_files[path.filename()]] = path;
  }
  for (const auto& [text, path] : paths) {
    auto read = ReadFile(path);
    if (!read.ok()) return read.status();
    *text = *std::move(read);
  }
  return companions;
}

}  // namespace markval::cli
