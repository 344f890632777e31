// Conversions between f32 and the two 16-bit float types. Widening is exact; narrowing rounds to
// the nearest, ties to even. Both keep infinities and NaN.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ingot {

/// The values are those of IngotFloatType in ingot_abi.h.
enum class FloatType : uint8_t { F32, F16, BF16 };

constexpr size_t byteWidth(FloatType type) { return type == FloatType::F32 ? 4 : 2; }

constexpr std::string_view spelling(FloatType type) {
  if (type == FloatType::F32)
    return "fp32";
  return type == FloatType::F16 ? "fp16" : "bf16";
}

constexpr float widenBf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

constexpr uint16_t narrowToBf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000)
    return static_cast<uint16_t>((bits >> 16) | 0x40);
  return static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

constexpr float widenF16(uint16_t bits) {
  const uint32_t sign = uint32_t{bits & 0x8000U} << 16;
  const uint32_t magnitude = bits & 0x7fffU;
  uint32_t wide = (magnitude << 13) + (112U << 23);
  if (magnitude >= 0x7c00)
    wide |= 0x7f800000;
  else if (magnitude < 0x400)
    wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(sign | wide);
}

constexpr uint16_t narrowToF16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  uint32_t narrow = 0;
  if (magnitude >= 143U << 23) // 65536 and above
    narrow = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  else if (magnitude < 113U << 23) // Adding 0.5 leaves a subnormal, rounded, in the low bits.
    narrow = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - (126U << 23);
  else
    narrow = (magnitude - (112U << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  return static_cast<uint16_t>(((bits >> 16) & 0x8000) | narrow);
}

/// The nearest value that `type` holds.
constexpr float roundTo(FloatType type, float value) {
  if (type == FloatType::F32)
    return value;
  return type == FloatType::F16 ? widenF16(narrowToF16(value)) : widenBf16(narrowToBf16(value));
}

/// Reads `count` values of `type` from `source`, which need not be aligned.
void widen(FloatType type, const void *source, size_t count, float *target);

/// Writes `count` values as `type` to `target`, which need not be aligned.
void narrow(FloatType type, const float *source, size_t count, void *target);

} // namespace ingot
