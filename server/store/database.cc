#include "server/store/database.h"

#include <sqlite3.h>

#include <system_error>

#include "absl/cleanup/cleanup.h"

namespace markval {

int64_t Database::Row::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Database::Row::Bytes(int column) const {
  const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path) {
  std::unique_ptr<Database> database(new Database);
  if (sqlite3_open_v2(path.c_str(), &database->connection_,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr) != SQLITE_OK)
    return database->Failure();
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

absl::Status Database::Failure() const {
  const int code = sqlite3_errcode(connection_);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
    return Error(kDamaged, "{}", sqlite3_errmsg(connection_));
  const int cause =
      code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(connection_) : 0;
  return Error(kStorageFailed, "the server's storage failed: {}{}", sqlite3_errmsg(connection_),
               cause == 0 ? "" : ", " + std::generic_category().message(cause));
}

absl::Status Database::Query(const std::string& sql, std::initializer_list<Value> values,
                             OnRow on_row) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr &&
      sqlite3_prepare_v2(connection_, sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    return Failure();
  const absl::Cleanup reset = [&] { sqlite3_reset(statement); };
  for (int place = 1; const Value& value : values) {
    const auto* const text = std::get_if<std::string_view>(&value);
    const auto* const blob = std::get_if<Blob>(&value);
    const int code = text != nullptr ? sqlite3_bind_text64(statement, place, text->data(),
                                                           text->size(), SQLITE_STATIC, SQLITE_UTF8)
                     : blob != nullptr
                         ? sqlite3_bind_blob64(statement, place, blob->bytes.data(),
                                               blob->bytes.size(), SQLITE_STATIC)
                         : sqlite3_bind_int64(statement, place, std::get<int64_t>(value));
    if (code != SQLITE_OK) return Failure();
    ++place;
  }
  int code = SQLITE_OK;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) RETURN_IF_ERROR(on_row(Row(statement)));
  return code == SQLITE_DONE ? absl::OkStatus() : Failure();
}

absl::Status Database::Run(const std::string& sql, std::initializer_list<Value> values) {
  return Integer(sql, values).status();
}

absl::StatusOr<int64_t> Database::Integer(const std::string& sql,
                                          std::initializer_list<Value> values) {
  int64_t result = 0;
  RETURN_IF_ERROR(Query(sql, values, [&](const Row& row) {
    result = row.Integer(0);
    return absl::OkStatus();
  }));
  return result;
}

absl::Status Database::Transact(absl::FunctionRef<absl::Status()> work) {
  const absl::Cleanup undo = [&] {
    if (sqlite3_get_autocommit(connection_) == 0) Run("ROLLBACK").IgnoreError();
  };
  RETURN_IF_ERROR(Run("BEGIN IMMEDIATE"));
  RETURN_IF_ERROR(work());
  return Run("COMMIT");
}

void Database::LeaveUntouched() {
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

}  // namespace markval
