// The images of one prompt, as rows of the language model's steps.
#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/image/Image.h"

namespace ingot {

/// What the tower has made of a view: the rows for each of the model's ports of that name.
using Features = std::map<std::string, std::vector<float>, std::less<>>;

class ImageRows {
public:
  struct Part : image::PlacedView {
    /// Null until the tower has been through the view.
    std::shared_ptr<const Features> features;
  };

  ImageRows() = default;
  ImageRows(std::span<const image::PlacedView> views, bool attendsBothWays);

  /// How many rows from this position on must be in one step, since they see each other. 0 unless
  /// it is within such a view.
  size_t jointRows(size_t position) const;
  /// The rows from this position up to the next such view.
  size_t rowsBeforeJoint(size_t position) const;

  /// Completes the rows of the positions from `begin` up to `end`, which start at `firstRow`. The
  /// batch has the inputs of plain text for them.
  void write(const ModelShape &shape, size_t begin, size_t end, size_t firstRow,
             Batch &batch) const;

  std::vector<Part> parts;

private:
  /// In the order of names::PositionAxes.
  std::array<int32_t, 3> axesOf(size_t position) const;

  bool attendsBothWays = false;
};

} // namespace ingot
