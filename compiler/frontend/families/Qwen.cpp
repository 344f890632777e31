// Qwen2 and 2.5 are Llama with biases on q, k and v. Qwen3 has norms on q and k instead, and
// may have experts, or as Qwen3-VL positions in three parts.
#include "compiler/frontend/families/Llama.h"

namespace ingot {
namespace {

/// The models for a million tokens cut a longer text into chunks, and scale its scores. Within the
/// first chunk and the original context, attention is the usual one.
void readDualChunks(ConfigJson &json, ModelConfig &config) {
  constexpr std::string_view Key = "dual_chunk_attention_config";
  const JsonValue chunks = json[Key];
  if (chunks.keys().empty())
    return;
  const int64_t size = chunks["chunk_size"].count(INT32_MAX);
  const int64_t original = chunks["original_max_position_embeddings"].count(INT32_MAX, size);
  if (const auto notice = limitContext(config, std::min(size, original), Key))
    json.notify(*notice);
}

class Qwen2 : public Llama {
protected:
  static ModelConfig readQwen(ConfigJson &json, int64_t headDim) {
    ModelConfig usual = defaults();
    usual.ffnDim = 22016;
    usual.kvHeads = 32;
    usual.headDim = headDim;
    usual.vocabSize = 151936;
    usual.contextLength = 32768;
    ModelConfig config = readBasics(json, usual);
    readDualChunks(json, config);
    const JsonValue fullLayers = json["max_window_layers"];
    const int64_t firstSliding = fullLayers ? fullLayers.integer(0, INT32_MAX) : 28;
    json.setWindows(config, json["use_sliding_window"].flag(false) ? json.window(4096) : 0,
                    [&](int64_t layer) { return layer >= firstSliding; });
    return config;
  }

  ModelConfig readConfig(ConfigJson &json) override {
    qkvBias = true;
    return readQwen(json, /*headDim=*/0);
  }

  ModelConfig readGguf(GgufKeys &keys) override { return readBasics(keys); }

  void mapLayer(TensorMap &t) const override {
    mapNorms(t);
    mapAttention(t);
    mapFeedForward(t);
  }
};

class Qwen3 : public Qwen2 {
protected:
  ModelConfig readConfig(ConfigJson &json) override {
    readAttentionBias(json);
    return readQwen(json, /*headDim=*/128);
  }

  void mapLayer(TensorMap &t) const override {
    Qwen2::mapLayer(t);
    t.rmsNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, t.config.headDim);
    t.rmsNorm("k_norm", {"self_attn.k_norm", "attn_k_norm"}, t.config.headDim);
  }

  void prepareHeads(ModelBuilder &m, Heads &heads, Value angles) const override {
    heads.q = m.rope("q_rope", m.rmsNorm("q_norm", heads.q), angles);
    heads.k = m.rope("k_rope", m.rmsNorm("k_norm", heads.k), angles);
  }
};

class Qwen3Vl final : public Qwen3 {
  ModelConfig readConfig(ConfigJson &json) override {
    if (json.modelType == "qwen3_vl")
      json.enterText();
    ModelConfig config = json.sizes({.dim = 4096,
                                     .ffnDim = 22016,
                                     .layers = 32,
                                     .heads = 32,
                                     .kvHeads = 32,
                                     .headDim = 128,
                                     .vocabSize = 151936,
                                     .contextLength = 128000,
                                     .normEpsilon = 1e-6F});
    config.activation = json.activation("hidden_act", "silu");
    readAttentionBias(json);
    json.readSectionedRope(config, json.ropeSettings(config, 5e5), 20, 20);
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = readBasics(keys);
    config.ropeAxes = keys.ropeAxes(config);
    return config;
  }
};

class Qwen3Moe final : public Qwen3 {
  ModelConfig readConfig(ConfigJson &json) override {
    readAttentionBias(json);
    ModelConfig config = readBasics(json, {.dim = 2048,
                                           .ffnDim = 6144,
                                           .layers = 24,
                                           .heads = 32,
                                           .kvHeads = 4,
                                           .vocabSize = 151936,
                                           .contextLength = 32768,
                                           .normEpsilon = 1e-6F});
    readDualChunks(json, config);
    // Unlike in the dense model, every layer slides or none does.
    config.windows.assign(config.layers,
                          json["use_sliding_window"].flag(false) ? json.window(4096) : 0);

    Mixture usual{.experts = 128, .chosen = 8, .ffnDim = 768};
    usual.normalizes = json["norm_topk_prob"].flag(false);
    usual.denseLayers = json.denseLayers(config.layers);
    json.readMixture(config, usual);
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsExperts = true;
    return readBasics(keys);
  }
};

} // namespace

const FamilyEntry Qwen2Family{{"qwen2"}, "qwen2", makeFamily<Qwen2>};
const FamilyEntry Qwen3Family{{"qwen3"}, "qwen3", makeFamily<Qwen3>};
const FamilyEntry Qwen3VlFamily{{"qwen3_vl_text", "qwen3_vl"}, "qwen3vl", makeFamily<Qwen3Vl>};
const FamilyEntry Qwen3MoeFamily{{"qwen3_moe"}, "qwen3moe", makeFamily<Qwen3Moe>};

} // namespace ingot
