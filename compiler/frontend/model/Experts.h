// The usual mixture of experts: each is Llama's feed-forward block, without biases.
#pragma once

#include "compiler/frontend/model/ModelBuilder.h"
#include "compiler/frontend/model/TensorMap.h"

namespace ingot {

/// Where transformers keeps a layer's mixture.
struct ExpertNames {
  std::string_view router = "mlp.gate";
  std::string_view block = "mlp."; ///< What comes before the names of the experts.
};

/// Takes a layer's "router", "gate", "up" and "down", in any layout that transformers or llama.cpp
/// has saved. Names have changed between versions, so the first of `spellings` that is there
/// counts.
void mapExperts(TensorMap &t, const std::vector<ExpertNames> &spellings);

ModelBuilder::Value mixExperts(ModelBuilder &m, ModelBuilder::Value input);

/// A dense block beside the experts, of the linears "shared_gate", "shared_up" and "shared_down".
ModelBuilder::Value sharedExpert(ModelBuilder &m, ModelBuilder::Value input);

} // namespace ingot
