// GLM-4.5 to 4.7: Llama with DeepSeek's mixture of experts, and RoPE on half of each head.
#include "compiler/frontend/families/Llama.h"
#include "runtime/support/Limits.h"

namespace ingot {
namespace {

class Glm4Moe final : public Llama {
  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig config = json.sizes({.dim = 4096,
                                     .ffnDim = 10944,
                                     .layers = 46,
                                     .heads = 96,
                                     .kvHeads = 8,
                                     .vocabSize = 151552,
                                     .contextLength = 131072,
                                     .normEpsilon = 1e-5F});
    config.activation = json.activation("hidden_act", "silu");
    qkvBias = json["attention_bias"].flag(false);
    normsHeads = json["use_qk_norm"].flag(false);
    RopeJson rope = json.ropeSettings(config);
    json.readPartialRope(rope, 0.5);
    setRope(config, json.rope(rope));

    const int64_t dense = json.countOrZero("first_k_dense_replace", limits::MaxLayers, 1);
    json.readMixture(
        config, {.experts = 128, .chosen = 8, .ffnDim = 1408, .denseLayers = leadingLayers(dense)});
    readSigmoidRouting(json, config, {.epsilon = 1e-20F});
    config.mixture.sharedDim =
        json.countOrZero("n_shared_experts", limits::MaxExperts, 1) * config.mixture.ffnDim;
    config.predictionLayers = json.countOrZero("num_nextn_predict_layers", limits::MaxLayers, 1);
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsExperts = true;
    ModelConfig config = keys.sizes();
    setRope(config, keys.partialRope(config));
    readSigmoidRouting(keys, config, {.epsilon = 1e-20F}, /*normalizes=*/false);
    keys.readPredictionLayers(config);
    normsHeads = keys.rowsOf("blk.0.attn_q_norm.weight") != 0;
    return config;
  }

  void mapDrafter(TensorMap &t) const override {
    ingot::mapDrafter(t, DrafterNames::after(t.config.layers), [&] { mapLayer(t); });
  }

  void mapLayer(TensorMap &t) const override {
    t.rmsNorm("attention_norm", {"input_layernorm", "attn_norm"});
    t.rmsNorm("ffn_norm", {"post_attention_layernorm", "post_attention_norm"});
    mapAttention(t);
    if (normsHeads) {
      t.rmsNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, t.config.headDim);
      t.rmsNorm("k_norm", {"self_attn.k_norm", "attn_k_norm"}, t.config.headDim);
    }
    mapFeedForward(t);
  }

  void prepareHeads(ModelBuilder &m, Heads &heads, Value angles) const override {
    if (normsHeads) {
      heads.q = m.rmsNorm("q_norm", heads.q);
      heads.k = m.rmsNorm("k_norm", heads.k);
    }
    Llama::prepareHeads(m, heads, angles);
  }

  bool normsHeads = false;
};

} // namespace

const FamilyEntry Glm4MoeFamily{{"glm4_moe"}, "glm4moe", makeFamily<Glm4Moe>};

} // namespace ingot
