#include "compiler/frontend/model/Experts.h"
#include "runtime/support/Limits.h"

#include <algorithm>

namespace ingot {
namespace {

/// Each expert has its gate's rows, and then those of its up.
void mapFused(TensorMap &t, const StoredName &gateUp, const StoredName &down) {
  const Mixture &mixture = t.config.mixture;
  const int64_t rows = mixture.experts * mixture.ffnDim;
  t.stackedExperts("gate_up", gateUp, {2 * mixture.ffnDim, t.config.dim});
  t.split("gate_up", {{"gate", rows}, {"up", rows}}, mixture.experts);
  t.stackedExperts("down", down, {t.config.dim, mixture.ffnDim});
}

void mapGgufExperts(TensorMap &t, const TensorMap::Linear &up, const TensorMap::Linear &down) {
  if (const StoredName fused{.gguf = "ffn_gate_up_exps.weight"}; t.holds(fused)) {
    mapFused(t, fused, {.gguf = "ffn_down_exps.weight"});
    return;
  }
  t.stackedExperts("gate", {.gguf = "ffn_gate_exps.weight"}, up);
  t.stackedExperts("up", {.gguf = "ffn_up_exps.weight"}, up);
  t.stackedExperts("down", {.gguf = "ffn_down_exps.weight"}, down);
}

/// Granite's has its gate and its up in one linear.
void mapShared(TensorMap &t, const std::string &block) {
  const int64_t dim = t.config.dim;
  const int64_t width = t.config.mixture.sharedDim;
  const bool isFused = t.naming == Naming::HuggingFace && t.has({block + "input_linear"});
  if (isFused) {
    t.linear("shared_gate_up", {block + "input_linear"}, {2 * width, dim});
    t.split("shared_gate_up", {{"shared_gate", width}, {"shared_up", width}});
  } else {
    t.linear("shared_gate", {block + "gate_proj", "ffn_gate_shexp"}, {width, dim});
    t.linear("shared_up", {block + "up_proj", "ffn_up_shexp"}, {width, dim});
  }
  t.linear("shared_down", {block + (isFused ? "output_linear" : "down_proj"), "ffn_down_shexp"},
           {dim, width});
}

} // namespace

void readSigmoidRouting(ConfigJson &json, ModelConfig &config, SigmoidRouting usual) {
  json.expect("scoring_func", "sigmoid");
  json.expect("topk_method", "noaux_tc");
  json.expectNumber("moe_layer_freq", 1);
  usual.scale = static_cast<float>(json["routed_scaling_factor"].positive(usual.scale));
  usual.groups = json["n_group"].count(limits::MaxExpertGroups, usual.groups);
  usual.keptGroups = json["topk_group"].count(limits::MaxExpertGroups, usual.keptGroups);
  config.mixture.normalizes = json["norm_topk_prob"].flag(true);
  config.mixture.sigmoid = usual;
  completeConfig(config, json.origin());
}

void readSigmoidRouting(GgufKeys &keys, ModelConfig &config, SigmoidRouting usual,
                        bool normalizes) {
  constexpr double Sigmoid = 2;
  keys.expect("expert_gating_func", Sigmoid);
  usual.scale = keys.factor("expert_weights_scale", 1);
  const auto groups = [&](const char *key) {
    return std::max<int64_t>(keys.count(key, 0, limits::MaxExpertGroups, 1), 1);
  };
  usual.groups = groups("expert_group_count");
  usual.keptGroups = groups("expert_group_used_count");
  Mixture &mixture = config.mixture;
  mixture.sigmoid = usual;
  mixture.normalizes = keys.flag("expert_weights_norm").value_or(normalizes);
  mixture.denseLayers =
      leadingLayers(keys.count("leading_dense_block_count", 0, limits::MaxLayers, 0));
  completeConfig(config, keys.origin());
  const int64_t shared = keys.count("expert_shared_count", 0, limits::MaxExperts, 0);
  mixture.sharedDim = keys.count("expert_shared_feed_forward_length", 0, limits::MaxLayerWidth,
                                 shared * mixture.ffnDim);
}

std::set<int64_t> leadingLayers(int64_t count) {
  std::set<int64_t> layers;
  while (count > 0)
    layers.insert(--count);
  return layers;
}

std::set<int64_t> namedDenseLayers(ConfigJson &json, int64_t layers) {
  const JsonValue types = json["mlp_layer_types"];
  if (!types)
    return {0};
  std::set<int64_t> dense;
  int64_t layer = 0;
  for (const JsonValue &type : types.elements()) {
    if (type.string() == "dense")
      dense.insert(layer);
    else if (type.string() != "sparse")
      type.refuse("is ", quote(type.string()), ", which is not implemented");
    ++layer;
  }
  if (layer != layers)
    types.refuse("has ", layer, " entries for ", layers, " layers");
  return dense;
}

void mapRouter(TensorMap &t, const ExpertNames &names) {
  const Mixture &mixture = t.config.mixture;
  t.linear("router", {names.router, "ffn_gate_inp"}, {mixture.experts, t.config.dim});
  if (mixture.sigmoid && mixture.sigmoid->hasBias)
    t.vector("choice_bias", {names.choiceBias, "exp_probs_b.bias"}, mixture.experts);
}

void mapExperts(TensorMap &t, const std::vector<ExpertNames> &spellings) {
  const Mixture &mixture = t.config.mixture;
  const TensorMap::Linear up{mixture.ffnDim, t.config.dim};
  const TensorMap::Linear down{t.config.dim, mixture.ffnDim};
  const auto present = std::ranges::find_if(spellings, [&](const ExpertNames &each) {
    return t.has({each.router}) &&
           (!mixture.sigmoid || !mixture.sigmoid->hasBias || t.holds({each.choiceBias}));
  });
  const ExpertNames &names = present != spellings.end() ? *present : spellings.front();
  mapRouter(t, names);
  if (mixture.sharedDim != 0)
    mapShared(t, std::string(names.shared));
  if (t.naming == Naming::Gguf) {
    mapGgufExperts(t, up, down);
    return;
  }

  const std::string block(names.block);
  for (const auto &[gateUp, last] : {std::pair("experts.gate_up_proj", "experts.down_proj"),
                                     std::pair("input_linear.weight", "output_linear.weight")}) {
    if (t.holds({block + gateUp}) || t.holds({block + last})) {
      mapFused(t, {block + gateUp}, {block + last});
      return;
    }
  }
  const std::string before = block + "experts.";
  const bool isNumbered = t.has({before + "0.w1"}) || t.has({before + "0.w2"});
  t.separateExperts("gate", before, isNumbered ? ".w1" : ".gate_proj", up);
  t.separateExperts("up", before, isNumbered ? ".w3" : ".up_proj", up);
  t.separateExperts("down", before, isNumbered ? ".w2" : ".down_proj", down);
}

ModelBuilder::Value combineExperts(ModelBuilder &m, ModelBuilder::Value results,
                                   ModelBuilder::Value route) {
  const std::optional<SigmoidRouting> &routing = m.config.mixture.sigmoid;
  return m.scale("combine_scale", m.combine(results, route), routing ? routing->scale : 1);
}

ModelBuilder::Value mixExperts(ModelBuilder &m, ModelBuilder::Value input) {
  using enum ModelBuilder::Role;
  const auto route = m.route(input);
  const auto gate = m.activation(m.experts("gate", input, route, Other));
  const auto gated = m.mul("gated", gate, m.experts("up", input, route, Other));
  return combineExperts(m, m.experts("down", gated, route, Down), route);
}

ModelBuilder::Value sharedExpert(ModelBuilder &m, ModelBuilder::Value input) {
  const auto gate =
      m.activation("shared_activation", m.linear("shared_gate", input), m.config.activation);
  const auto gated = m.mul("shared_gated", gate, m.linear("shared_up", input));
  return m.linear("shared_down", gated, ModelBuilder::Role::Down);
}

} // namespace ingot
