#include "runtime/engine/ImageRows.h"

#include <algorithm>

namespace ingot {

ImageRows::ImageRows(std::span<const image::PlacedView> views, bool attendsBothWays)
    : attendsBothWays(attendsBothWays) {
  for (const image::PlacedView &view : views)
    parts.push_back({view});
}

size_t ImageRows::jointRows(size_t position) const {
  for (const Part &part : parts)
    if (attendsBothWays && part.begin <= position && position < part.end())
      return part.end() - position;
  return 0;
}

size_t ImageRows::rowsBeforeJoint(size_t position) const {
  for (const Part &part : parts)
    if (attendsBothWays && part.begin >= position)
      return part.begin - position;
  return SIZE_MAX;
}

/// A view's tokens share their time, and count their rows and columns from it. The text goes on
/// after the largest of those. So with a view of 3 x 2 tokens at position 4:
///
///     position  3  4 5 6 7 8 9  10
///     time      3  4 4 4 4 4 4   7
///     row       3  4 4 4 5 5 5   7
///     column    3  4 5 6 4 5 6   7
std::array<int32_t, 3> ImageRows::axesOf(size_t position) const {
  auto time = static_cast<int64_t>(position);
  int64_t row = 0;
  int64_t column = 0;
  for (const Part &part : parts) {
    const auto [width, height] = part.view->tokens;
    if (position >= part.end()) {
      time -= width * height - std::max(width, height);
    } else if (position >= part.begin) {
      const auto index = static_cast<int64_t>(position - part.begin);
      time -= index;
      row = index / width;
      column = index % width;
    }
  }
  return {static_cast<int32_t>(time), static_cast<int32_t>(time + row),
          static_cast<int32_t>(time + column)};
}

void ImageRows::write(const ModelShape &shape, size_t begin, size_t end, size_t firstRow,
                      Batch &batch) const {
  const auto rowOf = [&](size_t position) { return firstRow + position - begin; };
  for (size_t axis = 0; axis < names::PositionAxes.size(); ++axis)
    if (const std::optional<size_t> port = shape.findInput(names::PositionAxes[axis]))
      for (size_t position = begin; position < end; ++position)
        batch.inputs[*port].ids.at(rowOf(position)) = axesOf(position)[axis];

  for (const Part &part : parts) {
    const size_t first = std::max(begin, part.begin);
    const size_t last = std::min(end, part.end());
    if (first >= last)
      continue;
    const size_t rows = last - first;
    std::fill_n(&batch.tokens[rowOf(first)], rows, shape.task.images->fedToken);
    if (attendsBothWays) {
      if (batch.lastVisible.empty())
        batch.lastVisible = batch.positions;
      std::fill_n(&batch.lastVisible[rowOf(first)], rows, part.end() - 1);
    }
    for (size_t port = 0; port < shape.inputs.size(); ++port) {
      const auto &[name, width, limit] = shape.inputs[port];
      std::vector<float> &target = batch.inputs[port].floats;
      if (const auto given = part.features->find(name); given != part.features->end())
        std::copy_n(&given->second[(first - part.begin) * width], rows * width,
                    &target[rowOf(first) * width]);
      else if (name == names::IsImage && limit == 0)
        std::fill_n(&target[rowOf(first)], rows, 1.0F);
    }
  }
}

} // namespace ingot
