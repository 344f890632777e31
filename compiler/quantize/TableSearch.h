#pragma once

#include "compiler/format/QuantFormat.h"
#include "compiler/quantize/Lanes.h"

namespace ingot::lanes {

/// Chooses the scale of each group for a table of levels, which rise from below zero to above it.
class TableSearch {
public:
  TableSearch(const std::array<int8_t, 16> &levels, FloatType scaleType);

  Grid operator()(Group group);

  /// A function from weights to their nearest codes.
  auto coder(const Grid &grid) const {
    return [this, inverse = inverseOf(grid.scale)](Lanes weight) {
      return lookUp(nearestCodes, weight * inverse);
    };
  }

private:
  /// The midpoints of integer levels are multiples of a half, so all values within one half have
  /// the same nearest level. There is an entry for each half from -128 to 128.
  using Nearest = std::array<float, 512>;

  struct Fit {
    Lanes scale;
    Lanes explained; ///< The weights' energy, less the squared error, both weighted.
  };

  static Lanes lookUp(const Nearest &table, Lanes value) {
    const Mask half = __builtin_convertvector(clampTo(2 * value + 256, 511), Mask);
    return Lanes{table[half[0]], table[half[1]], table[half[2]], table[half[3]]};
  }

  /// The weighted least-squares scale for the codes that `start` gives.
  Fit refit(Group group, Lanes start) const;
  Loss lossOf(Group group, Lanes scale) const;
  Lanes stored(Lanes scale) const;

  FloatType scaleType;
  float lowest;
  float highest;
  float widestGap = 0;
  Nearest nearestCodes{};
  Nearest nearestLevels{};
  std::vector<Lanes> importances; ///< Of the current group.
};

} // namespace ingot::lanes
