#pragma once

#include "compiler/format/QuantFormat.h"
#include "compiler/transforms/quantize/Lanes.h"

namespace ingot::lanes {

/// The scales that a format can store for one group: any float of its type or, with sub-scales, the
/// small multiples of its block's unit.
class ScaleStore {
public:
  explicit ScaleStore(const QuantFormat &format)
      : type(format.scaleType), lowest(static_cast<float>(-format.subScaleBias())),
        highest(format.subScales ? lowest + static_cast<float>((1 << format.subScales->bits) - 1)
                                 : 0) {}

  /// Chooses the unit of a block whose groups have plain scales up to this size.
  void chooseUnit(Lanes largest) {
    // The addends keep the rounding to f16 from going down.
    unit = toType(largest / highest * (1 + 0x1p-10F) + 0x1p-25F);
  }

  Lanes nearest(Lanes scale) const { return hasUnit() ? multiple(scale) : toType(scale); }
  /// The same if a search must know of the rounding. That to a float is too fine to matter.
  Lanes coarse(Lanes scale) const { return hasUnit() ? multiple(scale) : scale; }
  /// One whose levels reach as far as those of `scale`.
  Lanes covering(Lanes scale) const {
    return nearest(scale + (scale < 0 ? -unit : unit) * (0.5F - 0x1p-10F));
  }
  bool hasUnit() const { return highest != 0; }

  Lanes unit{};

private:
  Lanes multiple(Lanes scale) const {
    return (rounded(clampTo(scale * inverseOf(unit) - lowest, highest - lowest)) + lowest) * unit;
  }
  Lanes toType(Lanes scale) const {
    for (int lane = 0; lane < Width; ++lane)
      scale[lane] = roundTo(type, scale[lane]);
    return scale;
  }

  FloatType type;
  // Of the multiples.
  float lowest;
  float highest;
};

/// The store of each group of these rows.
template <typename Search>
std::vector<ScaleStore> storesOf(const Search &search, Group rows, const QuantFormat &format) {
  const int64_t columns = std::ssize(rows);
  std::vector stores(format.groupCount(columns), ScaleStore(format));
  for (int64_t block = 0; format.subScales && block < columns; block += SubScales::UnitLength) {
    const int64_t end = std::min(block + SubScales::UnitLength, columns);
    Lanes largest{};
    for (int64_t first = block; first < end; first += format.groupSize) {
      const Lanes scale =
          search.spanning(rangeOf(rows.subspan(first, std::min(format.groupSize, end - first))))
              .scale;
      largest = greater(largest, greater(scale, -scale));
    }
    ScaleStore store(format);
    store.chooseUnit(largest);
    for (int64_t first = block; first < end; first += format.groupSize)
      stores[first / format.groupSize] = store;
  }
  return stores;
}

/// Writes what one lane has chosen for a group.
inline void keepGrid(const Grid &grid, const ScaleStore &store, int lane, int64_t row,
                     int64_t group, QuantizedRows &rows) {
  const int64_t index = row * (std::ssize(rows.scales) / rows.rows) + group;
  rows.scales[index] = grid.scale[lane];
  if (!rows.offsets.empty())
    rows.offsets[index] = grid.zero[lane];
  if (store.hasUnit())
    rows.scaleUnits[index] = store.unit[lane];
}

} // namespace ingot::lanes
