#include "compiler/eager/Scan.h"

#include <algorithm>

namespace ingot::eager {

void putAt(Rows &all, const Rows &rows, int64_t firstPosition) {
  all.width = rows.width;
  all.count = firstPosition + rows.count;
  all.values.resize(firstPosition * rows.width);
  all.values.insert(all.values.end(), rows.values.begin(), rows.values.end());
}

Rows Scan::run(const Operands &operands, Integers positions, Workers &workers) {
  Rows result;
  for (int64_t first = 0, end = 0; first < std::ssize(positions); first = end) {
    end = std::find(positions.begin() + first + 1, positions.end(), 0) - positions.begin();
    Operands own;
    for (const Rows &all : operands) {
      Rows &part = own.emplace_back(end - first, all.width);
      std::copy_n(all[first].begin(), part.values.size(), part.values.begin());
    }
    Rows bound = errors ? zerosLike(own[operandLikeResult()]) : Rows();
    putAt(result, advance(own, positions[first], errors ? &bound : nullptr, workers), first);
    if (errors)
      putAt(*errors, bound, first);
  }
  return result;
}

} // namespace ingot::eager
