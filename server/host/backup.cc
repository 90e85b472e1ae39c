#include "server/host/backup.h"

#include "server/store/bytes.h"

namespace markval {
namespace {

constexpr std::string_view kHeading = "markval backup ";

struct Entry {
  std::string_view kind;
  std::string_view name;
  std::string_view definition;
  std::string_view state;
};

std::string Seal(const Entry& entry) {
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", Checksum(entry.kind), Checksum(entry.name),
                     Checksum(entry.definition), Checksum(entry.state));
}

absl::StatusOr<std::vector<Entry>> ReadEntries(std::string_view file) {
  const std::string_view heading = TakePiece(file).value_or("");
  if (!heading.starts_with(kHeading)) return Error(kBadFile, "it is not a markval backup");
  if (const std::string_view version = heading.substr(kHeading.size());
      version != std::to_string(kFormatVersion)) {
    return Error(kBadFile, "it has format {}, from a newer markval; this one reads up to {}",
                 Quote(version), kFormatVersion);
  }
  for (std::vector<Entry> entries;;) {
    Entry entry;
    ASSIGN_OR_RETURN(entry.kind, TakePiece(file));
    if (entry.kind == "end" && file.empty()) return entries;
    for (std::string_view* part : {&entry.name, &entry.definition, &entry.state}) {
      ASSIGN_OR_RETURN(*part, TakePiece(file));
    }
    if (TakePiece(file).value_or("") != Seal(entry))
      return Error(kDamaged, "the checksum of {} does not match", Quote(entry.name));
    entries.push_back(entry);
  }
}

}  // namespace

absl::Status WriteBackup(Host& host, const std::string& workspace,
                         absl::FunctionRef<absl::Status(std::string_view)> write) {
  const auto put = [&](std::initializer_list<std::string_view> pieces) {
    std::string bytes;
    for (const std::string_view piece : pieces) AppendPiece(piece, bytes);
    return write(bytes);
  };
  RETURN_IF_ERROR(put({fmt::format("{}{}", kHeading, kFormatVersion)}));
  RETURN_IF_ERROR(host.ForEachKind([&](auto& registry) -> absl::Status {
    ASSIGN_OR_RETURN(const auto items, registry.Named(&workspace));
    for (const auto& [name, resource] : items) {
      const Store::Contents contents = ContentsOf(*resource);
      const Entry entry{registry.kind(), name, contents.definition, contents.state};
      RETURN_IF_ERROR(put({entry.kind, entry.name, entry.definition, entry.state, Seal(entry)}));
    }
    return absl::OkStatus();
  }));
  return put({"end"});
}

absl::StatusOr<std::map<std::string, int32_t>> RestoreBackup(Host& host,
                                                             const std::string& workspace,
                                                             std::string_view file) {
  const auto entries = ReadEntries(file);
  if (!entries.ok()) return Prefixed("the backup", entries.status());
  // Nothing is added until all has been read.
  std::vector<std::pair<std::function<absl::Status()>, std::function<absl::Status()>>> steps;
  std::map<std::string, int32_t> counts;
  RETURN_IF_ERROR(host.ForEachKind([&]<typename T>(Registry<T>& registry) -> absl::Status {
    for (const Entry& entry : *entries) {
      if (entry.kind != registry.kind()) continue;
      const std::string name(entry.name);
      RETURN_IF_ERROR(CheckName("a name", name));
      RETURN_IF_ERROR(registry.CheckFree(workspace, name));
      std::shared_ptr<T> resource;
      const absl::Status status =
          Restore({std::string(entry.definition), std::string(entry.state)}, host.pool(), resource);
      if (!status.ok())
        return Prefixed(fmt::format("the backup's {} {}", entry.kind, Quote(name)), status);
      steps.emplace_back(
          [&, name, resource] { return registry.Add(workspace, name, resource).status(); },
          [&, name] { return registry.Remove(workspace, name); });
      ++counts[registry.kind()];
    }
    return absl::OkStatus();
  }));
  if (steps.size() != entries->size())
    return Error(kDamaged, "the backup has a resource of no known kind");
  for (size_t done = 0; done < steps.size(); ++done) {
    const absl::Status status = steps[done].first();
    if (status.ok()) continue;
    while (done > 0) steps[--done].second().IgnoreError();
    return status;
  }
  return counts;
}

}  // namespace markval
