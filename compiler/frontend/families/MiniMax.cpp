// MiniMax M2: Mixtral with routing by sigmoids, norms on the whole of q and k, and partial RoPE.
#include "compiler/frontend/families/Llama.h"

namespace ingot {
namespace {

class MiniMaxM2 final : public Llama {
  /// Its makers' code has these settings, of which transformers' has kept one value each.
  static void refuseOtherVariants(ConfigJson &json) {
    json.expect("scoring_func", "sigmoid");
    json.expect("qk_norm_type", "per_layer");
    json.expectFlag("use_qk_norm", true);
    json.expectFlag("use_routing_bias", true);
    json.expectNumber("shared_intermediate_size", 0);
  }

  ModelConfig readConfig(ConfigJson &json) override {
    refuseOtherVariants(json);
    ModelConfig config = json.sizes({.dim = 3072,
                                     .ffnDim = 1536,
                                     .layers = 62,
                                     .heads = 48,
                                     .kvHeads = 8,
                                     .headDim = 128,
                                     .vocabSize = 200064,
                                     .contextLength = 196608,
                                     .normEpsilon = 1e-6F});
    config.activation = json.activation("hidden_act", "silu");
    RopeJson rope = json.ropeSettings(config, 5e6);
    const int64_t turning = json["rotary_dim"].count(config.headDim, config.headDim);
    json.readPartialRope(rope, static_cast<double>(turning) / config.headDim);
    setRope(config, json.rope(rope));
    json.readMixture(config, {.experts = 256, .chosen = 8, .sigmoid = SigmoidRouting()});
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsExperts = true;
    ModelConfig config = keys.sizes();
    setRope(config, keys.partialRope(config));
    readSigmoidRouting(keys, config, {}, /*normalizes=*/true);
    return config;
  }

  std::vector<ExpertNames> expertNames() const override {
    return {
        {"block_sparse_moe.gate", "block_sparse_moe.", "block_sparse_moe.e_score_correction_bias"},
        {.choiceBias = "mlp.e_score_correction_bias"}};
  }

  void mapLayer(TensorMap &t) const override {
    mapNorms(t);
    mapAttention(t);
    t.rmsNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, t.config.queryDim());
    t.rmsNorm("k_norm", {"self_attn.k_norm", "attn_k_norm"}, t.config.keyDim());
    mapFeedForward(t);
  }

  void prepareHeads(ModelBuilder &m, Heads &heads, Value angles) const override {
    heads.q = m.rope("q_rope", m.rmsNorm("q_norm", heads.q), angles);
    heads.k = m.rope("k_rope", m.rmsNorm("k_norm", heads.k), angles);
  }
};

} // namespace

const FamilyEntry MiniMaxM2Family{
    {"minimax_m2"}, "minimax-m2", makeFamily<MiniMaxM2>, /*publishedCode=*/"minimax_m2"};

} // namespace ingot
