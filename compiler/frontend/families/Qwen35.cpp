// Qwen3.5 and Qwen3-Next. Most layers have the gated delta rule in place of attention, and the
// others gate their attention. With experts, every token also takes a shared one.
#include "compiler/frontend/families/Qwen35.h"

#include "compiler/frontend/model/Experts.h"
#include "runtime/support/Limits.h"

#include <cmath>

namespace ingot {

ModelConfig Qwen35::usualSizes() const {
  return {.dim = 4096,
          .ffnDim = 12288,
          .layers = 32,
          .heads = 16,
          .kvHeads = 4,
          .headDim = 256,
          .vocabSize = 248320,
          .contextLength = 32768,
          .normEpsilon = 1e-6F};
}

ModelConfig Qwen35::readConfig(ConfigJson &json) {
  if (json.modelType != "qwen3_next" && !json.modelType.ends_with("_text"))
    json.enterText();
  ModelConfig config = json.sizes(usualSizes());
  config.activation = json.activation("hidden_act", "silu");
  readAttentionBias(json);
  RopeJson rope = json.ropeSettings(config);
  json.readPartialRope(rope, 0.25);
  json.readSectionedRope(config, rope, 11, 10);

  const int64_t period = json["full_attention_interval"].count(INT32_MAX, 4);
  json.setRecurrentLayers(config, "linear_attention",
                          [&](int64_t layer) { return (layer + 1) % period != 0; });
  const JsonValue statedTaps = json["linear_conv_kernel_dim"];
  taps = statedTaps ? statedTaps.integer(2, limits::MaxTaps) : 4;
  keyDim = json["linear_key_head_dim"].count(limits::MaxHeadDim, 128);
  valueDim = json["linear_value_head_dim"].count(limits::MaxHeadDim, 128);
  keyHeads = json["linear_num_key_heads"].count(limits::MaxHeads, 16);
  valueHeads = json["linear_num_value_heads"].count(limits::MaxHeads, 32);
  if (valueHeads % keyHeads != 0)
    json["linear_num_value_heads"].refuse("must be a multiple of 'linear_num_key_heads'");
  return config;
}

ModelConfig Qwen35::readGguf(GgufKeys &keys) {
  ModelConfig config = keys.sizes();
  setRope(config, keys.partialRope(config));
  config.ropeAxes = keys.ropeAxes(config);

  const int64_t period = keys.count("full_attention_interval", 1, INT32_MAX, 4);
  const std::vector<bool> recurs =
      keys.pattern("attention.recurrent_layers", config.layers, period);
  for (int64_t layer = 0; layer < config.layers; ++layer)
    if (recurs[layer])
      config.recurrentLayers.insert(layer);
  keys.readPredictionLayers(config);
  taps = keys.count("ssm.conv_kernel", 2, limits::MaxTaps);
  keyDim = keys.count("ssm.state_size", 1, limits::MaxHeadDim);
  keyHeads = keys.count("ssm.group_count", 1, limits::MaxHeads);
  valueHeads = keys.count("ssm.time_step_rank", 1, limits::MaxHeads);
  valueDim = keys.count("ssm.inner_size", valueHeads, limits::MaxLayerWidth) / valueHeads;
  if (valueHeads % keyHeads != 0)
    keys.refuse("ssm.time_step_rank", "must be a multiple of 'ssm.group_count'");
  // llama.cpp's converter reorders the value heads.
  isTiled = true;
  return config;
}

void Qwen35::mapTensors(TensorMap &t) const {
  t.embeddingAndHead({"model.embed_tokens", "token_embd"}, {"lm_head", "output"});
  t.forEachLayer({"model.layers", "blk"}, [&] { mapLayer(t); });
  t.offsetNorm("norm", {"model.norm", "output_norm"});
}

void Qwen35::mapDrafter(TensorMap &t) const {
  ingot::mapDrafter(t,
                    {"mtp.layers.0", "mtp.pre_fc_norm_embedding", "mtp.pre_fc_norm_hidden",
                     "mtp.fc", "mtp.norm", /*hasOffsetNorms=*/true},
                    [&] { mapLayer(t); });
}

void Qwen35::mapLayer(TensorMap &t) const {
  t.offsetNorm("attention_norm", {"input_layernorm", "attn_norm"});
  t.offsetNorm("ffn_norm", {"post_attention_layernorm", "post_attention_norm"});
  mapBlocks(t);
}

void Qwen35::mapBlocks(TensorMap &t) const {
  if (t.layerRecurs())
    mapDeltaRule(t);
  else
    mapGatedAttention(t);
  mapFeedForward(t);
  if (t.layerHasExperts())
    t.linear("shared_router", {"mlp.shared_expert_gate", "ffn_gate_inp_shexp"}, {1, t.config.dim});
}

std::vector<ExpertNames> Qwen35::expertNames() const { return {{.shared = "mlp.shared_expert."}}; }

void Qwen35::mapGatedAttention(TensorMap &t) const {
  const ModelConfig &config = t.config;
  const int64_t queries = config.queryDim();
  t.linear("qg", {"self_attn.q_proj", "attn_q"}, {2 * queries, config.dim, qkvBias});
  t.split("qg", {{"q", queries}, {"g", queries}}, config.heads);
  t.linear("k", {"self_attn.k_proj", "attn_k"}, {config.keyDim(), config.dim, qkvBias});
  t.linear("v", {"self_attn.v_proj", "attn_v"}, {config.keyDim(), config.dim, qkvBias});
  t.linear("o", {"self_attn.o_proj", "attn_output"}, {config.dim, queries, outputBias});
  t.offsetNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, config.headDim);
  t.offsetNorm("k_norm", {"self_attn.k_norm", "attn_k_norm"}, config.headDim);
}

void Qwen35::mapDeltaLinears(TensorMap &t) const {
  const int64_t dim = t.config.dim;
  const TensorMap::Part q{"delta_q", keyHeads * keyDim};
  const TensorMap::Part k{"delta_k", q.outputs};
  const TensorMap::Part v{"delta_v", valueHeads * valueDim};
  const TensorMap::Part z{"delta_z", v.outputs};
  const auto takeFused = [&](const StoredName &stored, std::initializer_list<TensorMap::Part> parts,
                             int64_t blocks) {
    int64_t outputs = 0;
    for (const TensorMap::Part &part : parts)
      outputs += part.outputs;
    t.linear("fused", stored, {outputs, dim});
    t.split("fused", parts, blocks);
  };
  if (const StoredName blocked{"linear_attn.in_proj_qkvz", "ssm_in"}; t.has(blocked)) {
    takeFused(blocked, {q, k, v, z}, keyHeads);
  } else if (const StoredName joined{.gguf = "attn_qkv_gate"}; t.has(joined)) {
    takeFused(joined, {q, k, v, z}, 1);
  } else {
    takeFused({"linear_attn.in_proj_qkv", "attn_qkv"}, {q, k, v}, 1);
    t.linear(z.name, {"linear_attn.in_proj_z", "attn_gate"}, {z.outputs, dim});
  }
  const TensorMap::Part b{"delta_b", valueHeads};
  const TensorMap::Part a{"delta_a", valueHeads};
  if (const StoredName blocked{"linear_attn.in_proj_ba", "ssm_ba"}; t.has(blocked)) {
    takeFused(blocked, {b, a}, keyHeads);
  } else if (const StoredName joined{.gguf = "ssm_beta_alpha"}; t.has(joined)) {
    takeFused(joined, {b, a}, 1);
  } else {
    t.linear(b.name, {"linear_attn.in_proj_b", "ssm_beta"}, {valueHeads, dim});
    t.linear(a.name, {"linear_attn.in_proj_a", "ssm_alpha"}, {valueHeads, dim});
  }
}

void Qwen35::mapDeltaRule(TensorMap &t) const {
  const int64_t keys = keyHeads * keyDim;
  const int64_t values = valueHeads * valueDim;
  mapDeltaLinears(t);
  t.vector("delta_a.bias", {"linear_attn.dt_bias", "ssm_dt.bias"}, valueHeads);
  t.convolution({{"delta_q_conv", keys}, {"delta_k_conv", keys}, {"delta_v_conv", values}},
                {"linear_attn.conv1d", "ssm_conv1d"}, taps);
  // With these weights an RMS norm gives keys of length 1, and queries of 1 / sqrt(keyDim).
  const auto size = static_cast<float>(keyDim);
  t.define("delta_q_norm", std::vector(keyDim, 1 / size));
  t.define("delta_k_norm", std::vector(keyDim, 1 / std::sqrt(size)));
  std::vector<float> rates = t.values({"linear_attn.A_log", "ssm_a"}, valueHeads);
  if (t.naming == Naming::HuggingFace)
    for (float &rate : rates)
      rate = -std::exp(rate);
  t.define("delta_rule", std::move(rates));
  // Unlike every other norm here, it multiplies by w and not by 1 + w.
  t.rmsNorm("delta_norm", {"linear_attn.norm", "ssm_norm"}, valueDim);
  t.linear("delta_out", {"linear_attn.out_proj", "ssm_out"}, {t.config.dim, values});
}

Family::Value Qwen35::gatedAttention(ModelBuilder &m, Value input, Value angles,
                                     const ModelBuilder::Scores &scores) {
  Value q = m.linear("q", input);
  Value k = m.linear("k", input);
  const Value v = m.linear("v", input, Role::Values);
  const Value gate = m.activation("g_sigmoid", m.linear("g", input), Activation::Sigmoid);
  q = m.rope("q_rope", m.rmsNorm("q_norm", q), angles);
  k = m.rope("k_rope", m.rmsNorm("k_norm", k), angles);
  return m.linear("o", m.mul("attention_gated", m.attention(q, k, v, scores), gate));
}

Family::Value Qwen35::gatedDeltaRule(ModelBuilder &m, Value input) const {
  const auto convolved = [&](const std::string &name, Role role) {
    const Value x = m.convolve(name + "_conv", m.linear(name, input, role));
    return m.activation(name + "_activation", x, m.config.activation);
  };
  // For the sum of a head's squares, where a norm adds it to their mean.
  const float epsilon = 1e-6F / static_cast<float>(keyDim);
  const Value q = m.rmsNorm("delta_q_norm", convolved("delta_q", Role::Other), epsilon);
  const Value k = m.rmsNorm("delta_k_norm", convolved("delta_k", Role::Other), epsilon);
  const Value v = convolved("delta_v", Role::Values);
  const Value gate = m.activation("delta_z_silu", m.linear("delta_z", input), deltaGate);
  const Value dt = m.linear("delta_a", input);
  const Value beta =
      m.activation("delta_b_sigmoid", m.linear("delta_b", input), Activation::Sigmoid);
  const Value recalled = m.deltaRule("delta_rule", {q, k, v, dt, beta, keyDim, isTiled});
  return m.linear("delta_out", m.mul("delta_gated", m.rmsNorm("delta_norm", recalled), gate));
}

Family::Value Qwen35::mixPositions(ModelBuilder &m, Value input, Value angles) const {
  return m.layerRecurs() ? gatedDeltaRule(m, input) : gatedAttention(m, input, angles, {});
}

Family::Value Qwen35::addShared(ModelBuilder &m, Value input, Value mixed) const {
  const Value share = m.activation("shared_sigmoid", m.linear("shared_router", input, Role::Router),
                                   Activation::Sigmoid);
  const Value shares = m.spread("shared_spread", share, m.config.dim);
  return m.add("shared_sum", mixed, m.mul("shared_weighted", sharedExpert(m, input), shares));
}

ModelConfig Qwen35Moe::usualSizes() const {
  ModelConfig sizes = Qwen35::usualSizes();
  sizes.dim = 2048;
  sizes.layers = 40;
  sizes.kvHeads = 2;
  return sizes;
}

Mixture Qwen35Moe::usualMixture(ConfigJson & /*json*/, const ModelConfig & /*config*/) const {
  return {.experts = 256, .chosen = 8, .ffnDim = 512};
}

ModelConfig Qwen35Moe::readConfig(ConfigJson &json) {
  ModelConfig config = Qwen35::readConfig(json);
  json.readMixture(config, usualMixture(json, config));
  config.mixture.sharedDim =
      json["shared_expert_intermediate_size"].count(limits::MaxLayerWidth, 512);
  return config;
}

ModelConfig Qwen35Moe::readGguf(GgufKeys &keys) {
  keys.readsExperts = true;
  ModelConfig config = Qwen35::readGguf(keys);
  config.mixture.sharedDim =
      keys.count("expert_shared_feed_forward_length", 1, limits::MaxLayerWidth, config.ffnDim);
  return config;
}

namespace {

class Qwen3Next final : public Qwen35Moe {
  ModelConfig usualSizes() const override {
    ModelConfig sizes = Qwen35Moe::usualSizes();
    sizes.ffnDim = 5632;
    sizes.layers = 48;
    sizes.vocabSize = 151936;
    return sizes;
  }

  Mixture usualMixture(ConfigJson &json, const ModelConfig &config) const override {
    return {.experts = 512,
            .chosen = 10,
            .ffnDim = 512,
            .normalizes = json["norm_topk_prob"].flag(true),
            .denseLayers = json.denseLayers(config.layers)};
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = Qwen35Moe::readGguf(keys);
    isTiled = false;
    return config;
  }
};

} // namespace

const FamilyEntry Qwen35Family{{"qwen3_5_text", "qwen3_5"}, "qwen35", makeFamily<Qwen35>};
const FamilyEntry Qwen35MoeFamily{
    {"qwen3_5_moe_text", "qwen3_5_moe"}, "qwen35moe", makeFamily<Qwen35Moe>};
const FamilyEntry Qwen3NextFamily{{"qwen3_next"}, "qwen3next", makeFamily<Qwen3Next>};

} // namespace ingot
