// How a model takes an image: what its processor does in transformers, and what the engine must
// know besides. An export stores it as JSON, with these names in snake case.
//
// An image becomes one or more *views*, each of which goes through the tower alone. A view is cut
// into *patches*, and a square of those becomes one token of the language model. With patches of 16
// pixels and a `merge` of 4, a view of 512 x 512 has 1,024 patches and makes 64 tokens.
#pragma once

#include "runtime/image/Resize.h"

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace ingot::image {

/// How the views follow from the size of an image. Layouts.cpp has the rules.
enum class Layout : uint8_t {
  /// One square, whatever the image's shape (Gemma 3).
  Square,
  /// One view of about the image's own size, within bounds (Qwen).
  Bounded,
  /// One view of the image's shape, as large as is allowed (Gemma 4).
  Filled,
  /// Tiles of the image at a fixed length, and a square thumbnail (SmolVLM).
  Tiled,
  /// As `Bounded`, but a large image also gets the grid of tiles that suits its shape (LFM2).
  Grid,
};

/// What stands in a prompt for an image: `start`, the views, and `end`.
struct Spelling {
  /// What the chat template writes for an image.
  std::string marker;
  /// The token that stands for a view's own.
  std::string placeholder;
  std::string start;
  /// With "{row}" and "{column}" for its numbers, which count from 1.
  std::string beforeTile;
  std::string afterRow;
  std::string beforeThumbnail;
  /// Of an image without tiles.
  std::string beforeOnlyView;
  std::string end;

  bool operator==(const Spelling &) const = default;
};

struct Settings {
  /// Fails unless they make sense.
  void verify() const;
  /// The side of a token, in pixels.
  int64_t tokenSide() const { return patch * merge; }
  /// Of one view.
  int64_t mostTokens() const;
  bool operator==(const Settings &) const = default;

  Layout layout = Layout::Square;
  Filter filter = Filter::Bilinear;
  /// The side of a patch, in pixels.
  int64_t patch = 0;
  /// The side of a token, in patches.
  int64_t merge = 1;
  /// The tower gets (level - mean) / deviation, for the levels 0 to 255 of each colour.
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> deviation = {1, 1, 1};

  /// The side of a square view, in pixels.
  int64_t tile = 0;
  /// For `Tiled`: what the longer side is first resized to, unless it is 0.
  int64_t longerSide = 0;
  /// The bounds of a view that keeps its shape.
  int64_t minPixels = 0;
  int64_t maxPixels = 0;
  /// An image is not split if the second is 1. `Tiled` heeds no other value.
  int64_t minTiles = 1;
  int64_t maxTiles = 1;
  /// For `Grid`: an image is split if it has so many times `maxPixels`.
  double splitsAbove = 1;
  bool hasThumbnail = true;

  /// The side of the tower's table of positions, if that is interpolated to each view.
  int64_t positionSide = 0;
  /// Its corners then lie on the view's. Otherwise it is resized as an image is.
  bool alignsCorners = false;

  Spelling spelling;
  /// The id that the language model is given in a view's rows.
  int32_t fedToken = 0;
  /// A view's tokens see each other in both directions, and so must be in one step.
  bool attendsBothWays = false;
};

nlohmann::json toJson(const Settings &settings);
/// Fails unless it holds sound ones.
Settings settingsFromJson(const nlohmann::json &json);

} // namespace ingot::image
