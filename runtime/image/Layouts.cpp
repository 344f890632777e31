#include "runtime/image/Layouts.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <cmath>

namespace ingot::image {
namespace {

double ratio(int64_t dividend, int64_t divisor) {
  return static_cast<double>(dividend) / static_cast<double>(divisor);
}

/// Applies `rule`, which takes a length and gives a whole number, to both sides.
Size mapSides(Size size, auto rule) {
  return {static_cast<int64_t>(rule(static_cast<double>(size.width))),
          static_cast<int64_t>(rule(static_cast<double>(size.height)))};
}

/// Ties go to the even multiple, as in Python.
Size toNearestTokens(const Settings &settings, Size size, int64_t least) {
  const auto side = static_cast<double>(settings.tokenSide());
  return mapSides(size, [&](double length) {
    return std::max(std::nearbyint(length / side) * side, static_cast<double>(least));
  });
}

Size withinBounds(const Settings &settings, Size size, int64_t leastSide) {
  const auto side = static_cast<double>(settings.tokenSide());
  const Size nearest = toNearestTokens(settings, size, leastSide);
  if (nearest.area() > settings.maxPixels) {
    const double excess = std::sqrt(ratio(size.area(), settings.maxPixels));
    return mapSides(size, [&](double length) {
      return std::max(side, std::floor(length / excess / side) * side);
    });
  }
  const int64_t least = std::max<int64_t>(settings.minPixels, 1);
  if (nearest.area() >= least)
    return nearest;
  const double lack = std::sqrt(ratio(least, size.area()));
  return mapSides(size, [&](double length) { return std::ceil(length * lack / side) * side; });
}

Size filling(const Settings &settings, Size size) {
  const int64_t side = settings.tokenSide();
  const double factor = std::sqrt(ratio(settings.maxPixels, size.area()));
  const Size tokens = mapSides(
      size, [&](double length) { return std::floor(factor * length / static_cast<double>(side)); });
  if (tokens.height == 0)
    return {side * std::min(size.width / size.height, settings.mostTokens()), side};
  if (tokens.width == 0)
    return {side, side * std::min(size.height / size.width, settings.mostTokens())};
  return {side * tokens.width, side * tokens.height};
}

/// The same shape with that longer side. `adjust` has the last word on the shorter one.
Size withLongerSide(Size size, int64_t longer, auto adjust) {
  const double aspect = ratio(size.width, size.height);
  const auto length = static_cast<double>(longer);
  const int64_t shorter =
      adjust(static_cast<int64_t>(size.width >= size.height ? length / aspect : length * aspect));
  return size.width >= size.height ? Size{longer, std::max<int64_t>(shorter, 1)}
                                   : Size{std::max<int64_t>(shorter, 1), longer};
}

Plan tiled(const Settings &settings, Size size) {
  constexpr int64_t LongestSide = 4096;
  const int64_t tile = settings.tile;
  std::vector<Size> steps;
  if (settings.longerSide != 0) {
    size = withLongerSide(size, settings.longerSide, [](int64_t side) { return side + side % 2; });
    if (settings.longerSide > LongestSide)
      size = withLongerSide(size, LongestSide, std::identity());
    steps.push_back(size);
  }
  const auto toTiles = [&](int64_t side) {
    return std::max<int64_t>((side + tile - 1) / tile, 1) * tile;
  };
  const Size square{tile, tile};
  steps.push_back(settings.maxTiles == 1
                      ? square
                      : withLongerSide(size, toTiles(std::max(size.width, size.height)), toTiles));
  if (steps.back() == square)
    return {.towardsWhole = steps};
  return {.towardsTiles = steps, .towardsWhole = {square}, .wholeFollowsTiles = true};
}

/// The grid whose shape is nearest. Of two such, the larger wins if the image fills half of it.
Size nearestGrid(const Settings &settings, Size size) {
  Size best{1, 1};
  double least = INFINITY;
  for (int64_t tiles = settings.minTiles; tiles <= settings.maxTiles; ++tiles) {
    for (int64_t columns = 1; columns <= tiles; ++columns) {
      if (tiles % columns != 0)
        continue;
      const double distance =
          std::abs(ratio(size.width, size.height) - ratio(columns, tiles / columns));
      if (distance < least ||
          (distance == least && 2 * size.area() > tiles * settings.tile * settings.tile)) {
        least = distance;
        best = {columns, tiles / columns};
      }
    }
  }
  return best;
}

Plan grid(const Settings &settings, Size size) {
  const Size whole = withinBounds(settings, size, settings.tokenSide());
  const int64_t area = toNearestTokens(settings, size, settings.patch).area();
  if (settings.maxTiles == 1 ||
      static_cast<double>(area) <= static_cast<double>(settings.maxPixels) * settings.splitsAbove)
    return {.towardsWhole = {whole}};
  const Size tiles = nearestGrid(settings, size);
  const Size covered{tiles.width * settings.tile, tiles.height * settings.tile};
  if (tiles.area() == 1)
    return {.towardsWhole = {covered}};
  return {.towardsTiles = {covered},
          .towardsWhole = settings.hasThumbnail ? std::vector{whole} : std::vector<Size>()};
}

} // namespace

Plan planFor(const Settings &settings, Size size) {
  const auto [shorter, longer] = std::minmax(size.width, size.height);
  const bool keepsShape = settings.layout == Layout::Bounded || settings.layout == Layout::Grid;
  if (keepsShape && longer > limits::MaxAspectRatio * shorter)
    fail("the image has ", size.width, " x ", size.height, " pixels, and for this model one side ",
         "may be at most ", limits::MaxAspectRatio, " times the other");
  switch (settings.layout) {
  case Layout::Bounded:
    return {.towardsWhole = {withinBounds(settings, size, /*leastSide=*/0)}};
  case Layout::Filled:
    return {.towardsWhole = {filling(settings, size)}};
  case Layout::Tiled:
    return tiled(settings, size);
  case Layout::Grid:
    return grid(settings, size);
  default:
    return {.towardsWhole = {{settings.tile, settings.tile}}};
  }
}

} // namespace ingot::image
