// OLMoE: Llama with experts, and with norms on the whole of q and k.
#include "compiler/frontend/families/Llama.h"

namespace ingot {
namespace {

class Olmoe final : public Llama {
  ModelConfig readConfig(ConfigJson &json) override {
    readAttentionBias(json);
    clip = json.unlessNull("clip_qkv", 0);
    ModelConfig config = readBasics(json, {.dim = 2048,
                                           .ffnDim = 2048,
                                           .layers = 16,
                                           .heads = 16,
                                           .vocabSize = 50304,
                                           .contextLength = 4096,
                                           .normEpsilon = 1e-5F});
    json.readMixture(
        config, {.experts = 64, .chosen = 8, .normalizes = json["norm_topk_prob"].flag(false)});
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsExperts = true;
    ModelConfig config = readBasics(keys);
    config.mixture.normalizes = false;
    return config;
  }

  void mapLayer(TensorMap &t) const override {
    mapNorms(t);
    mapAttention(t);
    t.rmsNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, t.config.queryDim());
    t.rmsNorm("k_norm", {"self_attn.k_norm", "attn_k_norm"}, t.config.keyDim());
    mapFeedForward(t);
  }

  void prepareHeads(ModelBuilder &m, Heads &heads, Value angles) const override {
    const auto clipped = [&](std::string_view name, Value value) {
      return clip == 0 ? value : m.clamp(name, value, -clip, clip);
    };
    heads.v = clipped("v_clip", heads.v);
    heads.q = m.rope("q_rope", clipped("q_clip", m.rmsNorm("q_norm", heads.q)), angles);
    heads.k = m.rope("k_rope", clipped("k_clip", m.rmsNorm("k_norm", heads.k)), angles);
  }

  float clip = 0;
};

} // namespace

const FamilyEntry OlmoeFamily{{"olmoe"}, "olmoe", makeFamily<Olmoe>};

} // namespace ingot
