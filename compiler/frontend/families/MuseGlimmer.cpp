// Muse Glimmer: norms before and after each block, gated attention, and RoPE only in some layers.
#include "compiler/frontend/families/Llama.h"

namespace ingot {
namespace {

class MuseGlimmer final : public Llama {
  ModelConfig readConfig(ConfigJson &json) override {
    if (json.modelType == "muse_glimmer")
      json.enterText();
    ModelConfig config = json.sizes({.dim = 6656,
                                     .ffnDim = 19968,
                                     .layers = 52,
                                     .heads = 32,
                                     .kvHeads = 2,
                                     .headDim = 128,
                                     .vocabSize = 202048,
                                     .contextLength = 131072,
                                     .normEpsilon = 1e-5F});
    config.activation = json.activation("hidden_activation", "silu");
    readAttentionBias(json);
    setRope(config, json.rope(json.ropeSettings(config)));
    const auto usuallySlides = [&](int64_t layer) { return (config.layers - 1 - layer) % 4 != 0; };
    json.setWindows(config, json.window(2048), usuallySlides);

    // transformers reads of each base only whether it is 0.
    const JsonValue bases = json["layer_rope_theta"];
    for (const JsonValue &base : bases.elements())
      turns.push_back(base && base.number() != 0);
    for (int64_t layer = 0; !bases && layer < config.layers; ++layer)
      turns.push_back(usuallySlides(layer));
    if (std::ssize(turns) != config.layers)
      bases.refuse("has ", turns.size(), " entries for ", config.layers, " layers");

    const auto number = [&](const char *key, double usual) {
      return static_cast<float>(json[key].positive(usual));
    };
    queryFactor = number("qk_scale_factor", 3.87);
    logitFactor = number("output_multiplier", 0.19611613513818404);
    logitCap = number("final_logit_softcapping", 20);
    postEpsilon = number("post_norm_eps", postEpsilon);
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = readBasics(keys);
    keys.setWindows(config, keys.window(), 4);
    for (const int64_t window : config.windows)
      turns.push_back(window != 0);
    logitFactor = keys.factor("logit_scale");
    logitCap = keys.factor("final_logit_softcapping", 0);
    return config;
  }

  void mapTensors(TensorMap &t) const override {
    Llama::mapTensors(t);
    t.define("input", std::vector(t.config.dim, 1.0F));
  }

  void mapLayer(TensorMap &t) const override {
    const ModelConfig &config = t.config;
    t.offsetNorm("attention_norm", {"input_layernorm", "attn_norm"});
    t.offsetNorm("post_attention_norm", {"post_attention_layernorm", "post_attention_norm"});
    t.offsetNorm("ffn_norm", {"pre_feedforward_layernorm", "ffn_norm"});
    t.offsetNorm("post_ffn_norm", {"post_feedforward_layernorm", "post_ffw_norm"});
    mapAttention(t);
    t.linear("g", {"self_attn.gate_proj", "attn_gate"}, {config.queryDim(), config.dim});
    if (t.naming == Naming::Gguf) {
      t.pairsToHalves("q");
      t.pairsToHalves("k");
      // Each has one value throughout, so their order does not matter.
      t.rmsNorm("q_norm", {.gguf = "attn_q_norm"}, config.headDim);
      t.rmsNorm("k_norm", {.gguf = "attn_k_norm"}, config.headDim);
    } else {
      t.define("q_norm", std::vector(config.headDim, queryFactor));
      t.define("k_norm", std::vector(config.headDim, 1.0F));
    }
    mapFeedForward(t);
  }

  Value mixPositions(ModelBuilder &m, Value input, Value angles) const override {
    Heads heads{m.linear("q", input), m.linear("k", input), m.linear("v", input, Role::Values)};
    const Value gate = m.activation("g_sigmoid", m.linear("g", input), Activation::Sigmoid);
    heads.q = m.rmsNorm("q_norm", heads.q);
    heads.k = m.rmsNorm("k_norm", heads.k);
    if (turns[m.layer()])
      prepareHeads(m, heads, angles);
    return m.linear("o", m.mul("attention_gated", m.attention(heads.q, heads.k, heads.v), gate));
  }

  Value forward(ModelBuilder &m) const override {
    const Value angles = m.ropeAngles("angles", m.config.rope);
    Value x = m.rmsNorm("input", m.embedTokens());
    m.forEachLayer([&] {
      Value h = mixPositions(m, m.rmsNorm("attention_norm", x), angles);
      x = m.add("attention_residual", x, m.rmsNorm("post_attention_norm", h, postEpsilon));
      h = feedForward(m, m.rmsNorm("ffn_norm", x));
      x = m.add("ffn_residual", x, m.rmsNorm("post_ffn_norm", h, postEpsilon));
    });
    return x;
  }

  Value finishLogits(ModelBuilder &m, std::string_view name, Value logits) const override {
    return m.softcap(name, m.scale(concat(name, "_scale"), logits, logitFactor), logitCap);
  }

  /// For each layer: whether it has RoPE.
  std::vector<bool> turns;
  float queryFactor = 1;
  float logitFactor = 1;
  float logitCap = 0;
  float postEpsilon = 1e-8F;
};

} // namespace

const FamilyEntry MuseGlimmerFamily{
    {"muse_glimmer", "muse_glimmer_text"}, "muse-glimmer", makeFamily<MuseGlimmer>};

} // namespace ingot
