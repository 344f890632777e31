// Four rows are quantized at once, one in each lane of a vector. So no sum crosses lanes, any group
// size is as fast as any other, and every machine rounds alike.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace ingot::lanes {

constexpr int Width = 4;
using Lanes = float __attribute__((vector_size(Width * sizeof(float))));
using Mask = int32_t __attribute__((vector_size(Width * sizeof(float))));
using Group = std::span<const Lanes>;

inline Lanes splat(float value) { return Lanes{} + value; }
inline Lanes lesser(Lanes a, Lanes b) { return a < b ? a : b; }
inline Lanes greater(Lanes a, Lanes b) { return a > b ? a : b; }
/// NaN becomes 0.
inline Lanes clampTo(Lanes value, float most) {
  return lesser(greater(value, Lanes{}), splat(most));
}
/// For values from 0 to 2^22; ties go to even.
inline Lanes rounded(Lanes value) { return (value + 0x1p23F) - 0x1p23F; }
/// 0 for a scale that is as good as 0.
inline Lanes inverseOf(Lanes scale) {
  return greater(scale, -scale) >= std::numeric_limits<float>::min() ? 1.0F / scale : Lanes{};
}

/// The columns of some rows, from `firstRow` on. Lanes past the last row repeat it.
inline std::vector<Lanes> inLanes(std::span<const float> rows, int64_t columns, int64_t firstRow) {
  std::array<const float *, Width> starts{};
  for (int lane = 0; lane < Width; ++lane)
    starts[lane] = &rows[std::min((firstRow + lane) * columns, std::ssize(rows) - columns)];
  std::vector<Lanes> lanes(columns);
  for (int64_t column = 0; column < columns; ++column)
    for (int lane = 0; lane < Width; ++lane)
      lanes[column][lane] = starts[lane][column];
  return lanes;
}

/// The levels `scale * (code - zero)`, or `scale` times those of a table.
struct Grid {
  Lanes scale;
  Lanes zero;
};

inline Grid choose(Mask mask, const Grid &a, const Grid &b) {
  return {mask ? a.scale : b.scale, mask ? a.zero : b.zero};
}

struct Loss {
  Lanes squares;
  Lanes weighted;
};

/// The least and the greatest of some weights and zero.
struct Range {
  Lanes low;
  Lanes high;

  void include(Lanes weight) {
    low = lesser(low, weight);
    high = greater(high, weight);
  }
};

inline Range rangeOf(Group group) {
  Range range{};
  for (const Lanes weight : group)
    range.include(weight);
  return range;
}

/// In a search that `clips`, an error counts for more on a large weight. Treating all alike clips
/// those too readily, and the model then loses as much as with no search at all.
inline void findImportances(Group group, bool clips, std::vector<Lanes> &importances) {
  const float sizeCounts = clips ? 1 : 0;
  Lanes energy{};
  for (const Lanes weight : group)
    energy += weight * weight;
  energy /= static_cast<float>(group.size());
  importances.resize(group.size());
  for (size_t i = 0; i < group.size(); ++i)
    importances[i] = energy + sizeCounts * (group[i] * group[i]);
}

} // namespace ingot::lanes
