// Takes a view of an image through the two entries that make its features.
//
// The entry `tower` has a row for each patch, and takes the whole view at once. The entry
// `projector` has a row for each token. Each of its inputs is the tower's output of that name, with
// a token's patches side by side. A model without a tower gives its projector the patches
// themselves.
#pragma once

#include "runtime/engine/ImageRows.h"

namespace ingot {

/// A step with all of a view's patches at the ports that an entry has for them.
Batch batchOfPatches(const ModelShape &entry, const image::View &view,
                     const image::Settings &settings);

class Tower {
public:
  /// Only now are its weights read. `model` is the language model.
  explicit Tower(Backend &model);

  /// Drops any view that is unfinished.
  void start(const image::View &view);
  /// Works on that view for about so long. Gives its features once they are whole.
  std::optional<Features> advance(double seconds);
  Features read(const image::View &view);

private:
  Features project();
  Batch projectorBatch(size_t firstToken, size_t tokens);

  const ModelShape modelShape;
  const image::Settings &settings;
  /// Null for a model without one.
  std::unique_ptr<Backend> encoder;
  std::unique_ptr<Backend> projector;
  Batch patches;
  size_t partsDone = 0;
};

} // namespace ingot
