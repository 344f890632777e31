// A view as the rows that a tower takes, one for each patch.
//
// The patches of a token are adjacent, row by row, and so are the tokens. With a `merge` of 2, a
// view of 2 x 1 tokens has its patches in this order:
//
//     0 1 4 5
//     2 3 6 7
//
// So the tower's rows for one token, side by side, are one row of the projector's.
#pragma once

#include "runtime/image/Image.h"

namespace ingot::image {

class Patches {
public:
  /// Both must outlive it.
  Patches(const View &view, const Settings &settings);

  /// Normalized. Within a patch they are by row, column and colour.
  std::vector<float> pixels() const;
  /// Each patch's place among those of the view, counted row by row.
  std::vector<int32_t> indices() const;
  /// For each patch, the share of each entry of the tower's table of positions.
  std::vector<float> positionWeights() const;

  std::vector<int32_t> rows;
  std::vector<int32_t> columns;

private:
  const View &view;
  const Settings &settings;
};

} // namespace ingot::image
