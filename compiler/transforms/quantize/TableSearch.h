#pragma once

#include "compiler/transforms/quantize/ScaleStore.h"

namespace ingot::lanes {

/// Chooses the scale of each group for a table of levels, which rise from below zero to above it.
class TableSearch {
public:
  explicit TableSearch(std::span<const int8_t> levels);

  Grid operator()(Group group, const ScaleStore &store);
  /// Levels that span the range, before they are stored.
  Grid spanning(Range range) const {
    return {greater(range.high, -range.low) / std::min(-lowest, highest), Lanes{}};
  }
  /// The same as they can be stored, and no narrower.
  Grid covering(Range range, const ScaleStore &store) const {
    return {store.covering(spanning(range).scale), Lanes{}};
  }
  /// A grid about the same middle, with its scale times `stretch`, as it can be stored.
  static Grid stretched(const Grid &grid, float stretch, float /*shift*/, const ScaleStore &store) {
    return {store.nearest(grid.scale * stretch), Lanes{}};
  }

  /// What these codes stand for.
  Lanes weightsOf(const Grid &grid, Lanes codes) const {
    const Mask at = __builtin_convertvector(codes, Mask);
    return grid.scale * Lanes{table[at[0]], table[at[1]], table[at[2]], table[at[3]]};
  }
  /// Between two levels, at a scale of 1.
  float widestStep() const { return widestGap; }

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

  static Lanes lookUp(const Nearest &nearest, Lanes value) {
    const Mask half = __builtin_convertvector(clampTo(2 * value + 256, 511), Mask);
    return Lanes{nearest[half[0]], nearest[half[1]], nearest[half[2]], nearest[half[3]]};
  }

  /// The weighted least-squares scale for the codes that `start` gives.
  Fit refit(Group group, Lanes start, const ScaleStore &store) const;
  Loss lossOf(Group group, Lanes scale) const;

  std::array<float, 16> table{};
  float lowest;
  float highest;
  float widestGap = 0;
  Nearest nearestCodes{};
  Nearest nearestLevels{};
  std::vector<Lanes> importances; ///< Of the current group.
};

} // namespace ingot::lanes
