#include "client/cli/companions.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "client/cli/input.h"

namespace markval::cli {
namespace {

namespace fs = std::filesystem;

// Only a model checker's files have companions, so no other file's neighbours are told.
void ListNeighbours(const fs::path& path, const char* mark, v1::Neighbours& neighbours) {
  const std::string name = path.filename();
  if (name.find(mark) == std::string::npos) return;
  neighbours.set_name(name);
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(fs::absolute(path).parent_path(), error)) {
    if (const std::string other = entry.path().filename();
        other.starts_with(name.substr(0, name.find('.'))))
      neighbours.add_folder(other);
  }
}

}  // namespace

absl::StatusOr<client::Companions> ReadCompanions(const client::Client& client,
                                                  const Arguments& arguments) {
  client::Companions companions;
  std::map<std::string*, std::string> paths = {
      {&companions.labels, arguments.labels},
      {&companions.state_rewards, arguments.state_rewards},
      {&companions.transition_rewards, arguments.transition_rewards}};
  const bool has_both = !arguments.state_rewards.empty() && !arguments.transition_rewards.empty();
  const fs::path named = has_both ? "" : arguments.state_rewards + arguments.transition_rewards;
  v1::FindCompanionsRequest request;
  ListNeighbours(arguments.input, ".tra", *request.mutable_model());
  ListNeighbours(named, "rew", *request.mutable_rewards());
  request.set_has_labels(!arguments.labels.empty());
  if (!request.model().folder().empty() || !request.rewards().folder().empty()) {
    const auto found = client.FindCompanions(request);
    if (!found.ok()) return found.status();
    const auto offered = [](const auto& names, const v1::Neighbours& among) {
      return std::ranges::all_of(names, [&](const std::string& name) {
        return name.empty() || std::ranges::count(among.folder(), name) > 0;
      });
    };
    if (!offered(std::array{found->labels()}, request.model()) ||
        !offered(found->beside_model(), request.model()) ||
        !offered(found->beside_rewards(), request.rewards()))
      return absl::InternalError("the server asks for a file that it was not offered");
    const fs::path folder = fs::path(arguments.input).parent_path();
    if (!found->labels().empty()) {
      paths[&companions.labels] = folder / found->labels();
      Note("with " + found->labels());
    }
    for (const std::string& name : found->beside_model()) {
      if (!has_both) paths[&companions.nearby_files[name]] = folder / name;
    }
    for (const std::string& name : found->beside_rewards())
      paths[&companions.nearby_files[name]] = named.parent_path() / name;
  }
  for (const auto& [text, path] : paths) {
    auto read = ReadFile(path);
    if (!read.ok()) return read.status();
    *text = *std::move(read);
  }
  return companions;
}

}  // namespace markval::cli
