#include "client/cli/report.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "client/cli/writers.h"
#include "client/views/views.h"

namespace markval::cli {
namespace {

bool Sync(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY);
  const bool synced = fsync(file) == 0;
  close(file);
  return synced;
}

}  // namespace

absl::Status Replace(const std::string& name,
                     const std::function<absl::Status(std::ostream&)>& write) {
  namespace fs = std::filesystem;
  std::error_code error;
  const bool exists = fs::exists(name, error);
  // Such as /dev/stdout, which is added to, even where it leads to a file.
  const bool device =
      exists && (!fs::is_regular_file(name, error) || fs::equivalent(name, "/dev/stdout", error) ||
                 fs::equivalent(name, "/dev/stderr", error));
  const std::string path = exists && !device ? fs::canonical(name, error).string() : name;
  const std::string draft = device ? path : fmt::format("{}.{}.part", path, getpid());
  std::ofstream file(draft, device ? std::ios::app : std::ios::trunc);
  if (exists && !device) fs::permissions(draft, fs::status(path, error).permissions(), error);
  const absl::Status written = file ? write(file) : absl::OkStatus();
  file.close();
  if (file && written.ok() &&
      (device || (Sync(draft) && std::rename(draft.c_str(), path.c_str()) == 0)))
    return written;
  const std::string cause = std::generic_category().message(errno);
  if (!device) fs::remove(draft, error);
  return written.ok() ? absl::InternalError(fmt::format("cannot write {}: {}", name, cause))
                      : written;
}

absl::Status WriteFile(const Report& report, const std::string& name) {
  return Replace(name, [&](std::ostream& file) {
    if (name.ends_with(".json")) {
      WriteJson(report, /*to_file=*/true, /*saved=*/false, file);
    } else if (report.own_format) {
      return report.own_format(file);
    } else if (report.saved || !report.tables.empty()) {
      WriteCsv(report.saved ? *report.saved : report.tables[0], file);
    } else {
      Table row{1};
      for (const auto& [heading, cell] : report.facts)
        row.columns.push_back({heading, [value = cell](size_t /*row*/) { return value; }});
      WriteCsv(row, file);
    }
    return absl::OkStatus();
  });
}

absl::Status WritePage(const absl::StatusOr<std::string>& view, const Arguments& arguments) {
  if (!view.ok()) return view.status();
  return Replace(arguments.report, [&](std::ostream& file) {
    file << views::Page(*view);
    return absl::OkStatus();
  });
}

std::string Title(const Arguments& arguments) {
  const auto name = [](const std::string& path) {
    return std::filesystem::path(path).filename().string();
  };
  return fmt::format(
      "{} {}{}", arguments.command, name(arguments.input),
      arguments.policy.empty() ? "" : ", under the policy " + name(arguments.policy));
}

absl::Status Publish(const Report& report, const Arguments& arguments) {
  const bool saved = !arguments.output.empty();
  absl::Status written = saved ? WriteFile(report, arguments.output) : absl::OkStatus();
  for (const Table& table : report.tables) {
    if (!arguments.export_q.empty() && table.columns.back().heading == "q")
      written.Update(WriteFile({.tables = {table}}, arguments.export_q));
  }
  if (arguments.json) {
    WriteJson(report, /*to_file=*/false, saved && report.data, std::cout);
  } else if (report.data) {
    if (!saved && report.own_format) written.Update(report.own_format(std::cout));
    if (!saved && !report.own_format) WriteCsv(report.tables[0], std::cout);
  } else {
    // A result that is nowhere else is never cut short, unless a person is watching.
    const bool brief = report.list.empty() && written.ok() && (saved || isatty(STDOUT_FILENO) == 1);
    WriteText(report, brief ? 50 : SIZE_MAX, std::cout);
  }
  return std::cout.flush() ? written : absl::InternalError("cannot write to standard output");
}

}  // namespace markval::cli
