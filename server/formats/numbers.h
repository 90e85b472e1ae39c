#ifndef MARKVAL_SERVER_FORMATS_NUMBERS_H_
#define MARKVAL_SERVER_FORMATS_NUMBERS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace markval {

// Reads the numbers of one table as people write them: with a decimal point or comma, marks for
// thousands, a currency sign, and brackets for a loss.
//
// A number such as `1,250` has two readings. It gets the one that agrees with the numbers that have
// only one, and Finish refuses the table if none of those bears it out.
class NumberReader {
 public:
  // Between semicolons, the decimal mark is taken to be a comma until a number shows otherwise.
  explicit NumberReader(bool semicolons = false) : usual_(semicolons ? kComma : kPoint) {}

  // Learns from a cell that will be read later.
  void Preview(std::string_view text, int64_t line);
  std::optional<double> Read(std::string_view text, int64_t line, bool may_be_money);
  // Whether a plain number with a point can be taken as it is, with no call to Read.
  bool takes_points() const { return takes_points_; }
  absl::Status Finish() const;

 private:
  enum Mark : uint8_t { kPoint, kComma };
  using Readings = std::array<std::optional<double>, 2>;  // Under each decimal mark.
  // A cell that an error may have to name.
  struct Example {
    int64_t line = 0;  // 0 if there is none.
    std::string text;

    void Note(int64_t at, std::string_view cell) {
      if (line == 0) *this = {at, std::string(cell)};
    }
  };

  void NoteProof(const Readings& readings, std::string_view text, int64_t line);

  Mark usual_;
  std::array<Example, 2> proofs_;   // The first number that needs each mark.
  std::array<Example, 2> guesses_;  // The first with two readings that was read with each.
  Example unproven_;                // The first such reading that needs a proof.
  std::array<Example, 2> currencies_;
  bool takes_points_ = false;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_NUMBERS_H_
