// An image as one model takes it. Settings.h explains views, patches and tokens.
#pragma once

#include "runtime/image/Settings.h"
#include "runtime/support/Digest.h"

#include <memory>

namespace ingot::image {

struct View {
  /// The id of one of its tokens in a prompt. It is below -1 and follows from the pixels, so all
  /// that finds a cache by a prompt's ids tells two pictures apart.
  int32_t idOfToken(int64_t index) const;
  /// Whether a model with these settings could have made it.
  bool suits(const Settings &settings) const;

  Pixels pixels;
  /// Its columns and rows of tokens.
  Size tokens;
  WideDigest digest;
};

struct Image {
  /// Fails if the file cannot be read, or if the model takes no image of its shape.
  Image(std::string bytes, Settings chosen);

  /// As it was given.
  std::string file;
  Settings settings;
  /// The tiles, row by row, and then the whole.
  std::vector<std::shared_ptr<const View>> views;
  /// What takes the place of its marker in a prompt. It has one placeholder for each view.
  std::string text;
};

/// A view among the tokens of a prompt.
struct PlacedView {
  size_t end() const { return begin + view->tokens.area(); }

  size_t begin = 0;
  std::shared_ptr<const View> view;
};

} // namespace ingot::image
