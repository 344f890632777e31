// The sizes that an image is brought to. Each rule rounds just as its processor does, since a pixel
// more can be a row of tokens more.
#pragma once

#include "runtime/image/Settings.h"

namespace ingot::image {

struct Plan {
  /// The image is resized to these, one after the other, and the last is cut into tiles. Empty if
  /// it gets no tiles.
  std::vector<Size> towardsTiles;
  /// Likewise for the view of the whole image, if it gets one.
  std::vector<Size> towardsWhole;
  /// Whether those start from the result of the first list.
  bool wholeFollowsTiles = false;
};

/// Fails if the model takes no image of such a shape.
Plan planFor(const Settings &settings, Size size);

} // namespace ingot::image
