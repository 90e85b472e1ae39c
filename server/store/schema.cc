#include "server/store/schema.h"

#include <array>
#include <span>
#include <vector>

#include "server/store/bytes.h"

namespace markval {
namespace {

constexpr int64_t kApplication = 0x6D6B766C;

constexpr std::array kFormat1 = {
    R"(CREATE TABLE resources (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace TEXT NOT NULL,
         kind TEXT NOT NULL, name TEXT NOT NULL, request TEXT NOT NULL, definition INTEGER NOT NULL,
         state INTEGER NOT NULL, position INTEGER NOT NULL, UNIQUE (workspace, kind, name)))",
    "CREATE INDEX definitions ON resources (definition)",
    "CREATE INDEX states ON resources (state)",
    R"(CREATE TABLE pieces (blob INTEGER, remaining INTEGER, checksum INTEGER, bytes BLOB,
         PRIMARY KEY (blob, remaining)))",
    R"(CREATE TABLE batches (resource INTEGER, position INTEGER, checksum INTEGER, bytes BLOB,
         PRIMARY KEY (resource, position)))",
    "PRAGMA application_id = 0x6D6B766C"};

constexpr std::array kAddedInFormat2 = {
    "ALTER TABLE resources ADD COLUMN last INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE resources ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0",
    "CREATE TABLE commits (count INTEGER NOT NULL)", "INSERT INTO commits VALUES (0)",
    "PRAGMA user_version = 2"};
static_assert(kFormatVersion == 2);

absl::Status RunAll(Database& database, std::span<const char* const> statements) {
  for (const char* statement : statements) RETURN_IF_ERROR(database.Run(statement));
  return absl::OkStatus();
}

int64_t ChecksumOf(const ResourceRow& row) {
  const ResourceKey& key = row.key;
  return Checksum(fmt::format("{} {} {} {} {} {} {} {} {}", key.id, key.workspace, key.kind,
                              key.name, key.request, row.definition, row.state, row.position,
                              row.last));
}

// SQLite checks that the text of the schema parses, and not that it still has our names.
absl::Status CheckColumns(Database& database, int64_t format) {
  for (const std::string& query :
       {ResourceRow::Select(format),
        std::string("SELECT blob, remaining, checksum, bytes FROM pieces"),
        std::string("SELECT resource, position, checksum, bytes FROM batches"),
        std::string(format == 1 ? "SELECT 0" : "SELECT count FROM commits")}) {
    if (const absl::Status status = database.Run(query + " LIMIT 0"); !status.ok())
      return Error(kDamaged, "its schema is damaged ({})", std::string(status.message()));
  }
  return absl::OkStatus();
}

}  // namespace

std::string ResourceRow::Select(int64_t format) {
  return fmt::format(
      "SELECT workspace, kind, name, request, id, definition, state, position, {} FROM resources "
      "NOT INDEXED",
      format == 1 ? "position, 0" : "last, checksum");
}

ResourceRow ResourceRow::Of(const Database::Row& row, int64_t format) {
  const auto text = [&](int column) { return std::string(row.Bytes(column)); };
  ResourceRow read{{text(0), text(1), text(2), text(3), row.Integer(4)},
                   row.Integer(5),
                   row.Integer(6),
                   row.Integer(7),
                   row.Integer(8)};
  read.intact = format == 1 || row.Integer(9) == ChecksumOf(read);
  return read;
}

absl::Status ResourceRow::Write(Database& database) const {
  return database.Run(
      R"(INSERT INTO resources VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT (id)
         DO UPDATE SET state = ?7, position = ?8, last = ?9, checksum = ?10)",
      {key.id, key.workspace, key.kind, key.name, key.request, definition, state, position, last,
       intact ? ChecksumOf(*this) : -1});
}

absl::StatusOr<int64_t> FormatOf(Database& database) {
  RETURN_IF_ERROR(database.Run("PRAGMA locking_mode = EXCLUSIVE"));
  ASSIGN_OR_RETURN(const int64_t application, database.Integer("PRAGMA application_id"));
  ASSIGN_OR_RETURN(const int64_t format, database.Integer("PRAGMA user_version"));
  ASSIGN_OR_RETURN(const int64_t tables, database.Integer("SELECT count(*) FROM sqlite_schema"));
  const bool empty = tables == 0 && application == 0 && format == 0;
  if (!empty && (application != kApplication || format < 1))
    return Error(kDamaged, "it is not a markval store, or its header is damaged");
  if (format > kFormatVersion) {
    return Error(kStorageFailed, "it has format {}, from a newer markval; this one reads up to {}",
                 format, kFormatVersion);
  }
  if (!empty) RETURN_IF_ERROR(CheckColumns(database, format));
  return format;
}

absl::StatusOr<int64_t> PrepareStore(Database& database) {
  ASSIGN_OR_RETURN(const int64_t format, FormatOf(database));
  RETURN_IF_ERROR(
      RunAll(database,
             std::array{"PRAGMA page_size = 16384", "PRAGMA journal_mode = WAL",
                        "PRAGMA synchronous = FULL", "PRAGMA secure_delete = OFF",
                        "PRAGMA journal_size_limit = 134217728", "PRAGMA cell_size_check = ON"}));
  if (format > 0) return format;
  RETURN_IF_ERROR(database.Transact([&] {
    RETURN_IF_ERROR(RunAll(database, kFormat1));
    return RunAll(database, kAddedInFormat2);
  }));
  return kFormatVersion;
}

absl::Status UpgradeFromFormat1(Database& database) {
  return database.Transact([&] {
    RETURN_IF_ERROR(RunAll(database, kAddedInFormat2));
    return NoteLastBatches(database, 1);
  });
}

absl::Status NoteLastBatches(Database& database, int64_t format) {
  std::vector<ResourceRow> rows;
  RETURN_IF_ERROR(database.Query(ResourceRow::Select(format), {}, [&](const Database::Row& row) {
    rows.push_back(ResourceRow::Of(row, format));
    return absl::OkStatus();
  }));
  for (ResourceRow& row : rows) {
    ASSIGN_OR_RETURN(
        const int64_t last,
        database.Integer("SELECT max(position) FROM batches WHERE resource = ?", {row.key.id}));
    row.last = std::max(row.position, last);
    RETURN_IF_ERROR(row.Write(database));
  }
  return absl::OkStatus();
}

}  // namespace markval
