#ifndef MARKVAL_SERVER_FORMATS_OTHER_REWARDS_H_
#define MARKVAL_SERVER_FORMATS_OTHER_REWARDS_H_

#include <vector>

#include "server/core/model/transition_columns.h"
#include "server/formats/table.h"

namespace markval {

// The further columns of numbers in a model's table, which a question may name as rewards. One with
// a cell that is not a number is left out.
class OtherRewards {
 public:
  // `reward` is the column of the table's own, which it may lack.
  void Begin(const Table& table, int reward, const std::vector<int>& positions);
  // Reads the row at hand, which is to be the transition with this index.
  void Read(Table& table, size_t index) {
    for (Other& other : others_) other.Read(table, index);
  }
  TransitionColumns Finish(size_t transitions, std::vector<std::string>& notes) &&;

 private:
  struct Other {
    void Read(Table& table, size_t index);

    int position;  // -1 once it is left out.
    std::string name;
    Array<double> values;
    NumberReader numbers;
  };

  std::string first_;
  std::vector<Other> others_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_OTHER_REWARDS_H_
