// Nomic BERT: BERT with RoPE, a gated feed-forward block, and no biases. Its makers' folders have
// the names and settings of their own code, and transformers saves others.
#include "compiler/frontend/families/Bert.h"
#include "runtime/support/Limits.h"

namespace ingot {
namespace {

/// The makers' code has more options than any model of this family uses.
void refuseOtherOptions(ConfigJson &json) {
  for (const char *key :
       {"causal", "prenorm", "parallel_block", "use_rms_norm", "qkv_proj_bias", "mlp_fc1_bias",
        "mlp_fc2_bias", "rotary_emb_interleaved", "rotary_emb_scale_base", "moe_every_n_layers"})
    if (const JsonValue value = json[key]; value && !value.isFalse() && value.number() != 0)
      value.refuse("is not implemented");
  if (const JsonValue part = json["rotary_emb_fraction"]; part && part.number() != 1)
    part.refuse("other than 1 is not implemented");
  if (const JsonValue kind = json["activation_function"]; kind.string("swiglu") != "swiglu")
    kind.refuse("is ", quote(kind.string()), "; only 'swiglu' is implemented");
}

class NomicBert final : public Bert {
  ModelConfig readConfig(ConfigJson &json) override {
    refuseOtherOptions(json);
    tokenTypes = json["type_vocab_size"].count(limits::MaxVocabSize, 2);
    // Beyond the positions that it was trained on, the makers' code rescales RoPE for each text.
    const int64_t trained = json["max_trained_positions"].count(limits::MaxModelContext, 2048);
    ModelConfig config =
        json.sizes({.dim = json["n_embd"].count(limits::MaxLayerWidth, 768),
                    .ffnDim = json["n_inner"].count(limits::MaxLayerWidth, 3072),
                    .layers = json["n_layer"].count(limits::MaxLayers, 12),
                    .heads = json["n_head"].count(limits::MaxHeads, 12),
                    .vocabSize = 30528,
                    .contextLength = std::min(
                        trained, json["n_positions"].count(limits::MaxModelContext, trained))});
    if (json["rotary_scaling_factor"])
      config.contextLength = std::min(config.contextLength, trained);
    config.isEncoder = true;
    config.normEpsilon = static_cast<float>(
        json["layer_norm_eps"].positive(json["layer_norm_epsilon"].positive(1e-12)));
    config.activation = json.activation("hidden_act", "silu");
    setRope(config, json.rope(json.ropeSettings(config, json["rotary_emb_base"].positive(1000))));
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = Bert::readGguf(keys);
    config.activation = Activation::Silu;
    setRope(config, keys.scaledRope(keys.ropeBase(config, 1000)));
    return config;
  }

  void mapTensors(TensorMap &t) const override {
    const ModelConfig &config = t.config;
    const int64_t dim = config.dim;
    const int64_t width = config.queryDim();
    const TensorMap::Linear up{config.ffnDim, dim};
    const bool isMakers = t.hasAnywhere("emb_ln");
    const auto either = [&](const char *makers, const char *saved) {
      return isMakers ? makers : saved;
    };
    mapEmbeddings(t, either("bert.emb_ln", "bert.embeddings.LayerNorm"));
    t.forEachLayer({either("bert.encoder.layers", "bert.layers"), "blk"}, [&] {
      if (const StoredName fused{"attn.Wqkv", "attn_qkv"}; t.has(fused)) {
        t.linear("qkv", fused, {3 * width, dim});
        t.split("qkv", {{"q", width}, {"k", width}, {"v", width}});
      } else {
        t.linear("q", {"self_attn.q_proj", "attn_q"}, {width, dim});
        t.linear("k", {"self_attn.k_proj", "attn_k"}, {width, dim});
        t.linear("v", {"self_attn.v_proj", "attn_v"}, {width, dim});
      }
      t.linear("o", {either("attn.out_proj", "self_attn.o_proj"), "attn_output"}, {dim, width});
      t.layerNorm("attention_norm",
                  {either("norm1", "post_attention_layernorm"), "attn_output_norm"});
      t.linear("gate", {either("mlp.fc12", "mlp.gate_proj"), "ffn_gate"}, up);
      t.linear("up", {either("mlp.fc11", "mlp.up_proj"), "ffn_up"}, up);
      t.linear("down", {either("mlp.fc2", "mlp.down_proj"), "ffn_down"}, {dim, config.ffnDim});
      t.layerNorm("ffn_norm", {either("norm2", "post_mlp_layernorm"), "layer_output_norm"});
      t.rotateInputs({"q", "k", "v", "gate", "up"});
    });
  }

  Value forward(ModelBuilder &m) const override {
    const Value angles = m.ropeAngles("angles", m.config.rope);
    Value x = embed(m);
    m.forEachLayer([&] {
      Value q = m.linear("q", x);
      Value k = m.linear("k", x);
      const Value v = m.linear("v", x, Role::Values);
      q = m.rope("q_rope", q, angles);
      k = m.rope("k_rope", k, angles);
      Value h = m.linear("o", m.attention(q, k, v));
      x = m.layerNorm("attention_norm", m.add("attention_residual", x, h));

      const Value gate = m.activation(m.linear("gate", x));
      h = m.linear("down", m.mul("gated", gate, m.linear("up", x)), Role::Down);
      x = m.layerNorm("ffn_norm", m.add("ffn_residual", x, h));
    });
    return x;
  }
};

} // namespace

const FamilyEntry NomicBertFamily{
    {"nomic_bert"}, "nomic-bert", makeFamily<NomicBert>, "hf_nomic_bert"};

} // namespace ingot
