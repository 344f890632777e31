// The usual mixture of experts: each is Llama's feed-forward block, without biases.
#pragma once

#include "compiler/frontend/model/ConfigJson.h"
#include "compiler/frontend/model/GgufKeys.h"
#include "compiler/frontend/model/ModelBuilder.h"
#include "compiler/frontend/model/TensorMap.h"

namespace ingot {

/// Where transformers keeps a layer's mixture.
struct ExpertNames {
  std::string_view router = "mlp.gate";
  std::string_view block = "mlp."; ///< What comes before the names of the experts.
  std::string_view choiceBias = "mlp.gate.e_score_correction_bias"; ///< A whole name.
  std::string_view shared = "mlp.shared_experts.";
};

/// DeepSeek's keys for routing by sigmoids, for a config that has its numbers of experts.
void readSigmoidRouting(ConfigJson &json, ModelConfig &config, SigmoidRouting usual);
/// Also reads the dense layers at the start and the shared expert. `usual` has what the
/// architecture implies.
void readSigmoidRouting(GgufKeys &keys, ModelConfig &config, SigmoidRouting usual, bool normalizes);
/// The first so many layers.
std::set<int64_t> leadingLayers(int64_t count);
/// Those that "mlp_layer_types" calls dense, or else the first.
std::set<int64_t> namedDenseLayers(ConfigJson &json, int64_t layers);

/// Takes a layer's "router", and its "choice_bias" if the config has one.
void mapRouter(TensorMap &t, const ExpertNames &names);

/// Takes a layer's "router", "gate", "up" and "down", in any layout that transformers or llama.cpp
/// has saved. Names have changed between versions, so the first of `spellings` that is there
/// counts.
void mapExperts(TensorMap &t, const std::vector<ExpertNames> &spellings);

/// With the scale of a sigmoid's routing.
ModelBuilder::Value combineExperts(ModelBuilder &m, ModelBuilder::Value results,
                                   ModelBuilder::Value route);
/// Without the shared one.
ModelBuilder::Value mixExperts(ModelBuilder &m, ModelBuilder::Value input);

/// A dense block beside the experts, of the linears "shared_gate", "shared_up" and "shared_down".
ModelBuilder::Value sharedExpert(ModelBuilder &m, ModelBuilder::Value input);

} // namespace ingot
