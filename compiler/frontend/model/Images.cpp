#include "compiler/frontend/model/Images.h"

#include "compiler/frontend/files/Tensors.h"
#include "runtime/model/Task.h"

namespace ingot {

using Value = ModelBuilder::Value;

std::string featuresPort(int64_t layer) {
  return layer == 0 ? "image_features" : concat("image_features.", layer);
}

// Both kinds of row stay exact: one is x - 0 + 0, and the other x - x + features.
Value withImages(ModelBuilder &m, Value embedded) {
  if (!m.config.images)
    return embedded;
  const int64_t dim = m.config.dim;
  const Value isImage = m.spread("image_mask", m.input(names::IsImage, 1), dim);
  const Value dropped = m.scale("image_drop", m.mul("image_rows", embedded, isImage), -1);
  return m.add("with_images", m.add("text_rows", embedded, dropped), m.input(featuresPort(0), dim));
}

Value withDeepFeatures(ModelBuilder &m, Value x) {
  if (!m.config.images || m.layer() >= m.config.images->deepLayers)
    return x;
  return m.add("with_images", x, m.input(featuresPort(m.layer() + 1), m.config.dim));
}

Value anglesOfText(ModelBuilder &m) {
  return m.config.images && !m.config.ropeAxes.empty() ? axialAngles(m, names::PositionAxes)
                                                       : m.ropeAngles("angles", m.config.rope);
}

std::vector<uint8_t> interleavedAxes(int64_t pairs, int64_t rowPairs, int64_t columnPairs) {
  std::vector<uint8_t> axes(pairs);
  for (int64_t pair = 0; pair < pairs; ++pair)
    if (const int64_t axis = pair % 3; pair / 3 < (axis == 1 ? rowPairs : columnPairs))
      axes[pair] = axis;
  return axes;
}

void defineAxes(Model &model, std::span<const uint8_t> axes,
                std::span<const std::string_view> ports) {
  for (size_t axis = 0; axis < ports.size(); ++axis) {
    // For the cosines, and then the sines.
    std::vector<float> mask(2 * axes.size());
    for (size_t column = 0; column < mask.size(); ++column)
      mask[column] = axes[column % axes.size()] == axis ? 1 : 0;
    model.tensors[concat(ports[axis], ".pairs")] = tensorOf(std::move(mask));
  }
}

Value axialAngles(ModelBuilder &m, std::span<const std::string_view> ports) {
  Value sum;
  for (const std::string_view port : ports) {
    const Value own =
        m.gain(concat(port, ".pairs"), m.portAngles(concat(port, ".angles"), m.config.rope, port));
    sum = sum.opaque == nullptr ? own : m.add(concat(port, ".sum"), sum, own);
  }
  return sum;
}

} // namespace ingot
