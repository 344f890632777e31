#include "compiler/diff/PackedTensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "runtime/support/Bytes.h"

namespace ingot::diff {
namespace {

constexpr int64_t PanelRows = 32;
/// A line of four-byte lanes, which every type but f16 has.
constexpr int64_t LineBytes = PanelRows * 4;

int64_t divideUp(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

/// The bits of a number that are in the first lines of its bundle.
unsigned lowBitsOf(unsigned bits) { return std::bit_floor(bits); }

/// How many numbers share the bytes of a bundle: as many as fill one byte of its last line.
int64_t sharersOf(unsigned bits) {
  return 8 / (bits == lowBitsOf(bits) ? bits : bits - lowBitsOf(bits));
}

/// Number `i` of those packed in the bytes at `first`, `first + stride` and so on.
int numberAt(const uint8_t *first, int64_t stride, unsigned bits, int64_t i) {
  const int64_t sharers = sharersOf(bits);
  const uint8_t *bundle = first + i / sharers * (sharers * bits / 8) * stride;
  const auto take = [&](int64_t bit, unsigned count) {
    return bundle[bit / 8 * stride] >> bit % 8 & ((1 << count) - 1);
  };
  if (const int64_t n = i % sharers; bits == 3)
    return n < 6 ? take(n / 2 * 8 + n % 2 * 3, 3) : take(n == 6 ? 6 : 14, 2) | take(16 + n, 1) << 2;
  const unsigned low = lowBitsOf(bits);
  const int lowPart = take(i % sharers * low, low);
  if (low == bits)
    return lowPart;
  return lowPart | take(sharers * low + i % sharers * (bits - low), bits - low) << low;
}

float loadScale(const QuantFormat &format, const uint8_t *bytes) {
  if (format.hasPowerScales)
    return *bytes == 0 ? 0 : std::ldexp(1.0F, *bytes - 127);
  return format.scaleType == FloatType::F32 ? load<float>(bytes) : widenF16(load<uint16_t>(bytes));
}

} // namespace

PackedTensor::PackedTensor(const TensorEntry &entry, std::string_view weights)
    : Weight(entry.isMatrix ? entry.rows : 1, entry.columns), entry(entry), weights(weights),
      quant(std::get_if<QuantFormat>(&entry.format)),
      groupLength(quant ? quant->groupLength(columns) : columns),
      start(reinterpret_cast<const uint8_t *>(weights.data()) + entry.offset),
      blockLength(groupLength) {
  if (quant) {
    scaleBytes = quant->hasPowerScales ? 1 : byteWidth(quant->scaleType);
    if (quant->subScales) {
      blockLength = std::min(columns, quant->subScales->blockLength);
      fields = quant->offset == OffsetKind::None ? 1 : 2;
    }
    if (quant->offset == OffsetKind::Float)
      offsetBytes = scaleBytes;
    else if (quant->offset == OffsetKind::ZeroPoint && fields == 0)
      offsetBytes = 1;
  }
  fullBlockBytes = blockBytes(blockLength);
}

int64_t PackedTensor::padded(int64_t length) const {
  const int64_t stated = quant->subScales ? quant->subScales->blockLength : quant->groupSize;
  int64_t multiple = 4 * sharersOf(entry.heldBits);
  if (stated % 16 == 0)
    multiple = std::max<int64_t>(multiple, stated % 32 == 0 ? 32 : 16);
  return divideUp(length, multiple) * multiple;
}

int64_t PackedTensor::headerBytes(int64_t length) const {
  int64_t bytes = scaleBytes + offsetBytes;
  if (const auto &sub = quant->subScales) {
    const int64_t sharers = sharersOf(sub->bits);
    bytes += divideUp(divideUp(padded(length), quant->groupSize) * fields, sharers) * sharers *
             sub->bits / 8;
  }
  return PanelRows * bytes;
}

int64_t PackedTensor::blockBytes(int64_t length) const {
  if (quant)
    return headerBytes(length) + padded(length) * entry.heldBits / 32 * LineBytes;
  const FloatType type = std::get<FloatType>(entry.format);
  return type == FloatType::BF16 ? divideUp(length, 2) * LineBytes
                                 : length * PanelRows * static_cast<int64_t>(byteWidth(type));
}

bool PackedTensor::isWellFormed() const {
  if (!entry.isMatrix)
    return entry.panels == 1 && entry.panelBytes == columns * sizeof(float);
  const int64_t rest = columns % blockLength;
  const int64_t bytes = columns / blockLength * fullBlockBytes + (rest ? blockBytes(rest) : 0);
  return std::cmp_equal(entry.panels, divideUp(rows, PanelRows)) &&
         std::cmp_equal(entry.panelBytes, bytes);
}

const uint8_t *PackedTensor::blockAt(int64_t row, int64_t column) const {
  return start + row / PanelRows * entry.stride + column / blockLength * fullBlockBytes;
}

PackedTensor::Grid PackedTensor::grid(int64_t row, int64_t group) const {
  const uint8_t *block = blockAt(row, group * groupLength);
  const int64_t lane = row % PanelRows;
  const uint8_t *offset = block + PanelRows * scaleBytes + lane * offsetBytes;
  const auto field = [&](int64_t number) {
    return static_cast<float>(numberAt(
        block + PanelRows * (scaleBytes + offsetBytes) + lane, PanelRows, quant->subScales->bits,
        group * groupLength % blockLength / groupLength * fields + number));
  };
  Grid grid{.scale = loadScale(*quant, block + lane * scaleBytes)};
  if (fields != 0) {
    grid.unit = grid.scale;
    grid.scale *= field(0) - static_cast<float>(quant->subScaleBias());
  }
  if (quant->offset == OffsetKind::Float)
    grid.shift = loadScale(*quant, offset) * (fields != 0 ? field(1) : 1);
  else if (quant->offset == OffsetKind::ZeroPoint)
    grid.lowestLevel =
        -(fields != 0 ? field(1) : static_cast<float>(*offset)) * quant->zeroPointStep();
  else
    grid.lowestLevel = -static_cast<float>(1 << (quant->bits - 1));
  return grid;
}

void PackedTensor::readGroup(int64_t row, int64_t group, std::span<float> values) const {
  const Grid levels = grid(row, group);
  const int64_t column = group * groupLength;
  const int64_t first = column % blockLength;
  const uint8_t *lane = blockAt(row, column) + row % PanelRows * 4 +
                        headerBytes(std::min(blockLength, columns - (column - first)));
  const int8_t *table = quant->levels ? quant->levels->data() : nullptr;
  for (size_t i = 0; i < values.size(); ++i) {
    int code = numberAt(lane + (first + i) % 4, LineBytes, entry.heldBits, (first + i) / 4);
    if (entry.heldBits == 8)
      code = static_cast<int8_t>(code) + (1 << (quant->bits - 1));
    const float level =
        table ? static_cast<float>(table[code]) : static_cast<float>(code) + levels.lowestLevel;
    values[i] = levels.scale * level + levels.shift;
  }
}

void PackedTensor::readFloats(int64_t row, std::span<float> values) const {
  const uint8_t *panel = blockAt(row, 0);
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
