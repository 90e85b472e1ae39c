#ifndef MARKVAL_SERVER_RPC_TOKENS_H_
#define MARKVAL_SERVER_RPC_TOKENS_H_

#include <array>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/error.h"

namespace markval {

enum class Access : uint8_t { kRead, kWrite };

// Who may do what. With no tokens, whoever is let in may do anything.
class TokenList {
 public:
  // Each line is `TOKEN read|write WORKSPACE...`, where `*` is any workspace. No error quotes one.
  static absl::StatusOr<TokenList> Parse(const std::string& text);

  // Judges a call's `authorization` header, in a time that does not depend on how close it is.
  absl::Status Check(std::string_view header, const std::string& workspace, Access access) const;

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Grant {
    Digest token;
    Access access;
    std::set<std::string> workspaces;
  };

  std::vector<Grant> grants_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_TOKENS_H_
