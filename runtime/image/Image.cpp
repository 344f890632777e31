#include "runtime/image/Image.h"

#include "runtime/image/Decode.h"
#include "runtime/image/Layouts.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <algorithm>

namespace ingot::image {
namespace {

Pixels resizeInTurn(const Pixels &source, const std::vector<Size> &sizes, Filter filter) {
  Pixels result = resize(source, sizes.front(), filter);
  for (auto size = sizes.begin() + 1; size != sizes.end(); ++size)
    if (*size != result.size)
      result = resize(result, *size, filter);
  return result;
}

Pixels tileOf(const Pixels &source, int64_t column, int64_t row, int64_t side) {
  Pixels tile({side, side});
  for (int64_t y = 0; y < side; ++y)
    std::copy_n(source.at(column * side, row * side + y), side * Pixels::Channels, tile.at(0, y));
  return tile;
}

std::shared_ptr<const View> viewOf(Pixels pixels, const Settings &settings) {
  const Size size = pixels.size;
  const WideDigest digest = wideDigestOf(
      {reinterpret_cast<const char *>(pixels.levels.data()), pixels.levels.size()}, size.width);
  const int64_t side = settings.tokenSide();
  return std::make_shared<View>(
      View{std::move(pixels), {size.width / side, size.height / side}, digest});
}

std::string withNumber(std::string text, std::string_view name, int64_t number) {
  const size_t at = text.find(name);
  return at == std::string::npos ? text : text.replace(at, name.size(), std::to_string(number));
}

} // namespace

int32_t View::idOfToken(int64_t index) const {
  const uint64_t own =
      wideDigestOf({reinterpret_cast<const char *>(digest.data()), sizeof digest}, index).front();
  return -2 - static_cast<int32_t>(own % INT32_MAX);
}

bool View::suits(const Settings &settings) const {
  const int64_t side = settings.tokenSide();
  return tokens == Size{pixels.size.width / side, pixels.size.height / side} &&
         tokens.area() <= settings.mostTokens();
}

Image::Image(std::string bytes, Settings chosen)
    : file(std::move(bytes)), settings(std::move(chosen)), text(settings.spelling.start) {
  const Spelling &spelling = settings.spelling;
  const Pixels original = decode(file);
  const Plan plan = planFor(settings, original.size);
  const bool hasTiles = !plan.towardsTiles.empty();
  Pixels tiles;
  if (hasTiles) {
    const int64_t side = settings.tile;
    if (const int64_t count = plan.towardsTiles.back().area() / (side * side);
        count > limits::MaxTiles)
      fail("the image would make ", count, " tiles, and the limit is ", limits::MaxTiles);
    tiles = resizeInTurn(original, plan.towardsTiles, settings.filter);
    for (int64_t row = 0; row < tiles.size.height / side; ++row) {
      for (int64_t column = 0; column < tiles.size.width / side; ++column) {
        views.push_back(viewOf(tileOf(tiles, column, row, side), settings));
        text +=
            withNumber(withNumber(spelling.beforeTile, "{row}", row + 1), "{column}", column + 1);
        text += spelling.placeholder;
      }
      text += spelling.afterRow;
    }
  }
  if (!plan.towardsWhole.empty()) {
    const Pixels &source = plan.wholeFollowsTiles ? tiles : original;
    views.push_back(viewOf(resizeInTurn(source, plan.towardsWhole, settings.filter), settings));
    text += (hasTiles ? spelling.beforeThumbnail : spelling.beforeOnlyView) + spelling.placeholder;
  }
  text += spelling.end;
}

} // namespace ingot::image
