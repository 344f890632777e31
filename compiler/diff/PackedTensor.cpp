#include "compiler/diff/PackedTensor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/support/Bytes.h"

namespace ingot::diff {
namespace {

constexpr int64_t PanelRows = 32;
/// A line of four-byte lanes, which every type but f16 has.
constexpr int64_t LineBytes = PanelRows * 4;

int64_t divideUp(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

int64_t bundleLength(unsigned heldBits) {
  return 32 / (heldBits == 5 || heldBits == 6 ? heldBits - 4 : heldBits);
}

/// Code `i` of the row whose first lane this is, where codes are held in 4 to 6 bits.
int narrowCode(const uint8_t *lane, unsigned heldBits, int64_t i) {
  if (heldBits == 4)
    return (lane[i / 8 * LineBytes + i % 4] >> (i & 4)) & 15;
  const int64_t length = bundleLength(heldBits);
  const uint8_t *bundle = lane + i / length * (length / 8 + 1) * LineBytes;
  const unsigned extra = heldBits - 4;
  const int rest = bundle[length / 8 * LineBytes + i % 4] >> (i % length / 4 * extra);
  return narrowCode(bundle, 4, i % length) + 16 * (rest % (1 << extra));
}

float loadScale(FloatType type, const uint8_t *bytes) {
  return type == FloatType::F32 ? load<float>(bytes) : widenF16(load<uint16_t>(bytes));
}

} // namespace

PackedTensor::PackedTensor(const TensorEntry &entry, std::string_view weights)
    : Weight(entry.isMatrix ? entry.rows : 1, entry.columns), entry(entry), weights(weights),
      quant(std::get_if<QuantFormat>(&entry.format)),
      groupLength(quant ? quant->groupLength(columns) : columns),
      start(reinterpret_cast<const uint8_t *>(weights.data()) + entry.offset) {
  if (quant) {
    scaleBytes = byteWidth(quant->scaleType);
    if (quant->offset != OffsetKind::None)
      offsetBytes = quant->offset == OffsetKind::ZeroPoint ? 1 : scaleBytes;
  }
  fullGroupBytes = groupBytes(groupLength);
}

int64_t PackedTensor::groupBytes(int64_t length) const {
  if (!quant) {
    const FloatType type = std::get<FloatType>(entry.format);
    return type == FloatType::BF16 ? divideUp(length, 2) * LineBytes
                                   : length * PanelRows * static_cast<int64_t>(byteWidth(type));
  }
  int64_t multiple = bundleLength(entry.heldBits);
  if (quant->groupSize % 16 == 0)
    multiple = std::max<int64_t>(multiple, quant->groupSize % 32 == 0 ? 32 : 16);
  const int64_t lines = divideUp(length, multiple) * multiple * entry.heldBits / 32;
  return PanelRows * (scaleBytes + offsetBytes) + lines * LineBytes;
}

bool PackedTensor::isWellFormed() const {
  if (!entry.isMatrix)
    return entry.panels == 1 && entry.panelBytes == columns * sizeof(float);
  const int64_t rest = columns % groupLength;
  const int64_t bytes = columns / groupLength * fullGroupBytes + (rest ? groupBytes(rest) : 0);
  return std::cmp_equal(entry.panels, divideUp(rows, PanelRows)) &&
         std::cmp_equal(entry.panelBytes, bytes);
}

const uint8_t *PackedTensor::groupAt(int64_t row, int64_t group) const {
  return start + row / PanelRows * entry.stride + group * fullGroupBytes;
}

PackedTensor::Grid PackedTensor::grid(int64_t row, int64_t group) const {
  const uint8_t *scales = groupAt(row, group);
  const uint8_t *offset = scales + PanelRows * scaleBytes + row % PanelRows * offsetBytes;
  Grid grid{.scale = loadScale(quant->scaleType, scales + row % PanelRows * scaleBytes)};
  if (quant->offset == OffsetKind::Float)
    grid.shift = loadScale(quant->scaleType, offset);
  else if (quant->offset == OffsetKind::ZeroPoint)
    grid.lowestLevel = -static_cast<float>(*offset) * quant->zeroPointStep();
  else
    grid.lowestLevel = -static_cast<float>(1 << (quant->bits - 1));
  return grid;
}

void PackedTensor::readGroup(int64_t row, int64_t group, std::span<float> values) const {
  const Grid levels = grid(row, group);
  const uint8_t *lane =
      groupAt(row, group) + PanelRows * (scaleBytes + offsetBytes) + row % PanelRows * 4;
  const unsigned bits = quant->bits;
  const int8_t *table = quant->levels ? quant->levels->data() : nullptr;
  for (size_t i = 0; i < values.size(); ++i) {
    const int code = entry.heldBits < 8
                         ? narrowCode(lane, entry.heldBits, i)
                         : load<int8_t>(&lane[i / 4 * LineBytes + i % 4]) + (1 << (bits - 1));
    const float level =
        table ? static_cast<float>(table[code]) : static_cast<float>(code) + levels.lowestLevel;
    values[i] = levels.scale * level + levels.shift;
  }
}

void PackedTensor::readFloats(int64_t row, std::span<float> values) const {
  const uint8_t *panel = groupAt(row, 0);
  const size_t lane = row % PanelRows;
  const FloatType type = std::get<FloatType>(entry.format);
  for (size_t i = 0; i < values.size(); ++i) {
    if (type == FloatType::F32)
      values[i] = load<float>(panel + (i * PanelRows + lane) * 4);
    else if (type == FloatType::F16)
      values[i] = widenF16(load<uint16_t>(panel + (i * PanelRows + lane) * 2));
    else
      values[i] = widenBf16(load<uint16_t>(panel + i / 2 * LineBytes + lane * 4 + i % 2 * 2));
  }
}

void PackedTensor::read(int64_t firstRow, int64_t count, std::span<float> values) const {
  for (int64_t row = firstRow; row < firstRow + count; ++row) {
    const std::span target = values.subspan((row - firstRow) * columns, columns);
    if (!entry.isMatrix)
      std::memcpy(target.data(), start, target.size_bytes());
    else if (!quant)
      readFloats(row, target);
    else
      for (int64_t first = 0, group = 0; first < columns; first += groupLength, ++group)
        readGroup(row, group, target.subspan(first, std::min(groupLength, columns - first)));
  }
}

} // namespace ingot::diff
