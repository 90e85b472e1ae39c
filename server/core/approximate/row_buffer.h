#ifndef MARKVAL_SERVER_CORE_APPROXIMATE_ROW_BUFFER_H_
#define MARKVAL_SERVER_CORE_APPROXIMATE_ROW_BUFFER_H_

#include <cmath>
#include <vector>

#include "server/core/base/archive.h"
#include "server/core/features/features.h"

namespace markval::approximate {

// A sparse vector that owns its entries, such as an eligibility trace.
struct RowBuffer {
  features::Row row() const {
    return {index.data(), value.data(), static_cast<int32_t>(index.size())};
  }

  void Clear() { Truncate(0); }
  void Append(int32_t at, double amount) {
    index.push_back(at);
    value.push_back(amount);
  }
  void Assign(const features::Row& row) {
    Clear();
    for (int32_t k = 0; k < row.size; ++k) Append(row.index(k), row.value[k]);
  }

  // Multiplies by `factor`, and drops each entry that has faded to 1e-9 of its largest size.
  void Decay(double factor) {
    peak.resize(index.size(), 0);
    size_t kept = 0;
    for (size_t k = 0; k < index.size(); ++k) {
      index[kept] = index[k];
      peak[kept] = std::max(peak[k], std::abs(value[k]));
      value[kept] = factor * value[k];
      kept += std::abs(value[kept]) > 1e-9 * peak[kept] ? 1 : 0;
    }
    Truncate(kept);
  }

  // `place` has room for each index. Locate notes the entries there, for Entry to find. Since stale
  // notes are harmless, many buffers can share one.
  void Locate(std::span<uint32_t> place) const {
    for (size_t k = 0; k < index.size(); ++k) place[index[k]] = k;
  }
  double& Entry(int32_t at, std::span<uint32_t> place) {
    if (place[at] >= index.size() || index[place[at]] != at) {
      place[at] = index.size();
      Append(at, 0);
    }
    return value[place[at]];
  }
  void Add(const features::Row& row, double scale, std::span<uint32_t> place) {
    for (int32_t k = 0; k < row.size; ++k) Entry(row.index(k), place) += scale * row.value[k];
  }

  void Exchange(Archive& archive) {
    archive("index", index);
    archive("value", value);
    archive("peak", peak);
    archive.Require(index.size() == value.size(), "value");
  }

  std::vector<int32_t> index;
  std::vector<double> value;
  std::vector<double> peak;  // Of the entries that have decayed.

 private:
  void Truncate(size_t size) {
    index.resize(size);
    value.resize(size);
    peak.resize(size);
  }
};

}  // namespace markval::approximate

#endif  // MARKVAL_SERVER_CORE_APPROXIMATE_ROW_BUFFER_H_
