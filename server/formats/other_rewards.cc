#include "server/formats/other_rewards.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/core/base/limits.h"

namespace markval {

void OtherRewards::Begin(const Table& table, int reward, const std::vector<int>& positions) {
  const Header& header = table.header();
  first_ = header.Has(reward) ? header.name(header.position(reward)) : "flow";
  for (const int position : positions) {
    const std::string& name = header.name(position);
    if (name != first_ && std::ranges::count(others_, name, &Other::name) == 0 &&
        name.size() <= kMaxLabelBytes && others_.size() + 1 < kMaxRewards)
      others_.push_back({position, name, {}, table.numbers()});
  }
}

// Each column has its own reader, so that one which is never used cannot change how the rest are
// read.
void OtherRewards::Other::Read(Table& table, size_t index) {
  if (position < 0) return;
  const std::string_view text = table.TextAt(position);
  const auto number =
      text.empty() ? std::optional(0.0) : numbers.Read(text, table.line(), /*may_be_money=*/true);
  values.resize(index, 0);
  values.push_back(number.value_or(NAN));
  if (!(std::abs(values.back()) <= kMaxReward)) position = -1;
}

TransitionColumns OtherRewards::Finish(size_t transitions, std::vector<std::string>& notes) && {
  std::erase_if(others_,
                [](Other& other) { return other.position < 0 || !other.numbers.Finish().ok(); });
  if (others_.empty()) return {};
  TransitionColumns columns{{first_}, {{}}};
  std::vector<std::string> quoted;
  for (Other& other : others_) {
    quoted.push_back(Quote(columns.names.emplace_back(std::move(other.name))));
    columns.rewards.emplace_back(std::move(other.values)).resize(transitions, 0);
  }
  notes.push_back(fmt::format("ignored columns: {}, unless a question names one as its reward",
                              fmt::join(quoted, ", ")));
  return columns;
}

}  // namespace markval
