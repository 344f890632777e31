// What Gemma 4 has in common with its assistant.
#pragma once

#include "compiler/frontend/model/Family.h"

namespace ingot::gemma4 {

/// Both give the config the RoPE of its full layers, and return that of the sliding ones.
RopeTable readRope(ConfigJson &json, ModelConfig &config, int64_t fullHeadDim);
RopeTable readRope(GgufKeys &keys, ModelConfig &config);

/// From "layer_types", or else in five of six layers but never the last.
void readWindows(ConfigJson &json, ModelConfig &config, int64_t usualWindow);

} // namespace ingot::gemma4
