#include "runtime/image/Orientation.h"

#include <algorithm>

namespace ingot::image {

// One tag of the first directory is all that we need, and libexif's licence would bind each program
// that links libingot.a.
int orientationIn(std::string_view exif) {
  using namespace std::string_view_literals;
  constexpr uint64_t OrientationTag = 0x112;
  constexpr uint64_t EntryBytes = 12;
  if (constexpr std::string_view Header = "Exif\0\0"sv; exif.starts_with(Header))
    exif.remove_prefix(Header.size());
  const bool isBigEndian = exif.starts_with("MM");
  // What lies past the end reads as 0.
  const auto numberAt = [&](uint64_t offset, uint64_t bytes) {
    uint64_t number = 0;
    for (uint64_t i = 0; i < bytes && offset + bytes <= exif.size(); ++i)
      number = number << 8 | static_cast<uint8_t>(exif[offset + (isBigEndian ? i : bytes - 1 - i)]);
    return number;
  };
  const uint64_t directory = numberAt(4, 4);
  for (uint64_t index = 0; index < numberAt(directory, 2); ++index) {
    constexpr uint64_t LongType = 4;
    const uint64_t entry = directory + 2 + index * EntryBytes;
    const uint64_t value = numberAt(entry + 8, numberAt(entry + 2, 2) == LongType ? 4 : 2);
    if (numberAt(entry, 2) == OrientationTag && value >= 1 && value <= 8)
      return static_cast<int>(value);
  }
  return 1;
}

Pixels upright(Pixels stored, int orientation) {
  if (orientation == 1)
    return stored;
  const auto [width, height] = stored.size;
  const bool swapsAxes = orientation >= 5;
  const bool flipsColumns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flipsRows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Pixels turned(swapsAxes ? Size{height, width} : stored.size);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const int64_t column = flipsColumns ? width - 1 - x : x;
      const int64_t row = flipsRows ? height - 1 - y : y;
      std::copy_n(stored.at(x, y), Pixels::Channels,
                  swapsAxes ? turned.at(row, column) : turned.at(column, row));
    }
  }
  return turned;
}

} // namespace ingot::image
