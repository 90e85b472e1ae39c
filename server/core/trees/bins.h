#ifndef MARKVAL_SERVER_CORE_TREES_BINS_H_
#define MARKVAL_SERVER_CORE_TREES_BINS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "server/core/base/archive.h"
#include "server/core/model/labels.h"
#include "server/pool/job.h"

// Regression trees on columns of numbers and categories.
namespace markval::trees {

// A set of a column's bins is the bits of one word. Bin 0 is for a missing value.
inline constexpr int kBins = 64;
using BinSet = uint64_t;
inline constexpr float kPlaces = 256;  // Within a bin.

// Cuts each column of numbers at its quantiles, so that no unit or outlier matters, and gives the
// commonest categories a bin each.
struct Bins {
  struct Column {
    void Exchange(Archive& archive);
    uint8_t Of(float value) const;

    bool nominal = false;
    std::vector<float> cuts;           // The least number of each bin from 2 on.
    std::vector<uint8_t> of_category;  // Commoner ones have lower bins.
  };

  // From `points`, one after another, in the box of `spaces`.
  static Bins Of(View<float> points, const Spaces& spaces);
  void Exchange(Archive& archive) { archive("columns", columns); }

  // The bins of each point, one after another.
  Array<uint8_t> Encode(View<float> points, Job& job) const;
  void Encode(const double* point, uint8_t* bins) const;
  // The place of each number within its bin, from 0 at its least. It is 0 for a category, and in
  // the outer bins, which have no end.
  Array<uint8_t> Places(View<float> points, View<uint8_t> bins, Job& job) const;
  // Such as `usage < 30` or `plan is basic or plus`.
  std::string Describe(size_t column, BinSet set, const Spaces& spaces) const;

  std::vector<Column> columns;
};

}  // namespace markval::trees

#endif  // MARKVAL_SERVER_CORE_TREES_BINS_H_
