#include "server/store/salvage.h"

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "absl/strings/str_replace.h"
#include "server/store/schema.h"

namespace markval {
namespace {

using Row = Database::Row;

// Passes on the rows of a query up to the first damaged page.
absl::Status ReadUntilDamage(Database& database, const std::string& sql,
                             std::initializer_list<Database::Value> values,
                             Database::OnRow on_row) {
  const absl::Status status = database.Query(sql, values, on_row);
  return absl::IsDataLoss(status) ? absl::OkStatus() : status;
}

// The same from both ends, in the order of some `columns`, so a row may come twice.
absl::Status ReadFromBothEnds(Database& database, const std::string& select,
                              const std::string& columns, Database::OnRow on_row) {
  RETURN_IF_ERROR(ReadUntilDamage(database, select + " ORDER BY " + columns, {}, on_row));
  const std::string backwards = absl::StrReplaceAll(columns, {{",", " DESC,"}}) + " DESC";
  return ReadUntilDamage(database, select + " ORDER BY " + backwards, {}, on_row);
}

absl::Status SalvageResources(Database& damaged, int64_t format, Database& fresh) {
  std::map<int64_t, ResourceRow> in_table;
  const auto keep = [&](const Row& row) {
    const ResourceRow read = ResourceRow::Of(row, format);
    if (read.intact || !in_table.contains(read.key.id)) in_table[read.key.id] = read;
    return absl::OkStatus();
  };
  const std::string select = ResourceRow::Select(format);
  RETURN_IF_ERROR(ReadFromBothEnds(damaged, select, "id", keep));
  std::vector<ResourceKey> in_index;
  RETURN_IF_ERROR(ReadFromBothEnds(
      damaged, "SELECT workspace, kind, name, id FROM resources", "workspace, kind, name",
      [&](const Row& row) {
        const auto text = [&](int column) { return std::string(row.Bytes(column)); };
        in_index.push_back({text(0), text(1), text(2), "", row.Integer(3)});
        return absl::OkStatus();
      }));

  // The most trustworthy claim to each id and name comes first.
  std::vector<ResourceRow> claims;
  for (const ResourceKey& key : in_index)
    RETURN_IF_ERROR(ReadUntilDamage(damaged, select + " WHERE id = ?", {key.id}, keep));
  for (const auto& [id, row] : in_table) {
    if (row.intact) claims.push_back(row);
  }
  for (const ResourceKey& key : in_index) {
    ResourceRow& row =
        claims.emplace_back(in_table.contains(key.id) ? in_table[key.id] : ResourceRow());
    row.key = key;
    row.intact = false;
  }
  for (const auto& [id, row] : in_table) claims.push_back(row);

  std::set<int64_t> ids;
  std::set<std::tuple<std::string, std::string, std::string>> names;
  for (const ResourceRow& row : claims) {
    const ResourceKey& key = row.key;
    if (ids.contains(key.id) || !names.emplace(key.workspace, key.kind, key.name).second) continue;
    ids.insert(key.id);
    RETURN_IF_ERROR(row.Write(fresh));
  }
  return absl::OkStatus();
}

// For a table whose rows are a `key` of two integers, a checksum and bytes.
absl::Status SalvageBytes(Database& damaged, const std::string& table, const std::string& key,
                          Database& fresh) {
  using Key = std::pair<int64_t, int64_t>;
  using Entries = std::set<std::pair<Key, int64_t>>;  // Each key, with its rowid.
  const auto list = [&](const char* how, const std::string& order) -> absl::StatusOr<Entries> {
    Entries entries;
    const std::string select = fmt::format("SELECT {}, rowid FROM {} {}", key, table, how);
    RETURN_IF_ERROR(ReadFromBothEnds(damaged, select, order, [&](const Row& row) {
      entries.insert({{row.Integer(0), row.Integer(1)}, row.Integer(2)});
      return absl::OkStatus();
    }));
    return entries;
  };
  ASSIGN_OR_RETURN(const Entries in_table, list("NOT INDEXED", "rowid"));
  ASSIGN_OR_RETURN(const Entries in_index, list("", key));
  Entries in_both;
  std::ranges::set_intersection(in_table, in_index, std::inserter(in_both, in_both.end()));

  const std::string select = fmt::format("SELECT checksum, bytes FROM {} WHERE rowid = ?", table);
  const std::string insert = fmt::format("INSERT OR IGNORE INTO {} VALUES (?, ?, ?, ?)", table);
  std::set<Key> copied;
  for (const Entries* entries : {&std::as_const(in_both), &in_table, &in_index}) {
    for (const auto& [which, rowid] : *entries) {
      if (copied.contains(which)) continue;
      RETURN_IF_ERROR(ReadUntilDamage(damaged, select, {rowid}, [&](const Row& row) {
        copied.insert(which);
        return fresh.Run(insert,
                         {which.first, which.second, row.Integer(0), Database::Blob{row.Bytes(1)}});
      }));
    }
  }
  for (const Entries* entries : {&in_table, &in_index}) {
    for (const auto& [which, rowid] : *entries)
      RETURN_IF_ERROR(fresh.Run(insert, {which.first, which.second, -1, ""}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckStructure(Database& database) {
  return database.Query("PRAGMA integrity_check(1)", {}, [](const Row& row) {
    const std::string_view verdict = row.Bytes(0);
    if (verdict == "ok") return absl::OkStatus();
    return Error(kDamaged, "{}", verdict.substr(verdict.rfind('\n') + 1));
  });
}

absl::Status Salvage(Database& damaged, int64_t format, Database& fresh) {
  return fresh.Transact([&] {
    RETURN_IF_ERROR(SalvageResources(damaged, format, fresh));
    RETURN_IF_ERROR(SalvageBytes(damaged, "pieces", "blob, remaining", fresh));
    RETURN_IF_ERROR(SalvageBytes(damaged, "batches", "resource, position", fresh));
    return format == 1 ? NoteLastBatches(fresh, 2) : absl::OkStatus();
  });
}

}  // namespace markval
