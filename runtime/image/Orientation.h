// A camera stores its sensor's rows, and notes in the EXIF data how it was held.
#pragma once

#include "runtime/image/Pixels.h"

#include <string_view>

namespace ingot::image {

/// From 1 to 8. It is 1, which is upright, if the data does not say.
int orientationIn(std::string_view exif);

Pixels upright(Pixels stored, int orientation);

} // namespace ingot::image
