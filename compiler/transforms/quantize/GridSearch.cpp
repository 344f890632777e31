#include "compiler/transforms/quantize/GridSearch.h"

namespace ingot::lanes {
namespace {

constexpr size_t ShortGroup = 32;

} // namespace

GridSearch::GridSearch(const QuantFormat &format)
    : format(format), top(static_cast<float>((1U << format.bits) - 1)),
      middle(static_cast<float>(1U << (format.bits - 1))) {}

Grid GridSearch::covering(Range range, const ScaleStore &store) const {
  const Grid spanned = spanning(range);
  return {store.covering(spanned.scale), storedZero(spanned.zero)};
}

Grid GridSearch::stretched(const Grid &grid, float stretch, float shift,
                           const ScaleStore &store) const {
  const Lanes scale = store.nearest(grid.scale * stretch);
  if (format.offset == OffsetKind::None)
    return {scale, grid.zero};
  const Lanes centre = (top / 2 - grid.zero) * grid.scale;
  return {scale, storedZero(top / 2 + shift - centre * inverseOf(scale))};
}

Grid GridSearch::operator()(Group group, const ScaleStore &store) {
  const auto [low, high] = rangeOf(group);
  const Grid plain = covering({low, high}, store);
  // With so many levels, a search can only find a scale that happens to suit a short group.
  if (format.bits == 8 && group.size() > ShortGroup)
    return plain;

  weigh(group);
  Fit best{plain, splat(-1)};
  const auto consider = [&](const Grid &start) {
    const Fit fit = refit(group, start, store);
    const Mask better = fit.explained > best.explained;
    best = {choose(better, fit.grid, best.grid), better ? fit.explained : best.explained};
  };
  if (format.bits == 8) {
    for (const float clip : {0.5F, -0.5F, -1.5F, -2.5F, -3.5F, -4.5F, -5.5F, -6.5F})
      consider(spanning(low, high, clip, 0));
  } else if (format.offset == OffsetKind::None) {
    for (const float clip : {-1.0F, -0.5F, 0.0F, 0.25F, 0.5F, 0.75F, 1.0F, 1.5F})
      consider(spanning(low, high, clip, 0));
  } else {
    for (const float below : {-0.35F, 0.05F, 0.45F})
      for (const float above : {-0.35F, 0.05F, 0.45F})
        consider(spanning(low, high, below, above));
  }
  const Grid fitted{store.nearest(best.grid.scale), storedZero(best.grid.zero)};
  const Loss loss = lossOf(group, fitted);
  const Lanes halfSteps = plain.scale * plain.scale * (static_cast<float>(group.size()) / 4);
  // An overflow must stay visible, for the caller to refuse.
  const Mask fits = halfSteps <= std::numeric_limits<float>::max();
  return choose(fits & (loss.squares <= halfSteps) &
                    (loss.weighted < lossOf(group, plain).weighted),
                fitted, plain);
}

Grid GridSearch::spanning(Lanes low, Lanes high, float below, float above) const {
  // There is one more level below zero than above, so the sign gives it to the largest weight.
  if (format.offset == OffsetKind::None)
    return {(high > -low ? high : low) / (0.5F - middle - below), splat(middle)};
  const float steps = top + below + above;
  const Lanes scale = high / steps - low / steps;
  return {scale, clampTo(-low / scale, steps) - below};
}

void GridSearch::weigh(Group group) {
  findImportances(group, /*clips=*/format.bits < 8, importances);
  totalImportance = weightedSum = Lanes{};
  for (size_t i = 0; i < group.size(); ++i) {
    totalImportance += importances[i];
    weightedSum += importances[i] * group[i];
  }
}

GridSearch::Fit GridSearch::refit(Group group, const Grid &start, const ScaleStore &store) const {
  const auto code = coder({store.coarse(start.scale), start.zero});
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
  if (format.offset == OffsetKind::None) {
    const Lanes scale = store.coarse(products / squares);
    return {{scale, start.zero}, scale * (2 * products - scale * squares)};
  }
  const Lanes scale = store.coarse((totalImportance * products - levels * weightedSum) /
                                   (totalImportance * squares - levels * levels));
  Lanes zero = middle - (weightedSum - scale * levels) / totalImportance / scale;
  if (store.hasUnit())
    zero = storedZero(zero);
  const Lanes shift = (middle - zero) * scale;
  return {{scale, zero},
          scale * (2 * (products - shift * levels) - scale * squares) +
              shift * (2 * weightedSum - shift * totalImportance)};
}

Lanes GridSearch::storedZero(Lanes zero) const {
  if (format.offset == OffsetKind::None)
    return zero;
  const auto most = static_cast<float>(format.mostZeroPoint());
  return rounded(clampTo(zero / format.zeroPointStep(), most)) * format.zeroPointStep();
}

Loss GridSearch::lossOf(Group group, const Grid &grid) const {
  const auto code = coder(grid);
  Loss loss{};
  for (size_t i = 0; i < group.size(); ++i) {
    const Lanes miss = weightsOf(grid, code(group[i])) - group[i];
    loss.squares += miss * miss;
    loss.weighted += importances[i] * (miss * miss);
  }
  return loss;
}

} // namespace ingot::lanes
