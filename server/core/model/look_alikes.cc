#include "server/core/model/look_alikes.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"

namespace markval::inline model {
namespace {

bool IsOneLetter(std::string_view label) {
  utf8proc_int32_t letter = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(label.data()),
                                     std::ssize(label), &letter);
  return size == std::ssize(label) && utf8proc_category_string(letter)[0] == 'L';
}

// Without case, and with typographic marks as plain ones.
std::string Plain(const std::string& label) {
  if (std::ranges::all_of(label, absl::ascii_isascii)) return absl::AsciiStrToLower(label);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(label.c_str())), std::free);
  return absl::StrReplaceAll(folded ? reinterpret_cast<const char*>(folded.get()) : label,
                             {{"\u2212", "-"},
                              {"\u2010", "-"},
                              {"\u2013", "-"},
                              {"\u2018", "'"},
                              {"\u2019", "'"},
                              {"\u201C", "\""},
                              {"\u201D", "\""},
                              {"\u3002", "."}});
}

std::string_view WithoutStrayEnds(std::string_view text) {
  constexpr std::string_view kStray = " \t\r\n_.,;:!?*'\"`";
  while (!text.empty() && kStray.find(text.back()) != std::string_view::npos) text.remove_suffix(1);
  while (text.size() > 1 && (text.back() == ')' || text.back() == ']') &&
         text.find_first_of("([") == std::string_view::npos)
    text.remove_suffix(1);
  const auto starts_number = [&] {
    return text.size() > 1 && text[0] == '.' && absl::ascii_isdigit(text[1]);
  };
  while (!text.empty() && kStray.find(text[0]) != std::string_view::npos && !starts_number())
    text.remove_prefix(1);
  return text;
}

// What two labels have in common if they look alike.
std::string Likeness(const std::string& label) {
  const std::string plain = Plain(label);
  const std::string_view text = WithoutStrayEnds(plain);
  const auto is_letter = [](char c) { return absl::ascii_isalpha(c) || !absl::ascii_isascii(c); };
  const auto is_gap = [](char c) { return c == '_' || absl::ascii_isspace(c); };
  std::string bare;
  for (size_t i = 0; i < text.size(); ++i) {
    if (is_gap(text[i])) continue;
    if (!bare.empty()) {
      if (is_gap(text[i - 1]) && absl::ascii_isdigit(bare.back()) && absl::ascii_isdigit(text[i]))
        bare += ' ';
      if (bare.size() > 1 && bare.back() == '-' && is_letter(bare.end()[-2]) && is_letter(text[i]))
        bare.pop_back();
    }
    bare += text[i];
  }
  if (bare.empty()) return label;
  if (bare == "true" || bare == "false" || bare[0] == '(')
    absl::StrReplaceAll({{"true", "1"}, {"false", "0"}}, &bare);
  double number = 0;
  if (bare.find_first_not_of("0123456789.+-") == std::string::npos && bare.size() < 15 &&
      absl::SimpleAtod(bare, &number) && number != std::floor(number))
    return fmt::to_string(number);
  const bool whole = bare.find_first_not_of("0123456789,.+-") == std::string::npos &&
                     absl::SimpleAtod(absl::StrReplaceAll(bare, {{",", "."}}), &number) &&
                     std::abs(number) < 1e15 && number == std::floor(number);
  return whole ? std::to_string(static_cast<int64_t>(number)) : bare;
}

bool AreSymbols(std::string_view a, std::string_view b) { return IsOneLetter(a) && IsOneLetter(b); }

}  // namespace

std::optional<std::pair<int32_t, int32_t>> FindLookAlikes(const Labels& labels, int32_t first_new) {
  if (labels.all_small_integers() || labels.valuations() || first_new >= labels.size())
    return std::nullopt;
  absl::flat_hash_map<std::string, int32_t> by_likeness;
  by_likeness.reserve(labels.size());
  for (int32_t i = 0; i < labels.size(); ++i) {
    const std::string label = labels[i];
    const auto [known, added] = by_likeness.try_emplace(Likeness(label), i);
    if (!added && i >= first_new && !AreSymbols(labels[known->second], label))
      return std::pair(known->second, i);
  }
  return std::nullopt;
}

std::string LookAlikeHint(const Labels& labels, std::string_view unknown) {
  if (labels.valuations()) return "; they are written like " + Quote(labels[0]);
  const std::string likeness = Likeness(std::string(unknown));
  std::optional<int32_t> alike = labels.Find(likeness);
  for (int32_t i = 0; !alike && !labels.all_small_integers() && i < labels.size(); ++i) {
    if (Likeness(labels[i]) == likeness) alike = i;
  }
  if (!alike) return "";
  return fmt::format("; {} looks like {}, but labels must match exactly", Quote(unknown),
                     Quote(labels[*alike]));
}

}  // namespace markval::inline model
