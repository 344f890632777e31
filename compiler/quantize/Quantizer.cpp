#include "compiler/quantize/Quantizer.h"

#include "compiler/quantize/TableSearch.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <limits>

namespace ingot {
namespace {

using namespace lanes;

/// For values from 0 to 2^22; ties go to even.
Lanes rounded(Lanes value) { return (value + 0x1p23F) - 0x1p23F; }

Grid choose(Mask mask, const Grid &a, const Grid &b) {
  return {mask ? a.scale : b.scale, mask ? a.zero : b.zero};
}

/// Finds the nearest code on a grid.
class Coder {
public:
  Coder(const Grid &grid, float top) : inverse(inverseOf(grid.scale)), zero(grid.zero), top(top) {}

  Lanes operator()(Lanes weight) const { return rounded(clampTo(weight * inverse + zero, top)); }

private:
  Lanes inverse;
  Lanes zero;
  float top;
};

class GridSearch {
public:
  explicit GridSearch(const QuantFormat &format)
      : format(format), top(static_cast<float>((1U << format.bits) - 1)),
        middle(static_cast<float>(1U << (format.bits - 1))) {}

  Grid operator()(Group group) {
    Lanes low{};
    Lanes high{};
    for (const Lanes weight : group) {
      low = lesser(low, weight);
      high = greater(high, weight);
    }
    const Grid plain = stored(spanning(low, high, 0, 0));
    if (format.bits == 8) // With so many levels, a search gains next to nothing.
      return plain;

    weigh(group);
    Fit best{plain, splat(-1)};
    const auto consider = [&](const Grid &start) {
      const Fit fit = refit(group, start);
      const Mask better = fit.explained > best.explained;
      best = {choose(better, fit.grid, best.grid), better ? fit.explained : best.explained};
    };
    if (format.offset == OffsetKind::None) {
      for (const float clip : {-1.0F, -0.5F, 0.0F, 0.25F, 0.5F, 0.75F, 1.0F, 1.5F})
        consider(spanning(low, high, clip, 0));
    } else {
      for (const float below : {-0.35F, 0.05F, 0.45F})
        for (const float above : {-0.35F, 0.05F, 0.45F})
          consider(spanning(low, high, below, above));
    }
    const Grid fitted = stored(best.grid);
    const Loss loss = lossOf(group, fitted);
    const Lanes halfSteps = plain.scale * plain.scale * (static_cast<float>(group.size()) / 4);
    // An overflow must stay visible, for the caller to refuse.
    const Mask fits = halfSteps <= std::numeric_limits<float>::max();
    return choose(fits & (loss.squares <= halfSteps) &
                      (loss.weighted < lossOf(group, plain).weighted),
                  fitted, plain);
  }

  Coder coder(const Grid &grid) const { return {grid, top}; }

private:
  struct Fit {
    Grid grid;
    Lanes explained; ///< The weights' energy, less the squared error, both weighted.
  };

  /// A grid that clips the range by so many steps at its lower and upper ends.
  Grid spanning(Lanes low, Lanes high, float below, float above) const {
    // There is one more level below zero than above, so the sign gives it to the largest weight.
    if (format.offset == OffsetKind::None)
      return {(high > -low ? high : low) / (0.5F - middle - below), splat(middle)};
    const float steps = top + below + above;
    const Lanes scale = high / steps - low / steps;
    return {scale, clampTo(-low / scale, steps) - below};
  }

  void weigh(Group group) {
    findImportances(group, importances);
    totalImportance = weightedSum = Lanes{};
    for (size_t i = 0; i < group.size(); ++i) {
      totalImportance += importances[i];
      weightedSum += importances[i] * group[i];
    }
  }

  /// The weighted least-squares grid for the codes that `start` gives.
  Fit refit(Group group, const Grid &start) const {
    const Coder code = coder(start);
    Lanes levels{};
    Lanes squares{};
    Lanes products{};
    for (size_t i = 0; i < group.size(); ++i) {
      const Lanes level = code(group[i]) - middle;
      const Lanes weighted = importances[i] * level;
      levels += weighted;
      squares += weighted * level;
      products += weighted * group[i];
    }
    if (format.offset == OffsetKind::None)
      return {{products / squares, start.zero}, products * products / squares};
    const Lanes scale = (totalImportance * products - levels * weightedSum) /
                        (totalImportance * squares - levels * levels);
    const Lanes shift = (weightedSum - scale * levels) / totalImportance;
    return {{scale, middle - shift / scale}, scale * products + shift * weightedSum};
  }

  Grid stored(Grid grid) const {
    for (int lane = 0; lane < Width; ++lane)
      grid.scale[lane] = roundTo(format.scaleType, grid.scale[lane]);
    if (format.offset == OffsetKind::ZeroPoint)
      grid.zero =
          rounded(clampTo(grid.zero / format.zeroPointStep(), 255)) * format.zeroPointStep();
    return grid;
  }

  Loss lossOf(Group group, const Grid &grid) const {
    const Coder code = coder(grid);
    Loss loss{};
    for (size_t i = 0; i < group.size(); ++i) {
      const Lanes miss = grid.scale * (code(group[i]) - grid.zero) - group[i];
      loss.squares += miss * miss;
      loss.weighted += importances[i] * (miss * miss);
    }
    return loss;
  }

  const QuantFormat &format;
  float top;
  float middle;
  // Of the current group.
  std::vector<Lanes> importances;
  Lanes totalImportance{};
  Lanes weightedSum{};
};

template <typename Search>
QuantizedRows quantizeBy(Search search, std::span<const float> weights, int64_t columns,
                         const QuantFormat &format) {
  QuantizedRows result(format, std::ssize(weights) / columns, columns);
  const int64_t length = format.groupLength(columns);
  const int64_t groups = format.groupCount(columns);
  uint8_t *const codes = result.codes.data();
  std::vector<Lanes> lanes(columns);
  for (int64_t firstRow = 0; firstRow < result.rows; firstRow += Width) {
    std::array<int64_t, Width> rows{}; // Spare lanes repeat the last row.
    for (int lane = 0; lane < Width; ++lane)
      rows[lane] = std::min(firstRow + lane, result.rows - 1);
    for (int64_t column = 0; column < columns; ++column)
      lanes[column] =
          Lanes{weights[rows[0] * columns + column], weights[rows[1] * columns + column],
                weights[rows[2] * columns + column], weights[rows[3] * columns + column]};

    for (int64_t index = 0; index < groups; ++index) {
      const int64_t first = index * length;
      const Group group = Group(lanes).subspan(first, std::min(length, columns - first));
      const Grid grid = search(group);
      for (int lane = 0; lane < Width; ++lane) {
        result.scales[rows[lane] * groups + index] = grid.scale[lane];
        if (!result.offsets.empty())
          result.offsets[rows[lane] * groups + index] = grid.zero[lane];
      }
      const auto coder = search.coder(grid);
      for (int64_t i = 0; i < std::ssize(group); ++i) {
        const Mask code = __builtin_convertvector(coder(group[i]), Mask);
        for (int lane = 0; lane < Width; ++lane)
          codes[rows[lane] * columns + first + i] = static_cast<uint8_t>(code[lane]);
      }
    }
  }
  return result;
}

} // namespace

QuantizedRows quantize(std::span<const float> weights, int64_t columns, const QuantFormat &format) {
  if (format.offset == OffsetKind::Float)
    fail("quantizing to ", describe(format), " is not implemented");
  if (format.levels)
    return quantizeBy(TableSearch(*format.levels, format.scaleType), weights, columns, format);
  return quantizeBy(GridSearch(format), weights, columns, format);
}

} // namespace ingot
