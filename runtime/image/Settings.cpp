#include "runtime/image/Settings.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <nlohmann/json.hpp>

namespace ingot::image {
namespace {

void forEachField(auto &settings, auto visit) {
  visit("layout", settings.layout);
  visit("filter", settings.filter);
  visit("patch", settings.patch);
  visit("merge", settings.merge);
  visit("mean", settings.mean);
  visit("deviation", settings.deviation);
  visit("tile", settings.tile);
  visit("longer_side", settings.longerSide);
  visit("min_pixels", settings.minPixels);
  visit("max_pixels", settings.maxPixels);
  visit("min_tiles", settings.minTiles);
  visit("max_tiles", settings.maxTiles);
  visit("splits_above", settings.splitsAbove);
  visit("has_thumbnail", settings.hasThumbnail);
  visit("position_side", settings.positionSide);
  visit("aligns_corners", settings.alignsCorners);
  visit("marker", settings.spelling.marker);
  visit("placeholder", settings.spelling.placeholder);
  visit("start", settings.spelling.start);
  visit("before_tile", settings.spelling.beforeTile);
  visit("after_row", settings.spelling.afterRow);
  visit("before_thumbnail", settings.spelling.beforeThumbnail);
  visit("before_only_view", settings.spelling.beforeOnlyView);
  visit("end", settings.spelling.end);
  visit("fed_token", settings.fedToken);
  visit("attends_both_ways", settings.attendsBothWays);
}

void checkRange(const char *what, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most)
    fail("for images, ", what, " is ", value, "; it must be from ", least, " to ", most);
}

} // namespace

int64_t Settings::mostTokens() const {
  const int64_t side = tokenSide();
  const int64_t ofTile = (tile / side) * (tile / side);
  if (layout == Layout::Square || layout == Layout::Tiled)
    return ofTile;
  if (layout == Layout::Filled)
    return maxPixels / (side * side);
  // Rounding each side to whole tokens can pass the bound: for a small image, or a narrow one.
  return std::max(ofTile, (maxPixels + 2 * minPixels) / (side * side) + limits::MaxAspectRatio);
}

void Settings::verify() const {
  if (layout > Layout::Grid || filter > Filter::Lanczos)
    fail("images are prepared in a way that this version does not know");
  checkRange("the side of a patch", patch, 1, limits::MaxPatchSide);
  checkRange("the side of a token in patches", merge, 1, limits::MaxPatchSide);
  const bool isSquare = layout == Layout::Square || layout == Layout::Tiled;
  checkRange("the side of a tile", tile, isSquare || layout == Layout::Grid ? tokenSide() : 0,
             limits::MaxTileSide);
  if (tile / patch % merge != 0)
    fail("a tile's ", tile / patch, " patches on a side do not merge by ", merge);
  checkRange("the longer side", longerSide, 0, limits::MaxImageSide);
  checkRange("the most pixels", maxPixels, isSquare ? 0 : tokenSide() * tokenSide(),
             limits::MaxImagePixels);
  checkRange("the fewest pixels", minPixels, 0, maxPixels);
  checkRange("the most tiles", maxTiles, 1, limits::MaxTiles);
  checkRange("the fewest tiles", minTiles, 1, maxTiles);
  checkRange("the most patches of a view", mostTokens() * merge * merge, 1, limits::MaxPatches);
  checkRange("the side of the table of positions", positionSide, 0, limits::MaxPatchSide);
  if (spelling.marker.empty() || spelling.placeholder.empty())
    fail("no token stands for an image");
}

nlohmann::json toJson(const Settings &settings) {
  nlohmann::json json;
  forEachField(settings, [&](const char *key, const auto &field) { json[key] = field; });
  return json;
}

Settings settingsFromJson(const nlohmann::json &json) {
  Settings settings;
  forEachField(settings, [&](const char *key, auto &field) { field = json.value(key, field); });
  settings.verify();
  return settings;
}

} // namespace ingot::image
