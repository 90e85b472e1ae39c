#ifndef MARKVAL_SERVER_CORE_MODEL_LOOK_ALIKES_H_
#define MARKVAL_SERVER_CORE_MODEL_LOOK_ALIKES_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "server/core/model/labels.h"

// Labels that are probably one label, spelt in two ways.
//
// Two labels look alike if they differ only in case, Unicode width, the way a number or flag is
// written, spaces, `_`, a hyphen between letters, or punctuation at either end. A gap between
// digits counts, so `1 12` and `11 2` differ. Single letters are symbols, and never look alike.
namespace markval::inline model {

// The indices of two labels that look alike, the later of which is at least `first_new`.
std::optional<std::pair<int32_t, int32_t>> FindLookAlikes(const Labels& labels,
                                                          int32_t first_new = 0);

// For the end of an error about an `unknown` label: the known one that it looks like, if any.
std::string LookAlikeHint(const Labels& labels, std::string_view unknown);

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_LOOK_ALIKES_H_
