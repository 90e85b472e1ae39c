#ifndef MARKVAL_TESTS_FUZZ_TARGET_H_
#define MARKVAL_TESTS_FUZZ_TARGET_H_

#include <string>
#include <string_view>
#include <vector>

// What each fuzz target defines.
namespace markval {

// Valid inputs to start from.
std::vector<std::string> Seeds();
// Any refusal is fine. A crash, a hang or a sanitizer's report is a finding.
void Try(std::string_view input);

}  // namespace markval

#endif  // MARKVAL_TESTS_FUZZ_TARGET_H_
