// The parts of a forward pass through which images enter a language model. In one that takes no
// images, they add nothing.
#pragma once

#include "compiler/frontend/model/ModelBuilder.h"

#include <span>

namespace ingot {

/// The port for what the tower adds before this layer.
std::string featuresPort(int64_t layer);

/// Puts the features of images in the place of their tokens' embeddings.
ModelBuilder::Value withImages(ModelBuilder &m, ModelBuilder::Value embedded);
/// Comes at the end of a layer.
ModelBuilder::Value withDeepFeatures(ModelBuilder &m, ModelBuilder::Value x);
/// Those of the config's RoPE, by positions in three parts if it has `ropeAxes`.
ModelBuilder::Value anglesOfText(ModelBuilder &m);

/// Qwen's assignment of RoPE's pairs to time, row and column: in turn, until a section is used up.
std::vector<uint8_t> interleavedAxes(int64_t pairs, int64_t rowPairs, int64_t columnPairs);

/// Angles whose pair i turns by the position at the port `ports[axes[i]]`. The first defines the
/// tensors that the second needs.
void defineAxes(Model &model, std::span<const uint8_t> axes,
                std::span<const std::string_view> ports);
ModelBuilder::Value axialAngles(ModelBuilder &m, std::span<const std::string_view> ports);

} // namespace ingot
