// One reader for each kind of file. They fail as soon as its header shows too many pixels.
#pragma once

#include "runtime/image/Pixels.h"

#include <string>
#include <string_view>

namespace ingot::image {

/// A picture as its file stores it.
struct Stored {
  /// Fails unless the size is within the limits. `channels` is 3, or 4 with alpha.
  Stored(Size size, int64_t channels);

  uint8_t *row(int64_t y) { return &levels[y * size.width * channels]; }

  Size size;
  int64_t channels;
  std::vector<uint8_t> levels;
  /// Empty if the file has none.
  std::string exif;
};

Stored readPng(std::string_view file);
Stored readJpeg(std::string_view file);
Stored readWebp(std::string_view file);
Stored readGif(std::string_view file);

} // namespace ingot::image
