#include "compiler/diff/WeightCheck.h"

#include "compiler/format/Digests.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingot::diff {
namespace {

using Values = std::span<const float>;

/// Below this, a scale is as good as zero.
constexpr double LeastScale = std::numeric_limits<float>::min();

std::string differs(int64_t column, float held, float wanted) {
  return concat("column ", column, " holds ", held, ", and the checkpoint has ", wanted);
}

/// Floats and carried codes lose nothing but the rounding to their type.
std::string compareExactly(Values held, Values wanted, FloatType type) {
  for (size_t i = 0; i < held.size(); ++i)
    if (held[i] != roundTo(type, wanted[i]))
      return differs(i, held[i], wanted[i]);
  return {};
}

/// Between two levels, at a scale of 1.
double widestStepOf(const QuantFormat &format) {
  double widest = 1;
  const std::span table = format.table();
  for (size_t code = 1; code < table.size(); ++code)
    widest = std::max<double>(widest, table[code] - table[code - 1]);
  return widest;
}

/// The most that any weight loses on levels which span the whole group: half the widest step, and
/// the drift of the farthest level when the scale is rounded to its type, or up to a multiple of
/// `unit`.
double plainRoundingError(const QuantFormat &format, double low, double high, double unit) {
  double farthest = (1 << format.bits) - 1;
  const double widestStep = widestStepOf(format);
  double scale =
      (format.offset == OffsetKind::None ? 2 * std::max(-low, high) : high - low) / farthest;
  if (const std::span table = format.table(); !table.empty()) {
    farthest = std::min<int>(-table.front(), table.back());
    scale = std::max(-low, high) / farthest;
    farthest += widestStep;
  }
  const double drift = format.scaleType == FloatType::F16 ? std::max(scale * 0x1p-11, 0x1p-25)
                                                          : std::max(scale * 0x1p-21, LeastScale);
  return (scale + unit) * widestStep / 2 + farthest * drift;
}

/// From a weight to the nearest level of a grid.
double leastDistance(float weight, const QuantFormat &format, PackedTensor::Grid grid) {
  if (format.levels) {
    float least = std::numeric_limits<float>::max();
    for (const int8_t level : format.table())
      least = std::min(least, std::abs(grid.scale * static_cast<float>(level) - weight));
    return least;
  }
  const double past = weight - (static_cast<double>(grid.scale) * grid.lowestLevel + grid.shift);
  const double steps =
      grid.scale == 0 ? 0 : std::clamp(past / grid.scale, 0.0, (1 << format.bits) - 1.0);
  return std::abs(past - std::rint(steps) * grid.scale);
}

/// Holds a group to the promises of compiler/transforms/quantize/Quantizer.h or, if it is
/// calibrated, to those of compiler/calibrate/Feedback.h.
std::string compareGroup(Values held, Values wanted, int64_t firstColumn, const QuantFormat &format,
                         PackedTensor::Grid grid, bool isCalibrated) {
  if (!std::isfinite(grid.scale))
    return differs(firstColumn, held[0], wanted[0]);
  // A code is found with three roundings, each of a number below 256.
  const double slack = std::abs(grid.scale) * 0x1p-13 + 255 * LeastScale;
  const double reach = isCalibrated ? 3 * widestStepOf(format) * std::abs(grid.scale) : 0;
  float low = 0;
  float high = 0;
  double squares = 0;
  for (size_t i = 0; i < held.size(); ++i) {
    const double least = leastDistance(wanted[i], format, grid);
    if (!(std::abs(held[i] - wanted[i]) <= std::max(least, reach) + slack))
      return differs(firstColumn + i, held[i], wanted[i]) +
             (isCalibrated ? ", which is farther than calibration moves a weight"
                           : ", for which there is a nearer code");
    low = std::min(low, wanted[i]);
    high = std::max(high, wanted[i]);
    squares += least * least;
  }
  const double error = std::sqrt(squares / held.size());
  const double bound = (isCalibrated ? 2 : 1) * plainRoundingError(format, low, high, grid.unit);
  if (error <= bound)
    return {};
  return concat("columns ", firstColumn, " to ", firstColumn + held.size() - 1, " are ", error,
                " from the checkpoint's (RMS), and ", describe(format), " allows ", bound);
}

/// Empty if the row is right.
std::string compareRow(const PackedTensor &packed, int64_t row, Values held, Values wanted,
                       bool isCalibrated) {
  if (!packed.quant)
    return compareExactly(held, wanted, std::get<FloatType>(packed.entry.format));
  if (packed.entry.carried)
    return compareExactly(held, wanted, FloatType::F32);
  for (int64_t first = 0, group = 0; first < packed.columns; first += packed.groupLength, ++group) {
    const int64_t length = std::min(packed.groupLength, packed.columns - first);
    std::string reason = compareGroup(held.subspan(first, length), wanted.subspan(first, length),
                                      first, *packed.quant, packed.grid(row, group), isCalibrated);
    if (!reason.empty())
      return reason;
  }
  return {};
}

float sizeOf(Values row, size_t groupLength) {
  double squares = 0;
  for (size_t first = 0; first < row.size(); first += groupLength) {
    const Values group = row.subspan(first, std::min(groupLength, row.size() - first));
    float largest = 0;
    for (const float weight : group)
      largest = std::max(largest, std::abs(weight));
    squares += static_cast<double>(group.size()) * largest * largest;
  }
  return static_cast<float>(std::sqrt(squares));
}

struct SlabOutcome {
  double errorSquares = 0;
  double weightSquares = 0;
  std::optional<WeightFault> fault;
};

SlabOutcome checkSlab(const PackedTensor &packed, const Tensor &original, bool isCalibrated,
                      int64_t firstRow, std::span<float> sizes) {
  SlabOutcome outcome;
  std::vector<float> held(packed.columns);
  std::vector<float> wanted(packed.columns);
  for (int64_t row = firstRow; row < std::min(firstRow + PackedTensor::SlabRows, packed.rows);
       ++row) {
    packed.read(row, 1, held);
    if (packed.entry.carried)
      original.readQuantized(row, 1).dequantize(wanted);
    else
      original.readFloats(row, 1, wanted);
    if (!outcome.fault)
      if (std::string reason = compareRow(packed, row, held, wanted, isCalibrated); !reason.empty())
        outcome.fault = {packed.entry.name, row, std::move(reason)};
    for (size_t i = 0; i < held.size(); ++i) {
      const double weight = wanted[i];
      outcome.errorSquares += (held[i] - weight) * (held[i] - weight);
      outcome.weightSquares += weight * weight;
    }
    sizes[row] = sizeOf(held, packed.quant ? packed.groupLength : 1);
  }
  return outcome;
}

} // namespace

std::vector<float> checkTensor(const PackedTensor &packed, const Tensor &original,
                               bool isCalibrated, eager::Workers &workers, WeightReport &report) {
  std::vector<float> sizes(packed.rows);
  std::vector<SlabOutcome> slabs((packed.rows - 1) / PackedTensor::SlabRows + 1);
  workers.forEach(std::ssize(slabs), [&](int64_t slab) {
    slabs[slab] = checkSlab(packed, original, isCalibrated, slab * PackedTensor::SlabRows, sizes);
  });

  SlabOutcome whole;
  for (const SlabOutcome &slab : slabs) {
    whole.errorSquares += slab.errorSquares;
    whole.weightSquares += slab.weightSquares;
    if (!whole.fault)
      whole.fault = slab.fault;
  }
  if (digestOf(packed.entry, packed.weights) != packed.entry.digest) {
    constexpr std::string_view Changed = "the file has changed since the export (wrong digest)";
    if (whole.fault)
      whole.fault->reason += concat("; ", Changed);
    else
      whole.fault = {packed.entry.name, std::nullopt, std::string(Changed)};
  }
  if (const int64_t experts = packed.entry.experts; whole.fault && whole.fault->row && experts != 0)
    whole.fault->reason = concat("in expert ", *whole.fault->row / (packed.rows / experts), ", ",
                                 whole.fault->reason);
  if (whole.fault)
    report.faults.push_back(*whole.fault);
  const double error = std::sqrt(whole.errorSquares / whole.weightSquares);
  if (std::isfinite(error) && error > report.farthestError) {
    report.farthest = packed.entry.name;
    report.farthestError = error;
  }
  return sizes;
}

} // namespace ingot::diff
