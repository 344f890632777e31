// Gemma 2 has norms on both sides of each block, windows in some layers, and soft caps. Gemma 3
// drops the cap on scores, and adds norms on q and k and a RoPE of their own for sliding layers.
// EmbeddingGemma is Gemma 3 with attention that goes both ways.
#include "compiler/frontend/families/Llama.h"

#include <cmath>

namespace ingot {
namespace {

float inverseRoot(double value) { return static_cast<float>(1 / std::sqrt(value)); }

class Gemma2 : public Llama {
protected:
  ModelConfig readGemma(ConfigJson &json, int64_t vocabSize, int64_t context, int64_t period) {
    ModelConfig config = json.sizes({.dim = 2304,
                                     .ffnDim = 9216,
                                     .layers = 26,
                                     .heads = 8,
                                     .kvHeads = 4,
                                     .headDim = 256,
                                     .vocabSize = vocabSize,
                                     .contextLength = context,
                                     .normEpsilon = 1e-6F,
                                     .tiesHead = true});
    config.activation = json.activation("hidden_activation", "gelu_pytorch_tanh");
    json.setWindows(config, json.window(4096),
                    [&](int64_t layer) { return (layer + 1) % period != 0; });
    readAttentionBias(json);
    scores.scale = inverseRoot(json["query_pre_attn_scalar"].positive(256));
    return config;
  }

  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig config = readGemma(json, 256000, 8192, /*period=*/2);
    setRope(config, json.rope(json.ropeSettings(config)));
    scores.softcap = json.unlessNull("attn_logit_softcapping", 50);
    logitCap = json.unlessNull("final_logit_softcapping", 30);
    return config;
  }

  /// The file lacks the scale of the scores. Only the 27B models have an unusual one, and llama.cpp
  /// too knows them by their number of layers.
  ModelConfig readGemma(GgufKeys &keys, int64_t layersOf27B) {
    ModelConfig config = keys.sizes();
    config.activation = Activation::GeluTanh;
    if (config.layers == layersOf27B)
      scores.scale = inverseRoot(static_cast<double>(config.dim) / config.heads);
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = readGemma(keys, /*layersOf27B=*/46);
    keys.setWindows(config, keys.window(4096), /*period=*/2);
    const RopeBase rope = keys.ropeBase(config, DefaultRopeBase);
    keys.expect("rope.freq_base_swa", rope.base);
    setRope(config, keys.scaledRope(rope));
    scores.softcap = keys.factor("attn_logit_softcapping", 50);
    logitCap = keys.factor("final_logit_softcapping", 30);
    return config;
  }

  void mapTensors(TensorMap &t) const override {
    t.embeddingAndHead({"model.embed_tokens", "token_embd"}, {"lm_head", "output"});
    t.forEachLayer({"model.layers", "blk"}, [&] { mapLayer(t); });
    t.offsetNorm("norm", {"model.norm", "output_norm"});
  }

  void mapLayer(TensorMap &t) const override {
    t.offsetNorm("attention_norm", {"input_layernorm", "attn_norm"});
    mapAttention(t);
    t.offsetNorm("post_attention_norm", {"post_attention_layernorm", "post_attention_norm"});
    t.offsetNorm("ffn_norm", {"pre_feedforward_layernorm", "ffn_norm"});
    mapFeedForward(t);
    t.offsetNorm("post_ffn_norm", {"post_feedforward_layernorm", "post_ffw_norm"});
  }

  /// All but what becomes of q and k on their way to attention.
  Value forwardWith(ModelBuilder &m, const std::function<void(Value &, Value &)> &position) const {
    Value x = m.scale("input", m.embedTokens(), static_cast<float>(std::sqrt(m.config.dim)));
    x = withImages(m, x);
    m.forEachLayer([&] {
      Value h = m.rmsNorm("attention_norm", x);
      Value q = m.linear("q", h);
      Value k = m.linear("k", h);
      const Value v = m.linear("v", h, Role::Values);
      position(q, k);
      h = m.linear("o", m.attention(q, k, v, scores));
      x = m.add("attention_residual", x, m.rmsNorm("post_attention_norm", h));

      h = feedForward(m, m.rmsNorm("ffn_norm", x));
      x = m.add("ffn_residual", x, m.rmsNorm("post_ffn_norm", h));
    });
    return x;
  }

  Value finishLogits(ModelBuilder &m, std::string_view name, Value logits) const override {
    return m.softcap(name, logits, logitCap);
  }

  Value forward(ModelBuilder &m) const override {
    const Value angles = m.ropeAngles("angles", m.config.rope);
    return forwardWith(m, [&](Value &q, Value &k) {
      q = m.rope("q_rope", q, angles);
      k = m.rope("k_rope", k, angles);
    });
  }

  ModelBuilder::Scores scores;
  float logitCap = 0;
};

class Gemma3 : public Gemma2 {
protected:
  /// An encoder's "sliding_window" is the width from one end to the other.
  static void centreWindows(ModelConfig &config) {
    for (int64_t &window : config.windows)
      window = window == 0 ? 0 : window / 2 + 1;
  }

  static void letImagesSeeBothWays(ModelConfig &config) {
    for (int64_t layer = 0; layer < config.layers; ++layer)
      config.bothWaysLayers.insert(layer);
  }

  ModelConfig readConfig(ConfigJson &json) override {
    const bool isMultimodal = json.modelType == "gemma3";
    const bool tiesHead = json["tie_word_embeddings"].flag(true);
    if (isMultimodal)
      json.enter("text_config");
    ModelConfig config =
        readGemma(json, 262208, 131072, json["sliding_window_pattern"].count(INT32_MAX, 6));
    config.tiesHead = tiesHead;
    config.isEncoder = json["use_bidirectional_attention"].flag(false);
    if (config.isEncoder)
      centreWindows(config);
    slidingRope = json.slidingLayersRope(config, json["rope_local_base_freq"].positive(1e4));
    setRope(config, json.fullLayersRope(config, 1e6));
    letImagesSeeBothWays(config);
    logitCap = json.unlessNull("final_logit_softcapping", 0);
    if (isMultimodal && logitCap != 0) {
      json.notify("ignoring 'final_logit_softcapping', as transformers does in a multimodal model");
      logitCap = 0;
    }
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = readGemma(keys, /*layersOf27B=*/62);
    keys.setWindows(config, keys.window(), /*period=*/6);
    slidingRope = plainRope({keys.factor("rope.freq_base_swa", 1e4), config.headDim});
    setRope(config, keys.scaledRope(keys.ropeBase(config)));
    letImagesSeeBothWays(config);
    logitCap = keys.factor("final_logit_softcapping", 0);
    return config;
  }

  void mapLayer(TensorMap &t) const override {
    Gemma2::mapLayer(t);
    t.offsetNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, t.config.headDim);
    t.offsetNorm("k_norm", {"self_attn.k_norm", "attn_k_norm"}, t.config.headDim);
    if (t.config.isEncoder)
      t.rotateInputs({"q", "k", "v", "gate", "up"});
  }

  Value forward(ModelBuilder &m) const override {
    const Value full = m.ropeAngles("angles", m.config.rope);
    const Value sliding = m.ropeAngles("sliding_angles", slidingRope);
    return forwardWith(m, [&](Value &q, Value &k) {
      const Value angles = m.layerSlides() ? sliding : full;
      q = m.rope("q_rope", m.rmsNorm("q_norm", q), angles);
      k = m.rope("k_rope", m.rmsNorm("k_norm", k), angles);
    });
  }

  RopeTable slidingRope;
};

/// Only GGUF has a name of its own for it.
class EmbeddingGemma final : public Gemma3 {
  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsEncoder = true;
    ModelConfig config = Gemma3::readGguf(keys);
    centreWindows(config);
    for (const char *key :
         {"dense_2_feat_in", "dense_2_feat_out", "dense_3_feat_in", "dense_3_feat_out"})
      keys.integer(key);
    innerDim = keys.rowsOf("dense_2.weight");
    outerDim = keys.rowsOf("dense_3.weight");
    if (innerDim == 0 || outerDim == 0)
      fail(keys.origin(),
           ": the file lacks the model's two Dense modules, without which its vectors are others; "
           "use the Hugging Face folder, or convert it with --sentence-transformers-dense-modules");
    config.head.projections.resize(2);
    return config;
  }

  void mapTensors(TensorMap &t) const override {
    Gemma3::mapTensors(t);
    t.linear("dense.1", {.gguf = "dense_2"}, {innerDim, t.config.dim});
    t.linear("dense.2", {.gguf = "dense_3"}, {outerDim, innerDim});
  }

  int64_t innerDim = 0;
  int64_t outerDim = 0;
};

} // namespace

const FamilyEntry Gemma2Family{{"gemma2"}, "gemma2", makeFamily<Gemma2>};
const FamilyEntry Gemma3Family{{"gemma3_text", "gemma3"}, "gemma3", makeFamily<Gemma3>};
const FamilyEntry EmbeddingGemmaFamily{{}, "gemma-embedding", makeFamily<EmbeddingGemma>};

} // namespace ingot
