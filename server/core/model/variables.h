#ifndef MARKVAL_SERVER_CORE_MODEL_VARIABLES_H_
#define MARKVAL_SERVER_CORE_MODEL_VARIABLES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/array.h"
#include "server/core/base/error.h"

// States and actions that are combinations of the values of named variables.
namespace markval::inline model {

// Arithmetic may leave a value this far from the one that was meant, relative to its size or to the
// spacing of its variable's values.
inline constexpr double kGridRounding = 1e-9;

// The fields mean what they do in Variable, in common.proto. Its values are numbered from 0.
struct Variable {
  static Variable Flag(std::string name) { return {std::move(name), 0, 2, {}, {"false", "true"}}; }
  bool is_flag() const { return size == 2 && labels == Flag("").labels; }

  double Value(int64_t index) const {
    return values.empty() ? static_cast<double>(low + index) : values[index];
  }
  std::string Text(int64_t index) const;
  std::optional<int64_t> Find(std::string_view text) const;
  // The listed value that a number is, but for rounding. REQUIRES: it has some.
  std::optional<int64_t> Nearest(double number) const;
  // "from 0 to 5" or "one of 1, 2, 5", for messages.
  std::string Range() const;

  std::string name;
  int64_t low = 0;
  int64_t size = 1;
  std::vector<double> values;
  std::vector<std::string> labels;

  bool operator==(const Variable&) const = default;
};

// Some variables, and a key for each combination of their values.
//
// A key is one or more words. Each word is a whole number below 2^50, held as a double, whose
// digits in mixed radix are the indices of some of the values. The last variable runs fastest, so
// keys sort as their combinations do, and a key of one word is the combination's own index.
class Variables {
 public:
  struct Place {
    size_t word;
    double stride;
  };

  Variables() = default;
  // Refuses a variable that is malformed, or whose name is taken.
  static absl::StatusOr<Variables> Create(std::vector<Variable> list);

  const std::vector<Variable>& list() const { return list_; }
  size_t size() const { return list_.size(); }
  const Variable& operator[](size_t variable) const { return list_[variable]; }
  std::optional<size_t> Find(std::string_view name) const;
  double combinations() const { return combinations_; }

  size_t words() const { return words_; }
  const Place& place(size_t variable) const { return places_[variable]; }
  // The index of a variable's value.
  int64_t Digit(const double* key, size_t variable) const {
    const auto [word, stride] = places_[variable];
    return static_cast<int64_t>(key[word]) / static_cast<int64_t>(stride) % list_[variable].size;
  }
  // REQUIRES: that digit of the key is 0.
  void SetDigit(double* key, size_t variable, int64_t digit) const {
    key[places_[variable].word] += places_[variable].stride * static_cast<double>(digit);
  }
  bool IsKey(const double* key) const;
  // Appends the value of each variable.
  void AppendPoint(const double* key, Array<double>& point) const;

  // Such as "stock=3, coming=1", or "0" if there are no variables.
  std::string Label(const double* key) const;
  // The key of such a label, with its variables in any order, or of the bare values, as in "(3,
  // 1)".
  std::optional<std::vector<double>> KeyOf(std::string_view label) const;

 private:
  std::vector<Variable> list_;
  std::vector<Place> places_;
  size_t words_ = 1;
  double combinations_ = 1;
};

// A numbering of combinations.
struct Valuations {
  size_t size() const {
    return keys.empty() ? static_cast<size_t>(variables.combinations())
                        : keys.size() / variables.words();
  }
  // The keys of `count` combinations, which are either here or put in `buffer`.
  View<double> Keys(size_t first, size_t count, Array<double>& buffer) const;
  std::optional<int32_t> Find(const double* key) const;
  // Sets `order`, and returns whether the keys are keys, all differ, and number at most kMaxStates.
  bool Index();

  Variables variables;
  Array<double> keys;     // One after another. Empty for every combination.
  Array<uint32_t> order;  // The numbers in the order of their keys. Empty where that is their own.
};

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_VARIABLES_H_
