#ifndef MARKVAL_SERVER_STORE_DATABASE_H_
#define MARKVAL_SERVER_STORE_DATABASE_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "server/core/base/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace markval {

// A connection to SQLite. Not thread-safe.
class Database {
 public:
  struct Blob {
    std::string_view bytes;
  };
  using Value = std::variant<int64_t, std::string_view, Blob>;

  // One row of a result, which lasts until the next.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t Integer(int column) const;
    std::string_view Bytes(int column) const;

   private:
    sqlite3_stmt* statement_;
  };
  using OnRow = absl::FunctionRef<absl::Status(const Row&)>;

  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path);
  ~Database();
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  // `sql` is one statement, with no user's text in it. It is compiled once and kept.
  absl::Status Query(const std::string& sql, std::initializer_list<Value> values, OnRow on_row);
  absl::Status Run(const std::string& sql, std::initializer_list<Value> values = {});
  // The first column of the last row, or 0.
  absl::StatusOr<int64_t> Integer(const std::string& sql, std::initializer_list<Value> values = {});
  // Commits what `work` does, or none of it.
  absl::Status Transact(absl::FunctionRef<absl::Status()> work);
  // Makes closing leave the files as they are.
  void LeaveUntouched();

 private:
  Database() = default;
  absl::Status Failure() const;

  sqlite3* connection_ = nullptr;
  std::map<std::string, sqlite3_stmt*> statements_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_STORE_DATABASE_H_
