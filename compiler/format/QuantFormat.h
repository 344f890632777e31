// The one quantized form in which recipes, GGUF, GPTQ and AWQ all land.
#pragma once

#include "runtime/support/Float16.h"

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace ingot {

/// How a code q, from 0 to 2^bits - 1, and its group's scale s and offset give a weight.
enum class OffsetKind : uint8_t {
  None,      ///< s * (q - 2^(bits-1)), or s * levels[q] with a table.
  ZeroPoint, ///< s * (q - z); z is stored as an integer, in units of zeroPointStep().
  Float,     ///< s * q + m; m is stored as the scale is.
};

/// The second level of scales. A block of groups shares one float, the unit, and each group's scale
/// is the unit times a small integer, which is signed only if there is no offset.
struct SubScales {
  /// The columns for which a unit is chosen.
  static constexpr int64_t UnitLength = 256;

  unsigned bits = 6; ///< 4, 6 or 8.
  /// The columns for which a unit is stored: fewer in a shard that starts inside a unit's.
  int64_t blockLength = UnitLength;

  bool operator==(const SubScales &) const = default;
};

struct QuantFormat {
  unsigned bits = 8;     ///< 2 to 8.
  int64_t groupSize = 0; ///< Along a row; 0 is the whole row. The last group may be shorter.
  FloatType scaleType = FloatType::F16; ///< F16 or F32.
  OffsetKind offset = OffsetKind::None;
  /// Only with 3 or 4 bits and no offset. Those past the last code are 0.
  std::optional<std::array<int8_t, 16>> levels;
  std::optional<SubScales> subScales; ///< Only with groups of 16, 32, 64 or 128.
  /// Each scale is 0 or a power of two, in one byte. The scale type is then F32, with no offset.
  bool hasPowerScales = false;

  bool operator==(const QuantFormat &) const = default;

  /// The level of each code; empty without a table.
  std::span<const int8_t> table() const {
    return levels ? std::span(*levels).first(size_t{1} << bits) : std::span<const int8_t>();
  }
  int64_t groupLength(int64_t columns) const {
    return groupSize == 0 || groupSize > columns ? columns : groupSize;
  }
  int64_t groupCount(int64_t columns) const {
    return (columns + groupLength(columns) - 1) / groupLength(columns);
  }
  /// A zero point takes a byte, or the bits of a sub-scale. Those that it has beyond a code's hold
  /// fractions of a step.
  unsigned zeroPointBits() const { return subScales ? subScales->bits : 8; }
  float zeroPointStep() const {
    return static_cast<float>(1U << bits) /
           static_cast<float>(subScales || bits == 8 ? 1U << zeroPointBits() : 128);
  }
  /// In those steps. A code less its zero point fits a byte, unless it has 8 bits.
  unsigned mostZeroPoint() const {
    return subScales || bits == 8 ? (1U << zeroPointBits()) - 1 : 128;
  }
  /// What is added to a sub-scale to store it without a sign.
  int subScaleBias() const {
    return subScales && offset == OffsetKind::None ? 1 << (subScales->bits - 1) : 0;
  }
};

/// How the values of a tensor are held.
using WeightFormat = std::variant<FloatType, QuantFormat>;

/// Such as "bf16" or "int4/32, zero point" or "int3/16, 6-bit scales".
std::string describe(const WeightFormat &format);

/// Some rows of a quantized matrix, unpacked. Scales and offsets hold only values that their
/// stored types represent exactly.
struct QuantizedRows {
  QuantizedRows(const QuantFormat &format, int64_t rows, int64_t columns);

  /// Writes rows * columns weights.
  void dequantize(std::span<float> weights) const;
  /// Copies `count` rows of `source`, from `sourceRow` on, to those from `row` on.
  void copyRows(int64_t row, const QuantizedRows &source, int64_t sourceRow, int64_t count);

  QuantFormat format;
  int64_t rows;
  int64_t columns;
  std::vector<uint8_t> codes; ///< [rows][columns]
  std::vector<float> scales;  ///< [rows][groups]
  std::vector<float> offsets; ///< [rows][groups], z or m; empty with OffsetKind::None.
  /// [rows][groups]: what each scale, and each m, is a multiple of. Empty without sub-scales.
  std::vector<float> scaleUnits;
  std::vector<float> offsetUnits;

  static constexpr std::array OfEachGroup = {&QuantizedRows::scales, &QuantizedRows::offsets,
                                             &QuantizedRows::scaleUnits,
                                             &QuantizedRows::offsetUnits};
};

} // namespace ingot
