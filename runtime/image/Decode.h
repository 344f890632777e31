// From the bytes of a file to its pixels, as a viewer shows them.
#pragma once

#include "runtime/image/Pixels.h"

#include <string_view>

namespace ingot::image {

/// Takes PNG, JPEG, WebP and GIF, and of an animation the first frame. The picture is turned as its
/// EXIF data says, and lies on white where it is transparent. Fails if the file is of another kind,
/// damaged or too large.
Pixels decode(std::string_view file);

/// Such as "image/png", by the first bytes. Empty for a file of another kind.
std::string_view mediaTypeOf(std::string_view file);

} // namespace ingot::image
