#include "client/cli/report.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "client/cli/interrupts.h"
#include "client/cli/writers.h"
#include "client/views/views.h"

namespace markval::cli {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const std::string& name) {
  return absl::InternalError(
      fmt::format("cannot write {}: {}", name, std::generic_category().message(errno)));
}

absl::Status WriteTo(const std::string& path, std::ios::openmode mode, const std::string& name,
                     const std::function<absl::Status(std::ostream&)>& write) {
  std::ofstream file(path, mode);
  const absl::Status written = file ? write(file) : absl::OkStatus();
  file.close();
  return file ? written : CannotWrite(name);
}

}  // namespace

absl::Status Replace(const std::string& name,
                     const std::function<absl::Status(std::ostream&)>& write) {
  std::error_code error;
  const bool exists = fs::exists(name, error);
  // Such as /dev/stdout, which is added to, even where it leads to a file.
  if (exists && (!fs::is_regular_file(name, error) || fs::equivalent(name, "/dev/stdout", error) ||
                 fs::equivalent(name, "/dev/stderr", error)))
    return WriteTo(name, std::ios::app, name, write);

  const fs::path path = exists ? fs::canonical(name, error) : fs::absolute(name, error);
  const std::string draft = fmt::format("{}.{}.part", path.string(), getpid());
  const OnInterrupt remove_draft([&] { unlink(draft.c_str()); });
  // Where the filesystem allows it, the draft has no name until it is whole, so even kill -9 leaves
  // nothing.
  int file = open(path.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  const bool named = file < 0;
  if (named) file = open(draft.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0666);
  if (file < 0) return CannotWrite(name);
  const absl::Cleanup tidy = [&] {
    close(file);
    unlink(draft.c_str());
  };
  const std::string opened = named ? draft : fmt::format("/proc/self/fd/{}", file);
  const auto write_as_before = [&](std::ostream& out) {
    if (exists) fs::permissions(opened, fs::status(path, error).permissions(), error);
    return write(out);
  };
  if (absl::Status status = WriteTo(opened, std::ios::trunc, name, write_as_before); !status.ok())
    return status;
  const bool replaced = fsync(file) == 0 &&
                        (named || linkat(AT_FDCWD, opened.c_str(), AT_FDCWD, draft.c_str(),
                                         AT_SYMLINK_FOLLOW) == 0) &&
                        std::rename(draft.c_str(), path.c_str()) == 0;
  return replaced ? absl::OkStatus() : CannotWrite(name);
}

absl::Status WriteFile(const Report& report, const std::string& name) {
  return Replace(name, [&](std::ostream& file) {
    if (name.ends_with(".json")) {
      WriteJson(report, /*to_file=*/true, /*saved=*/false, file);
    } else if (report.own_format) {
      return report.own_format(file);
    } else if (report.saved || !report.tables.empty()) {
      WriteCsvFile(report.saved ? *report.saved : report.tables[0], file);
    } else {
      Table row{1};
      for (const auto& [heading, cell] : report.facts)
        row.columns.push_back({heading, [value = cell](size_t /*row*/) { return value; }});
      WriteCsvFile(row, file);
    }
    return absl::OkStatus();
  });
}

absl::Status WritePage(const std::string& view, const Arguments& arguments) {
  return Replace(arguments.report, [&](std::ostream& file) {
    file << views::Page(view);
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
