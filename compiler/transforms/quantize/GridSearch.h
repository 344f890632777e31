#pragma once

#include "compiler/transforms/quantize/ScaleStore.h"

namespace ingot::lanes {

/// Chooses the scale, and any zero point, of each group for even levels. It can stand wherever a
/// TableSearch can.
class GridSearch {
public:
  explicit GridSearch(const QuantFormat &format);

  Grid operator()(Group group, const ScaleStore &store);
  /// Levels that span the range, before they are stored.
  Grid spanning(Range range) const { return spanning(range.low, range.high, 0, 0); }
  /// The same as they can be stored, and no narrower.
  Grid covering(Range range, const ScaleStore &store) const;
  /// A grid about the same middle, with its scale times `stretch`, as it can be stored. Any zero
  /// point is moved by `shift` steps.
  Grid stretched(const Grid &grid, float stretch, float shift, const ScaleStore &store) const;

  /// A function from weights to their nearest codes.
  auto coder(const Grid &grid) const {
    return [inverse = inverseOf(grid.scale), zero = grid.zero, top = top](Lanes weight) {
      return rounded(clampTo(weight * inverse + zero, top));
    };
  }
  Lanes weightsOf(const Grid &grid, Lanes codes) const { return grid.scale * (codes - grid.zero); }
  float widestStep() const { return 1; }

private:
  struct Fit {
    Grid grid;
    Lanes explained; ///< The weights' energy, less the squared error, both weighted.
  };

  /// A grid that clips the range by so many steps at its lower and upper ends.
  Grid spanning(Lanes low, Lanes high, float below, float above) const;
  void weigh(Group group);
  /// The weighted least-squares grid for the codes that `start` gives.
  Fit refit(Group group, const Grid &start, const ScaleStore &store) const;
  Lanes storedZero(Lanes zero) const;
  Loss lossOf(Group group, const Grid &grid) const;

  const QuantFormat &format;
  float top;
  float middle;
  // Of the current group.
  std::vector<Lanes> importances;
  Lanes totalImportance{};
  Lanes weightedSum{};
};

} // namespace ingot::lanes
