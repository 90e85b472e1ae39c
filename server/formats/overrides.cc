#include "server/formats/overrides.h"

#include <algorithm>
#include <tuple>

namespace markval {

void ChanceEntries::SetOne(int32_t action, int32_t row, int32_t column, size_t offset,
                           double chance) {
  if (column == kAny) return SetRows(action, row, Kind::kConstant, {offset, {chance}});
  groups_[{action, row}].cells.push_back({column, offset, chance});
}

void ChanceEntries::SetRows(int32_t action, int32_t row, Kind kind, Numbers numbers) {
  Group& group = groups_[{action, row}] = {kind, numbers.offset};
  if (kind == Kind::kConstant) group.constant = numbers.values[0];
  if (kind == Kind::kConstant || kind == Kind::kIdentity) return;
  for (size_t i = 0; i < numbers.values.size(); ++i) {
    if (i % columns_ == 0) group.first.push_back(group.rows.size());
    if (numbers.values[i] != 0)
      group.rows.push_back({static_cast<int32_t>(i % columns_), numbers.offset, numbers.values[i]});
  }
  group.first.push_back(group.rows.size());
}

std::array<const ChanceEntries::Group*, 4> ChanceEntries::Covering(int32_t action,
                                                                   int32_t row) const {
  static const Group none;
  std::array<const Group*, 4> groups;
  for (size_t i = 0; i < groups.size(); ++i) {
    const auto found = groups_.find({i % 2 == 0 ? action : kAny, i / 2 == 0 ? row : kAny});
    groups[i] = found == groups_.end() ? &none : &found->second;
    if (groups[i]->offset > groups[0]->offset) std::swap(groups[i], groups[0]);
  }
  return groups;
}

View<ChanceEntries::Cell> ChanceEntries::Listed(const Group& group, int32_t row) {
  if (group.kind != Kind::kMatrix) return group.rows;
  return View<Cell>(group.rows).subspan(group.first[row], group.first[row + 1] - group.first[row]);
}

size_t ChanceEntries::Work(int32_t action, int32_t row) const {
  const auto groups = Covering(action, row);
  size_t work = 1 + (groups[0]->constant != 0 ? columns_ : Listed(*groups[0], row).size());
  for (const Group* group : groups) work += group->cells.size();
  return work;
}

size_t ChanceEntries::Row(int32_t action, int32_t row,
                          std::vector<std::pair<int32_t, double>>& out) const {
  const auto groups = Covering(action, row);
  const Group& whole = *groups[0];
  const View<Cell> listed = Listed(whole, row);
  std::vector<Cell> cells(listed.begin(), listed.end());
  if (whole.kind == Kind::kIdentity) cells.push_back({row, whole.offset, 1});
  for (int32_t column = 0; whole.constant != 0 && column < columns_; ++column)
    cells.push_back({column, whole.offset, whole.constant});
  size_t last = whole.offset;
  for (const Group* group : groups) {
    for (const Cell& cell : group->cells) {
      if (cell.offset > whole.offset) cells.push_back(cell);
      last = std::max(last, cell.offset);
    }
  }
  if (last > whole.offset)
    std::ranges::sort(cells, {},
                      [](const Cell& cell) { return std::tie(cell.column, cell.offset); });
  out.clear();
  for (size_t i = 0; i < cells.size(); ++i) {
    const bool overridden = i + 1 < cells.size() && cells[i + 1].column == cells[i].column;
    if (!overridden && cells[i].chance != 0) out.emplace_back(cells[i].column, cells[i].chance);
  }
  return last;
}

void RewardEntries::Set(const Key& key, Entry entry) {
  int pattern = 0;
  for (size_t i = 0; i < key.size(); ++i) pattern |= key[i] == kAny ? 1 << i : 0;
  if (std::ranges::count(patterns_, pattern) == 0) patterns_.push_back(pattern);
  by_next_ |= key[2] != kAny || entry.next_step != 0;
  by_observation_ |= key[3] != kAny || entry.observation_step != 0;
  entries_[key] = std::move(entry);
}

double RewardEntries::At(const Key& key) const {
  const Entry* last = nullptr;
  for (const int pattern : patterns_) {
    Key wild = key;
    for (size_t i = 0; i < key.size(); ++i) wild[i] = (pattern >> i & 1) != 0 ? kAny : key[i];
    const auto found = entries_.find(wild);
    if (found != entries_.end() &&
        (last == nullptr || found->second.numbers.offset > last->numbers.offset))
      last = &found->second;
  }
  if (last == nullptr) return 0;
  return last->numbers.values[key[1] * last->state_step + key[2] * last->next_step +
                              key[3] * last->observation_step];
}

}  // namespace markval
