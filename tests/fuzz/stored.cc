// Resources as a backup or a store holds them, past their checksums.

#include "server/store/bytes.h"
#include "tests/fuzz/target.h"
#include "tests/unit/resources.h"

namespace markval {

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const auto& [kind, contents] : StoredResources()) {
    std::string& seed = seeds.emplace_back(1, static_cast<char>(kind));
    AppendPiece(contents.definition, seed);
    seed += contents.state;
  }
  return seeds;
}

void Try(std::string_view input) {
  if (input.empty()) return;
  const auto kind = static_cast<Kind>(static_cast<uint8_t>(input[0]) % 3);
  input.remove_prefix(1);
  if (const auto definition = TakePiece(input); definition.ok())
    RestoreAndUse(kind, {std::string(*definition), std::string(input)});
}

}  // namespace markval
