// OLMo 2 has its norms after each block, and on the whole of q and k. OLMo 3 adds sliding layers,
// whose RoPE is not scaled.
#include "compiler/frontend/families/Llama.h"

namespace ingot {
namespace {

class Olmo final : public Llama {
  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig usual = defaults();
    usual.vocabSize = 50304;
    usual.normEpsilon = 1e-5F;
    readAttentionBias(json);
    if (json.modelType == "olmo2")
      return readBasics(json, usual);

    constexpr double Base = 5e5;
    ModelConfig config = json.sizes(usual);
    config.activation = json.activation("hidden_act", "silu");
    json.setWindows(config, json.window(4096), [](int64_t layer) { return (layer + 1) % 4 != 0; });
    if (json["rope_theta"].positive(Base) != Base && !json["rope_parameters"]["sliding_attention"])
      json.notify("as in transformers, sliding layers keep a RoPE base of 500000 whatever "
                  "'rope_theta' says; 'rope_parameters.sliding_attention' can give them another");
    slidingRope = json.slidingLayersRope(config, Base);
    setRope(config, json.fullLayersRope(config, Base));
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = keys.sizes();
    keys.setWindows(config, keys.window(), /*period=*/4);
    const RopeBase rope = keys.ropeBase(config);
    slidingRope = plainRope({keys.factor("rope.freq_base_swa", rope.base), rope.width});
    setRope(config, keys.scaledRope(rope));
    return config;
  }

  void mapLayer(TensorMap &t) const override {
    mapAttention(t);
    t.rmsNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, t.config.queryDim());
    t.rmsNorm("k_norm", {"self_attn.k_norm", "attn_k_norm"}, t.config.keyDim());
    t.rmsNorm("post_attention_norm", {"post_attention_layernorm", "post_attention_norm"});
    mapFeedForward(t);
    t.rmsNorm("post_ffn_norm", {"post_feedforward_layernorm", "post_ffw_norm"});
  }

  Value forward(ModelBuilder &m) const override {
    const Value full = m.ropeAngles("angles", m.config.rope);
    const Value sliding = m.ropeAngles("sliding_angles", slidingRope);
    Value x = m.embedTokens();
    m.forEachLayer([&] {
      const Value angles = m.layerSlides() ? sliding : full;
      Value q = m.linear("q", x);
      Value k = m.linear("k", x);
      const Value v = m.linear("v", x, Role::Values);
      q = m.rope("q_rope", m.rmsNorm("q_norm", q), angles);
      k = m.rope("k_rope", m.rmsNorm("k_norm", k), angles);
      const Value h = m.linear("o", m.attention(q, k, v));
      x = m.add("attention_residual", x, m.rmsNorm("post_attention_norm", h));
      x = m.add("ffn_residual", x, m.rmsNorm("post_ffn_norm", feedForward(m, x)));
    });
    return x;
  }

  RopeTable slidingRope;
};

} // namespace

const FamilyEntry OlmoFamily{{"olmo2", "olmo3"}, "olmo2", makeFamily<Olmo>};

} // namespace ingot
