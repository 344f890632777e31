#include "compiler/transforms/quantize/Quantizer.h"

#include "compiler/transforms/quantize/GridSearch.h"
#include "compiler/transforms/quantize/TableSearch.h"
#include "runtime/support/Error.h"

#include <algorithm>

namespace ingot {
namespace {

using namespace lanes;

template <typename Search>
QuantizedRows quantizeBy(Search search, std::span<const float> weights, int64_t columns,
                         const QuantFormat &format) {
  QuantizedRows result(format, std::ssize(weights) / columns, columns);
  const int64_t length = format.groupLength(columns);
  const int64_t groups = format.groupCount(columns);
  uint8_t *const codes = result.codes.data();
  for (int64_t firstRow = 0; firstRow < result.rows; firstRow += Width) {
    std::array<int64_t, Width> rows{}; // Spare lanes repeat the last row.
    for (int lane = 0; lane < Width; ++lane)
      rows[lane] = std::min(firstRow + lane, result.rows - 1);
    const std::vector<Lanes> lanes = inLanes(weights, columns, firstRow);
    const std::vector<ScaleStore> stores = storesOf(search, lanes, format);
    for (int64_t index = 0; index < groups; ++index) {
      const int64_t first = index * length;
      const Group group = Group(lanes).subspan(first, std::min(length, columns - first));
      const Grid grid = search(group, stores[index]);
      for (int lane = 0; lane < Width; ++lane)
        keepGrid(grid, stores[index], lane, rows[lane], index, result);
      const auto coder = search.coder(grid);
      for (int64_t i = 0; i < std::ssize(group); ++i) {
        const Mask code = __builtin_convertvector(coder(group[i]), Mask);
        for (int lane = 0; lane < Width; ++lane)
          codes[rows[lane] * columns + first + i] = static_cast<uint8_t>(code[lane]);
      }
    }
  }
  return result;
}

} // namespace

QuantizedRows quantize(std::span<const float> weights, int64_t columns, const QuantFormat &format) {
  if (format.offset == OffsetKind::Float)
    fail("quantizing to ", describe(format), " is not implemented");
  if (format.levels)
    return quantizeBy(TableSearch(format.table()), weights, columns, format);
  return quantizeBy(GridSearch(format), weights, columns, format);
}

} // namespace ingot
