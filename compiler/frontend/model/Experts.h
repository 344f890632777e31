// The usual mixture of experts: each is Llama's feed-forward block, without biases.
#pragma once

#include "compiler/frontend/model/ModelBuilder.h"
#include "compiler/frontend/model/TensorMap.h"

namespace ingot {

/// Takes a layer's "router", "gate", "up" and "down", in any layout that transformers or llama.cpp
/// has saved.
void mapExperts(TensorMap &t);

ModelBuilder::Value mixExperts(ModelBuilder &m, ModelBuilder::Value input);

/// A dense block beside the experts, of the linears "shared_gate", "shared_up" and "shared_down".
ModelBuilder::Value sharedExpert(ModelBuilder &m, ModelBuilder::Value input);

} // namespace ingot
