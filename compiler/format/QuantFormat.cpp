#include "compiler/format/QuantFormat.h"

#include "runtime/support/Error.h"

#include <algorithm>

namespace ingot {

std::string describe(const WeightFormat &format) {
  if (const auto *type = std::get_if<FloatType>(&format))
    return std::string(spelling(*type));
  const auto &quant = std::get<QuantFormat>(format);
  std::string text = concat(quant.levels ? "table" : "int", quant.bits, "/",
                            quant.groupSize == 0 ? "row" : std::to_string(quant.groupSize));
  if (quant.offset != OffsetKind::None)
    text += quant.offset == OffsetKind::ZeroPoint ? ", zero point" : ", offset";
  if (quant.subScales)
    text += concat(", ", quant.subScales->bits, "-bit scales");
  if (quant.hasPowerScales)
    text += ", scales in powers of two";
  return text;
}

QuantizedRows::QuantizedRows(const QuantFormat &format, int64_t rows, int64_t columns)
    : format(format), rows(rows), columns(columns), codes(rows * columns),
      scales(rows * format.groupCount(columns)),
      offsets(format.offset == OffsetKind::None ? 0 : scales.size()),
      scaleUnits(format.subScales ? scales.size() : 0),
      offsetUnits(format.offset == OffsetKind::Float ? scaleUnits.size() : 0) {}

void QuantizedRows::copyRows(int64_t row, const QuantizedRows &source, int64_t sourceRow,
                             int64_t count) {
  const auto copy = [&](auto member) {
    const int64_t width = std::ssize(this->*member) / rows;
    std::copy_n((source.*member).begin() + sourceRow * width, count * width,
                (this->*member).begin() + row * width);
  };
  copy(&QuantizedRows::codes);
  std::ranges::for_each(OfEachGroup, copy);
}

void QuantizedRows::dequantize(std::span<float> weights) const {
  const int64_t length = format.groupLength(columns);
  size_t group = 0;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t first = 0; first < columns; first += length, ++group) {
      const int64_t begin = row * columns + first;
      const int64_t end = begin + std::min(length, columns - first);
      const float scale = scales[group];
      if (format.levels) {
        for (int64_t i = begin; i < end; ++i)
          weights[i] = scale * static_cast<float>((*format.levels)[codes[i]]);
      } else if (format.offset == OffsetKind::Float) {
        for (int64_t i = begin; i < end; ++i)
          weights[i] = scale * static_cast<float>(codes[i]) + offsets[group];
      } else {
        const float zero = format.offset == OffsetKind::ZeroPoint
                               ? offsets[group]
                               : static_cast<float>(1U << (format.bits - 1));
        for (int64_t i = begin; i < end; ++i)
          weights[i] = scale * (static_cast<float>(codes[i]) - zero);
      }
    }
  }
}

} // namespace ingot
