#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ingot::image {

struct Size {
  int64_t width = 0;
  int64_t height = 0;

  int64_t area() const { return width * height; }
  bool operator==(const Size &) const = default;
};

/// A byte of red, green and blue for each pixel, row by row from the top left.
struct Pixels {
  static constexpr int64_t Channels = 3;

  Pixels() = default;
  explicit Pixels(Size size) : size(size), levels(size.area() * Channels) {}

  uint8_t *at(int64_t x, int64_t y) { return &levels[(y * size.width + x) * Channels]; }
  const uint8_t *at(int64_t x, int64_t y) const { return &levels[(y * size.width + x) * Channels]; }

  Size size;
  std::vector<uint8_t> levels;
};

} // namespace ingot::image
