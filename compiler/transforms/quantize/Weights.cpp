#include "compiler/transforms/quantize/Weights.h"

#include "compiler/transforms/quantize/Quantizer.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

constexpr float Infinity = std::numeric_limits<float>::infinity();

/// The index of the first value that is NaN or as large as `bound`.
std::optional<int64_t> firstBeyond(std::span<const float> values, float bound) {
  const auto isBeyond = [bound](float value) { return !(std::abs(value) < bound); };
  // A loop with no early exit is vectorised.
  unsigned found = 0;
  for (const float value : values)
    found |= isBeyond(value);
  if (found == 0)
    return std::nullopt;
  return std::ranges::find_if(values, isBeyond) - values.begin();
}

/// The least magnitude that rounds to infinity.
float overflowOf(FloatType type) {
  if (type == FloatType::F32)
    return Infinity;
  return type == FloatType::F16 ? 65520.0F : 0x1.ffp127F;
}

/// fp16 keeps only 5 bits of a scale this small, and only 8 of a weight this small.
constexpr float LeastScale = 0x1p-20F;
constexpr float LeastWeight = 0x1p-17F;

/// Whether most rows, of those that are not all zeros, stay below `bound`. A few such rows are
/// dead, as in any trained model. When most are, something later makes up for their size.
bool isMostlyBelow(const Tensor &tensor, float bound) {
  constexpr int64_t Samples = 15;
  std::vector<float> row(tensor.columns);
  int lead = 0;
  for (int64_t sample = 0; sample < Samples; ++sample) {
    tensor.readFloats(sample * tensor.rows / Samples, 1, row);
    if (firstBeyond(row, std::numeric_limits<float>::denorm_min()))
      lead += firstBeyond(row, bound) ? -1 : 1;
  }
  return lead > 0;
}

void refuseUnderflow(const Tensor &tensor, std::string_view name, const QuantizedRows &rows) {
  const QuantFormat &format = rows.format;
  const float topLevel = format.levels ? format.table().back() : 1 << (format.bits - 1);
  if (format.scaleType == FloatType::F16 &&
      std::ranges::any_of(rows.scales, [](float scale) { return std::abs(scale) < LeastScale; }) &&
      isMostlyBelow(tensor, LeastScale * topLevel))
    fail("the tensor '", name, "' is too small for ", describe(format),
         ": its scales underflow fp16. A \"groupsize\" of 0 has fp32 scales");
}

template <FloatType Type>
void roundAll(std::span<float> values) {
  for (float &value : values)
    value = roundTo(Type, value);
}

} // namespace

void floatRows(const Tensor &tensor, std::string_view name, FloatType type, int64_t firstRow,
               int64_t count, std::span<float> values) {
  values = values.first(count * tensor.columns);
  tensor.readFloats(firstRow, count, values);
  if (const auto index = firstBeyond(values, overflowOf(type))) {
    const float value = values[*index];
    fail("the tensor '", name, "' holds ", value, " at row ", firstRow + *index / tensor.columns,
         ", column ", *index % tensor.columns,
         std::isfinite(value) ? concat(", which overflows ", spelling(type), "; use --dtype ",
                                       type == FloatType::F16 ? "bf16 or fp32" : "fp32")
                              : "; the checkpoint is damaged");
  }
  if (tensor.format == WeightFormat(type) && !tensor.isFinerThanFormat)
    return;
  if (type == FloatType::F16 && !firstBeyond(values.first(tensor.columns), LeastWeight) &&
      isMostlyBelow(tensor, LeastWeight))
    fail("the tensor '", name, "' is so small that it underflows fp16; use --dtype bf16 or fp32");
  if (type == FloatType::F16)
    roundAll<FloatType::F16>(values);
  else if (type == FloatType::BF16)
    roundAll<FloatType::BF16>(values);
}

QuantizedRows quantizedRows(const Tensor &tensor, std::string_view name, const QuantFormat &format,
                            bool carried, int64_t firstRow, int64_t count) {
  QuantizedRows rows = [&] {
    if (carried)
      return tensor.readQuantized(firstRow, count);
    if (const auto *calibrated = dynamic_cast<const CalibratedTensor *>(&tensor))
      return calibrated->quantize(format, firstRow, count);
    std::vector<float> values(count * tensor.columns);
    floatRows(tensor, name, FloatType::F32, firstRow, count, values);
    return quantize(values, tensor.columns, format);
  }();
  for (const auto member : QuantizedRows::OfEachGroup) {
    if (const auto index = firstBeyond(rows.*member, Infinity)) {
      const int64_t row = firstRow + *index / format.groupCount(tensor.columns);
      if (carried)
        fail("the tensor '", name, "' has a scale or offset of ", (rows.*member)[*index],
             " in row ", row, "; the checkpoint is damaged");
      fail("row ", row, " of the tensor '", name, "' is too large for ", describe(format),
           ": its scale overflows fp16. A \"groupsize\" of 0 has fp32 scales");
    }
  }
  if (!carried)
    refuseUnderflow(tensor, name, rows);
  return rows;
}

} // namespace ingot
