#pragma once

#include "compiler/transforms/quantize/ScaleStore.h"

namespace ingot::lanes {

/// Chooses the scale, and any zero point, of each group for even levels. It can stand wherever a
/// TableSearch can.
class GridSearch {
public:
  explicit GridSearch(const QuantFormat &format);

  Grid operator()(Group group, Costs costs, const ScaleStore &store);
  /// That of levels which span the group.
  Lanes plainScale(Group group) const;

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
  void weigh(Group group, Costs costs);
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
