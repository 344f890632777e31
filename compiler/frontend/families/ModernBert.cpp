// ModernBERT: an encoder with a norm before each block, a gated feed-forward block, and RoPE. Most
// of its layers have a window, and a RoPE of their own.
#include "compiler/frontend/families/Families.h"
#include "runtime/support/Limits.h"

namespace ingot {
namespace {

class ModernBert final : public Family {
  /// `width` is from one end of the window to the other.
  static int64_t windowOf(int64_t width) { return width / 2 + 1; }

  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig config = json.sizes({.dim = 768,
                                     .ffnDim = 1152,
                                     .layers = 22,
                                     .heads = 12,
                                     .vocabSize = 50368,
                                     .contextLength = 8192});
    config.isEncoder = true;
    config.normEpsilon = static_cast<float>(json["norm_eps"].positive(1e-5));
    config.activation = json.activation("hidden_activation", "gelu");
    normBias = json["norm_bias"].flag(false);
    attentionBias = json["attention_bias"].flag(false);
    ffnBias = json["mlp_bias"].flag(false);

    const int64_t width = json["local_attention"].count(INT32_MAX, 128);
    const int64_t period = json["global_attn_every_n_layers"].count(INT32_MAX, 3);
    if (const JsonValue reach = json["sliding_window"];
        reach.count(INT32_MAX, width / 2) != width / 2)
      reach.refuse("is not half of 'local_attention'");
    json.setWindows(config, windowOf(width), [&](int64_t layer) { return layer % period != 0; });
    if (const JsonValue scaling = json["rope_scaling"]; !scaling.keys().empty())
      scaling.refuse("is not implemented for this model type");
    const double fullBase = json["global_rope_theta"].positive(160000);
    const JsonValue slidingBase = json["local_rope_theta"];
    slidingRope = json.slidingLayersRope(
        config, slidingBase.positive(slidingBase.isMissing() ? 1e4 : fullBase));
    setRope(config, json.fullLayersRope(config, fullBase));

    const JsonValue pooling = json["classifier_pooling"];
    poolsMean = pooling.string("cls") == "mean";
    if (!poolsMean && pooling.string("cls") != "cls")
      pooling.refuse("must be 'cls' or 'mean'");
    poolerBias = json["classifier_bias"].flag(false);
    poolerActivation = json.activation("classifier_activation", "gelu");
    return config;
  }

  static Activation activationAt(const GgufKeys &keys, const char *key) {
    const std::string name = keys.string(key).value_or("gelu");
    const std::optional<Activation> function = findActivation(name);
    if (!function)
      keys.refuse(key, "is ", quote(name), ", which is not implemented");
    return *function;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsEncoder = true;
    // The converter writes the model's "norm_eps" under the name for the other kind of norm.
    const char *epsilon = "attention.layer_norm_rms_epsilon";
    ModelConfig config =
        keys.sizes(keys.positive(epsilon) ? epsilon : "attention.layer_norm_epsilon");
    config.activation = activationAt(keys, "hidden_activation");
    poolerActivation = activationAt(keys, "classifier.activation");
    poolerBias = keys.rowsOf("cls.bias") != 0;
    // 1 is the mean, and 2 the first token. An older file does not say, so its classifier is
    // refused.
    if (keys.integer("classifier.pooling_type")) {
      poolsMean = keys.count("classifier.pooling_type", 1, 2) == 1;
      config.head.labels = keys.rowsOf("cls.output.weight");
    }
    normBias = keys.rowsOf("output_norm.bias") != 0;
    const int64_t width = keys.window();
    const int64_t period = keys.count("attention.sliding_window_pattern", 1, INT32_MAX, 3);
    for (int64_t layer = 0; layer < config.layers; ++layer)
      config.windows[layer] = width != 0 && layer % period != 0 ? windowOf(width) : 0;
    slidingRope = plainRope({keys.factor("rope.freq_base_swa", 1e4), config.headDim});
    setRope(config, keys.scaledRope(keys.ropeBase(config, 160000)));
    return config;
  }

  void mapTensors(TensorMap &t) const override {
    const int64_t dim = t.config.dim;
    const int64_t ffnDim = t.config.ffnDim;
    t.embedding({"model.embeddings.tok_embeddings", "token_embd"});
    t.layerNorm("embedding_norm", {"model.embeddings.norm", "token_embd_norm"}, normBias);
    t.forEachLayer({"model.layers", "blk"}, [&] {
      if (t.layerNumber() != 0)
        t.layerNorm("attention_norm", {"attn_norm", "attn_norm"}, normBias);
      t.linear("qkv", {"attn.Wqkv", "attn_qkv"}, {3 * dim, dim, attentionBias});
      t.split("qkv", {{"q", dim}, {"k", dim}, {"v", dim}});
      t.linear("o", {"attn.Wo", "attn_output"}, {dim, dim, attentionBias});
      t.layerNorm("ffn_norm", {"mlp_norm", "ffn_norm"}, normBias);
      t.linear("gate_up", {"mlp.Wi", "ffn_up"}, {2 * ffnDim, dim, ffnBias});
      t.split("gate_up", {{"gate", ffnDim}, {"up", ffnDim}});
      t.linear("down", {"mlp.Wo", "ffn_down"}, {dim, ffnDim, ffnBias});
      t.rotateInputs({"q", "k", "v", "gate", "up"});
    });
    t.layerNorm("norm", {"model.final_norm", "output_norm"}, normBias);
  }

  Value forward(ModelBuilder &m) const override {
    const Value full = m.ropeAngles("angles", m.config.rope);
    const Value sliding = m.ropeAngles("sliding_angles", slidingRope);
    Value x = m.layerNorm("embedding_norm", m.embedTokens());
    m.forEachLayer([&] {
      const Value angles = m.layerSlides() ? sliding : full;
      Value h = m.has("attention_norm") ? m.layerNorm("attention_norm", x) : x;
      Value q = m.linear("q", h);
      Value k = m.linear("k", h);
      const Value v = m.linear("v", h, Role::Values);
      q = m.rope("q_rope", q, angles);
      k = m.rope("k_rope", k, angles);
      x = m.add("attention_residual", x, m.linear("o", m.attention(q, k, v)));

      h = m.layerNorm("ffn_norm", x);
      const Value gate = m.activation(m.linear("gate", h));
      h = m.linear("down", m.mul("gated", gate, m.linear("up", h)), Role::Down);
      x = m.add("ffn_residual", x, h);
    });
    return x;
  }

  Value finalNorm(ModelBuilder &m, Value x) const override { return m.layerNorm("norm", x); }

  void mapClassifier(TensorMap &t) const override {
    const int64_t dim = t.config.dim;
    t.linear("pooler", {"head.dense", "cls"}, {dim, dim, poolerBias});
    t.layerNorm("pooler_norm", {"head.norm", "cls.norm"}, normBias);
    t.linear("classifier", {"classifier", "cls.output"},
             {t.config.head.labels, dim, /*hasBias=*/true});
  }

  Value classify(ModelBuilder &m, Value hidden) const override {
    Value h = m.linear("pooler", hidden, Role::Readout);
    h = m.layerNorm("pooler_norm", m.activation("pooler_activation", h, poolerActivation));
    return m.linear("classifier", h, Role::Readout);
  }

  IngotPooling classifierPooling() const override {
    return poolsMean ? INGOT_POOLING_MEAN : INGOT_POOLING_FIRST;
  }

  RopeTable slidingRope;
  bool normBias = false;
  bool attentionBias = false;
  bool ffnBias = false;
  bool poolsMean = false;
  bool poolerBias = false;
  Activation poolerActivation = Activation::Gelu;
};

} // namespace

const FamilyEntry ModernBertFamily{{"modernbert"}, "modern-bert", makeFamily<ModernBert>};

} // namespace ingot
