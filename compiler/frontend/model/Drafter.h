// The multi-token head of Qwen3.5, GLM and DeepSeek: one more layer, which reads the model's last
// hidden states and the token that came of them, and guesses the token after that.
// runtime/engine/drafters/OwnDrafter.h says how it is run.
#pragma once

#include "compiler/frontend/model/ModelBuilder.h"
#include "compiler/frontend/model/TensorMap.h"

namespace ingot {

/// Where transformers' files have its parts.
struct DrafterNames {
  /// DeepSeek's, in the layer after the model's last.
  static DrafterNames after(int64_t layers);

  std::string layer, tokenNorm, statesNorm, projection, lastNorm;
  /// Whether its norms multiply by 1 + w.
  bool hasOffsetNorms = false;
};

/// Does nothing if the file has no such head. `mapLayer` takes its layer.
void mapDrafter(TensorMap &t, const DrafterNames &names, const std::function<void()> &mapLayer);

/// Gives its states, for the wanted rows.
ModelBuilder::Value
forwardDrafter(ModelBuilder &m,
               const std::function<ModelBuilder::Value(ModelBuilder::Value)> &forwardLayer);

} // namespace ingot
