#include "compiler/export/Pack.h"

#include "runtime/support/Error.h"

#include "compiler/transforms/quantize/Weights.h"
#include "dialects/stage/Layout.h"

#include <cmath>
#include <cstring>

namespace ingot {
namespace {

using stage::PanelLayout;

template <size_t LaneBytes>
void scatterLanes(const uint8_t *lanes, int64_t count, char *target) {
  for (int64_t line = 0; line < count; ++line)
    std::memcpy(target + line * PanelLayout::Rows * LaneBytes, lanes + line * LaneBytes, LaneBytes);
}

void packFloats(const PanelLayout &layout, FloatType type, std::span<const float> values,
                char *panel) {
  const int64_t lines = layout.padded(layout.columns) / layout.bundleLength;
  std::vector<uint8_t> lanes(lines * layout.laneBytes);
  for (size_t row = 0; row * layout.columns < values.size(); ++row) {
    narrow(type, &values[row * layout.columns], layout.columns, lanes.data());
    (layout.laneBytes == 2 ? scatterLanes<2> : scatterLanes<4>)(lanes.data(), lines,
                                                                panel + row * layout.laneBytes);
  }
}

template <typename Lane, int64_t Bits>
void packBundles(std::span<const uint8_t> numbers, char *lane) {
  constexpr PanelLayout::Packing Packing(Bits);
  constexpr Lane EachByte = std::numeric_limits<Lane>::max() / 255;
  for (size_t first = 0; first < numbers.size(); first += Packing.count * sizeof(Lane)) {
    // Each has a number in every byte.
    std::array<Lane, Packing.count> words{};
    if (const size_t left = numbers.size() - first; left >= sizeof words)
      std::memcpy(words.data(), &numbers[first], sizeof words);
    else
      std::memcpy(words.data(), &numbers[first], left);
    std::array<Lane, Packing.lines> lines{};
#pragma unroll
    for (int64_t n = 0; n < Packing.count; ++n)
      for (const auto [line, shift, bits, place] : Packing.partsOf(n))
        if (bits != 0)
          lines[line] |= (words[n] >> place & EachByte * ((1U << bits) - 1)) << shift;
    for (const Lane line : lines) {
      std::memcpy(lane, &line, sizeof line);
      lane += PanelLayout::Rows * sizeof line;
    }
  }
}

/// Spreads numbers over one row's lanes, whose lines are 32 lanes apart. The last bundle may be
/// partly filled.
template <typename Lane>
void packNumbers(std::span<const uint8_t> numbers, int64_t bits, char *lane) {
  static constexpr std::array ByBits = {packBundles<Lane, 2>, packBundles<Lane, 3>,
                                        packBundles<Lane, 4>, packBundles<Lane, 5>,
                                        packBundles<Lane, 6>, packBundles<Lane, 8>};
  ByBits.at(bits == 8 ? 5 : bits - 2)(numbers, lane);
}

uint8_t multipleOf(float unit, float value, int bias = 0) {
  return static_cast<uint8_t>((unit == 0 ? 0 : std::lrint(value / unit)) + bias);
}

uint8_t zeroPointByte(const QuantFormat &format, float zero) {
  if (zero < 0 || zero > static_cast<float>(format.mostZeroPoint()) * format.zeroPointStep())
    fail("a zero point of ", zero, " lies outside the range of codes of ", format.bits, " bits");
  return multipleOf(format.zeroPointStep(), zero);
}

/// What a block holds of one row before its lines. Its groups are those from `first` to `end`.
void packHeader(const PanelLayout &layout, const QuantizedRows &rows, int64_t first, int64_t end,
                int64_t row, char *block) {
  const QuantFormat &format = rows.format;
  const bool hasUnits = format.subScales.has_value();
  if (format.hasPowerScales)
    block[row] = static_cast<char>(std::bit_cast<uint32_t>(rows.scales[first]) >> 23);
  else
    narrow(format.scaleType, &(hasUnits ? rows.scaleUnits : rows.scales)[first], 1,
           block + row * layout.scaleBytes);
  char *offset = block + PanelLayout::Rows * layout.scaleBytes + row * layout.offsetBytes;
  if (format.offset == OffsetKind::Float)
    narrow(format.scaleType, &(hasUnits ? rows.offsetUnits : rows.offsets)[first], 1, offset);
  else if (layout.offsetBytes != 0)
    *offset = static_cast<char>(zeroPointByte(format, rows.offsets[first]));
  if (!hasUnits)
    return;
  llvm::SmallVector<uint8_t, 32> fields;
  for (int64_t group = first; group < end; ++group) {
    fields.push_back(multipleOf(rows.scaleUnits[group], rows.scales[group], format.subScaleBias()));
    if (format.offset != OffsetKind::None)
      fields.push_back(multipleOf(format.offset == OffsetKind::Float ? rows.offsetUnits[group]
                                                                     : format.zeroPointStep(),
                                  rows.offsets[group]));
  }
  packNumbers<uint8_t>(fields, format.subScales->bits, block + layout.unitBytes() + row);
}

void packQuantized(const PanelLayout &layout, QuantizedRows rows, char *block) {
  const QuantFormat &format = rows.format;
  if (layout.heldBits == 8)
    for (const uint8_t middle = 1U << (format.bits - 1); uint8_t &code : rows.codes)
      code -= middle;
  const int64_t groups = format.groupCount(rows.columns);
  const int64_t groupLength = format.groupLength(rows.columns);
  for (int64_t first = 0; first < rows.columns; first += layout.blockLength) {
    const int64_t length = std::min(layout.blockLength, rows.columns - first);
    char *lines = block + layout.headerBytes(length);
    for (int64_t row = 0; row < rows.rows; ++row) {
      packHeader(layout, rows, row * groups + first / groupLength,
                 row * groups + (first + length - 1) / groupLength + 1, row, block);
      packNumbers<uint32_t>(std::span(rows.codes).subspan(row * rows.columns + first, length),
                            layout.heldBits, lines + row * layout.laneBytes);
    }
    block += layout.blockBytes(length);
  }
}

/// Keeps `count` values from `first` on, of each row of `width`.
template <typename Value>
void keepColumns(std::vector<Value> &values, int64_t width, int64_t first, int64_t count) {
  const size_t rows = values.size() / width;
  for (size_t row = 0; count < width && row < rows; ++row)
    std::memmove(&values[row * count], &values[row * width + first], count * sizeof(Value));
  values.resize(rows * count);
}

/// Rows are cut after they are quantized, so that shards hold the very weights of a single file.
/// The cuts lie between groups, unless a row is one group, whose scale each part then repeats.
void keepColumns(QuantizedRows &rows, int64_t first, int64_t count) {
  const QuantFormat &format = rows.format;
  for (const auto member : QuantizedRows::OfEachGroup)
    keepColumns(rows.*member, format.groupCount(rows.columns),
                first / format.groupLength(rows.columns), format.groupCount(count));
  keepColumns(rows.codes, rows.columns, first, count);
  rows.columns = count;
}

} // namespace

void packPanel(const Tensor &tensor, const TensorEntry &entry, mlir::Type type, int64_t number,
               char *panel) {
  const int64_t first = entry.firstRow + number * PanelLayout::Rows;
  const int64_t count = std::min(PanelLayout::Rows, entry.firstRow + entry.rows - first);
  if (const auto *format = std::get_if<QuantFormat>(&entry.format)) {
    QuantizedRows rows = quantizedRows(tensor, entry.name, *format, entry.carried, first, count);
    keepColumns(rows, entry.firstColumn, entry.columns);
    packQuantized(PanelLayout(type), std::move(rows), panel);
    return;
  }
  std::vector<float> values(count * tensor.columns);
  floatRows(tensor, entry.name, std::get<FloatType>(entry.format), first, count, values);
  keepColumns(values, tensor.columns, entry.firstColumn, entry.columns);
  if (entry.isMatrix)
    packFloats(PanelLayout(type), std::get<FloatType>(entry.format), values, panel);
  else
    narrow(FloatType::F32, values.data(), values.size(), panel);
}

} // namespace ingot
