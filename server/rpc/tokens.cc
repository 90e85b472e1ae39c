#include "server/rpc/tokens.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "server/host/names.h"

namespace markval {
namespace {

constexpr size_t kShortestToken = 16;

std::array<unsigned char, 32> DigestOf(std::string_view token) {
  std::array<unsigned char, 32> digest;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

}  // namespace

absl::StatusOr<TokenList> TokenList::Parse(const std::string& text) {
  TokenList list;
  for (int number = 0; const absl::string_view line :
                       absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    ++number;
    const std::vector<std::string> words = absl::StrSplit(
        line.substr(0, line.find('#')), absl::ByAnyChar(" \t\r,"), absl::SkipEmpty());
    if (words.empty()) continue;
    const auto named = [](const std::string& word) {
      return word == "*" || CheckName("", word).ok();
    };
    if (words.size() < 3 || words[0].size() < kShortestToken ||
        !std::ranges::all_of(words[0], absl::ascii_isgraph) ||
        (words[1] != "read" && words[1] != "write") ||
        !std::all_of(words.begin() + 2, words.end(), named)) {
      return Error(kBadOption,
                   "line {} of the tokens must be a token of at least {} ASCII characters, read or "
                   "write, and workspaces or *",
                   number, kShortestToken);
    }
    list.grants_.push_back({DigestOf(words[0]),
                            words[1] == "read" ? Access::kRead : Access::kWrite,
                            {words.begin() + 2, words.end()}});
  }
  if (list.grants_.empty() && !text.empty())
    return Error(kBadOption, "the file of tokens has none");
  return list;
}

absl::Status TokenList::Check(std::string_view header, const std::string& workspace,
                              Access access) const {
  if (grants_.empty()) return absl::OkStatus();
  const bool bearer = absl::StartsWithIgnoreCase({header.data(), header.size()}, "bearer ");
  const Digest digest = DigestOf(bearer ? header.substr(7) : "");
  bool known = false;
  bool allowed = false;
  for (const Grant& grant : grants_) {
    const bool same = CRYPTO_memcmp(digest.data(), grant.token.data(), digest.size()) == 0;
    known |= same;
    allowed |= same && access <= grant.access &&
               (grant.workspaces.contains("*") || grant.workspaces.contains(workspace));
  }
  if (allowed) return absl::OkStatus();
  if (!known)
    return Error(kNoToken, "the server needs a token, and {}",
                 bearer ? "does not know this one" : "none was given");
  return Error(kForbidden, "the token may not {} workspace {}",
               access == Access::kRead ? "read" : "change", Quote(workspace));
}

}  // namespace markval
