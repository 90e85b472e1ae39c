#include "server/host/names.h"

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace markval {

absl::Status CheckName(const std::string& what, const std::string& name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (name.size() <= 128 && absl::ascii_isalnum(name[0]) && std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return Error(kBadName,
               "the {} is {}; it must have 1 to 128 letters, digits, '.', '-' and '_', "
               "and start with a letter or digit",
               what, Quote(name));
}

std::string NewScratchName() {
  std::random_device random;
  return fmt::format("_{:08x}{:08x}", random(), random());
}

bool IsScratchName(const std::string& name) { return name.starts_with('_'); }

std::string PageTokenAfter(const std::string& name) { return absl::WebSafeBase64Escape(name); }

absl::StatusOr<std::string> NameOfPageToken(const std::string& token) {
  std::string name;
  if (absl::WebSafeBase64Unescape(token, &name)) return name;
  return Error(kBadOption, "page.token is {}; it must be a next_page_token", Quote(token));
}

}  // namespace markval
