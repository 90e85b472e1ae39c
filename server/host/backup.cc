#include "server/host/backup.h"

#include "absl/strings/numbers.h"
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
  const std::string version(heading.substr(kHeading.size()));
  if (uint32_t format = 0;
      !absl::SimpleAtoi(version, &format) || format < 1 || format > kFormatVersion) {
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
  ASSIGN_OR_RETURN(const auto models, host.models().Named(&workspace));
  for (const auto& [name, model] : models) {
    if (!model->cluster || model->cluster->upload == 0) continue;
    return Error(kNoAnswer,
                 "a backup cannot hold the model {}, which was uploaded to the cluster; delete it "
                 "first, or copy the whole data folder while the server is stopped",
                 Quote(name));
  }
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
  // Nothing is stored until all has been read, and nothing can be seen until all is stored.
  std::vector<Store::Resource> stored;
  std::vector<std::function<void(int64_t id)>> publishers;
  std::map<std::string, int32_t> counts;
  RETURN_IF_ERROR(host.ForEachKind([&]<typename T>(Registry<T>& registry) -> absl::Status {
    for (const Entry& entry : *entries) {
      if (entry.kind != registry.kind()) continue;
      const std::string name(entry.name);
      ASSIGN_OR_RETURN(const auto hold, registry.HoldName(workspace, name));
      Store::Contents contents{std::string(entry.definition), std::string(entry.state)};
      std::shared_ptr<T> resource;
      if (const absl::Status status = Restore(contents, host.pool(), resource); !status.ok())
        return Prefixed(fmt::format("the backup's {} {}", entry.kind, Quote(name)), status);
      if (host.store() == nullptr) contents = {};
      stored.push_back({{workspace, registry.kind(), name}, std::move(contents)});
      publishers.emplace_back([hold, resource](int64_t id) { hold->Set(resource, id); });
      ++counts[registry.kind()];
    }
    return absl::OkStatus();
  }));
  if (stored.size() != entries->size())
    return Error(kDamaged, "the backup has a resource of no known kind");
  if (host.store() != nullptr) RETURN_IF_ERROR(host.store()->Add(stored));
  for (size_t i = 0; i < stored.size(); ++i) publishers[i](stored[i].key.id);
  return counts;
}

}  // namespace markval
