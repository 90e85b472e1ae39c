#ifndef MARKVAL_SERVER_FORMATS_FRAME_H_
#define MARKVAL_SERVER_FORMATS_FRAME_H_

#include <cstdint>
#include <string>
#include <vector>

#include "server/core/base/array.h"

namespace markval {

// The fields mean what they do in FrameColumn, in common.proto.
struct FrameColumn {
  size_t size() const { return number.size() + code.size(); }

  std::string name;
  Array<double> number;
  Array<int32_t> code;
  std::vector<std::string> text;
};

// A chunk of the rows of a table that comes as typed columns.
using Frame = std::vector<FrameColumn>;

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_FRAME_H_
