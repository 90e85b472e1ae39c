#include "server/formats/reward_structure.h"

#include <algorithm>

namespace markval {
namespace {

// From a comment such as `# Reward structure "time"`. One with no name declares that too.
std::string DeclaredName(std::string_view text) {
  const std::string_view rest = CommentAfter("Reward structure", text);
  const size_t open = rest.find('"');
  const size_t close = rest.rfind('"');
  return open < close ? std::string(rest.substr(open + 1, close - open - 1))
         : text.starts_with("# Reward structure") ? "unnamed"
                                                  : "";
}

struct RewardFile {
  std::string name;
  std::string stem;
  std::string declared;
  bool of_states;
  std::string_view text;
};

std::vector<RewardFile> NearbyFiles(const Companions& companions) {
  std::vector<RewardFile> files;
  for (const auto& [name, text] : companions.nearby) {
    const auto of_states = StemOfStateRewards(name);
    if (const auto stem = of_states ? of_states : StemOfTransitionRewards(name))
      files.push_back({name, std::string(*stem), DeclaredName(text), of_states.has_value(), text});
  }
  return files;
}

// Files go together by the names that they declare or, if either declares none, by their own.
bool GoTogether(const RewardFile& a, const RewardFile& b) {
  if (a.of_states == b.of_states) return false;
  return a.declared.empty() || b.declared.empty() ? a.stem == b.stem : a.declared == b.declared;
}

void Add(const RewardFile& file, RewardStructure& structure) {
  (file.of_states ? structure.state_rewards : structure.transition_rewards) = file.text;
  if (!file.name.empty()) structure.files.push_back(file.name);
  if (structure.name.empty() || !file.declared.empty())
    structure.name = file.declared.empty() ? file.stem : file.declared;
}

// The file that goes with one, or null. Where several do, only one with its own stem counts.
const RewardFile* PartnerOf(const RewardFile& file, const std::vector<RewardFile>& files) {
  std::vector<const RewardFile*> partners;
  for (const RewardFile& other : files) {
    if (!GoTogether(file, other)) continue;
    if (other.stem == file.stem) return &other;
    partners.push_back(&other);
  }
  return partners.size() == 1 ? partners[0] : nullptr;
}

absl::StatusOr<RewardStructure> NamedStructure(const Companions& companions,
                                               const std::vector<RewardFile>& nearby) {
  const auto named = [&](const std::string& text, bool of_states) {
    return RewardFile{"", "", DeclaredName(text), of_states, text};
  };
  RewardFile states = named(companions.state_rewards.text, true);
  RewardFile transitions = named(companions.transition_rewards.text, false);
  RewardStructure structure;
  Add(states, structure);
  Add(transitions, structure);
  if (!states.text.empty() && !transitions.text.empty()) {
    if (states.declared.empty() || transitions.declared.empty() ||
        states.declared == transitions.declared)
      return structure;
    return Error(kBadOption,
                 "the state rewards are of the structure {} and the transition rewards of {}, and "
                 "two structures cannot be added; name the files of one",
                 Quote(states.declared), Quote(transitions.declared));
  }
  RewardFile& given = states.text.empty() ? transitions : states;
  for (const RewardFile& file : nearby) {
    // The named file is among those nearby, which tells its stem.
    const auto is_given = [&](const RewardFile& other) {
      return other.stem == file.stem && other.of_states == given.of_states &&
             other.text == given.text;
    };
    given.stem = std::ranges::any_of(nearby, is_given) ? file.stem : "";
    if (!GoTogether(given, file)) continue;
    if (!structure.files.empty()) {
      return Error(kBadOption, "both {} and {} go with the reward file; name the one that is meant",
                   Quote(structure.files[0]), Quote(file.name));
    }
    Add(file, structure);
  }
  return structure;
}

}  // namespace

std::string_view CommentAfter(std::string_view words, std::string_view text) {
  for (size_t begin = 0, end = 0;
       (begin = text.find_first_not_of(" \t\r\n", end)) != std::string_view::npos &&
       text[begin] == '#';) {
    end = std::min(text.find_first_of("\r\n", begin), text.size());
    const std::string_view line = text.substr(begin, end - begin);
    if (const size_t at = line.find(words); at != std::string_view::npos)
      return line.substr(at + words.size());
  }
  return "";
}

absl::StatusOr<std::vector<RewardStructure>> FindRewardStructures(const Companions& companions) {
  if (!companions.state_rewards.frames.empty() || !companions.transition_rewards.frames.empty())
    return Error(kBadOption, "the rewards of a .tra file must be in the model checker's own files");
  const std::vector<RewardFile> nearby = NearbyFiles(companions);
  std::vector<RewardStructure> structures;
  if (!companions.state_rewards.empty() || !companions.transition_rewards.empty()) {
    ASSIGN_OR_RETURN(structures.emplace_back(), NamedStructure(companions, nearby));
    return structures;
  }
  for (const RewardFile& file : nearby) {
    const RewardFile* partner = PartnerOf(file, nearby);
    const bool paired = partner != nullptr && PartnerOf(*partner, nearby) == &file;
    if (paired && !file.of_states) continue;  // It comes with its partner.
    Add(file, structures.emplace_back());
    if (paired) Add(*partner, structures.back());
  }
  return structures;
}

}  // namespace markval
