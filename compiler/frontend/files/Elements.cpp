#include "compiler/frontend/files/Elements.h"

#include <array>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

constexpr float NotANumber = std::numeric_limits<float>::quiet_NaN();

/// A sign, 4 bits of exponent with a bias of 7, and 3 of fraction. It has no infinity.
float decodeE4M3(const char *element) {
  const auto byte = load<uint8_t>(element);
  // The same fields within an f16, whose bias is 8 more.
  const float value = 256 * widenF16((byte & 0x80) << 8 | (byte & 0x7f) << 7);
  return (byte & 0x7f) == 0x7f ? NotANumber : value;
}

/// The upper byte of an f16.
float decodeE5M2(const char *element) { return widenF16(load<uint8_t>(element) << 8); }

/// A power of two.
float decodeE8M0(const char *element) {
  const auto byte = load<uint8_t>(element);
  return byte == 0xff ? NotANumber : std::ldexp(1.0F, byte - 127);
}

constexpr auto Decoders = std::to_array<std::pair<std::string_view, float (*)(const char *)>>({
    {"F32", [](const char *element) { return load<float>(element); }},
    {"F16", [](const char *element) { return widenF16(load<uint16_t>(element)); }},
    {"BF16", [](const char *element) { return widenBf16(load<uint16_t>(element)); }},
    {"F8_E4M3", decodeE4M3},
    {"F8_E5M2", decodeE5M2},
    {"F8_E8M0", decodeE8M0},
});

} // namespace

Elements::Elements(StoredArray stored) : array(std::move(stored)) {
  if (array.shape.size() > 2 || elementCount(array.shape) == 0)
    array.refuse("has the shape ", describeShape(array.shape), ", not that of a vector or matrix");
  const auto width = static_cast<int64_t>(elementWidth(array.type));
  if (!array.shape.empty()) {
    rows = array.shape[0];
    rowStride = array.strides[0] * width;
  }
  if (array.shape.size() == 2) {
    columns = array.shape[1];
    columnStride = array.strides[1] * width;
  }
  for (const auto &[type, decoder] : Decoders)
    if (type == array.type)
      decode = decoder;
}

int64_t Elements::bytes() const {
  return rows * columns * static_cast<int64_t>(elementWidth(array.type));
}

void Elements::expect(std::string_view type, int64_t height, int64_t width) const {
  if ((type == "floats" ? isReal() : type == array.type) && rows == height && columns == width)
    return;
  array.refuse("is ", array.type, " ", describeShape(array.shape),
               ", but the quantization settings imply ", type, " [", height,
               width == 1 && array.shape.size() < 2 ? "" : concat(", ", width), "]");
}

} // namespace ingot
