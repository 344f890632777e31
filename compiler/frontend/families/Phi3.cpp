// Phi-3, 3.5 and 4: Llama with fused linears, and RoPE that may turn only a part of each head.
#include "compiler/frontend/families/Llama.h"

namespace ingot {
namespace {

class Phi3 final : public Llama {
  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig config = json.sizes({.dim = 3072,
                                     .ffnDim = 8192,
                                     .layers = 32,
                                     .heads = 32,
                                     .vocabSize = 32064,
                                     .contextLength = 4096,
                                     .normEpsilon = 1e-5F});
    config.activation = json.activation("hidden_act", "silu");
    config.windows.assign(config.layers, json.window(0));

    RopeJson settings = json.ropeSettings(config);
    json.readPartialRope(settings, 1);
    // transformers' default for the outer key beats the one among the RoPE settings.
    settings.originalContext = settings.originalContext.value_or(4096);
    if (settings.type == "su" || settings.type == "yarn") // Early names for it.
      settings.type = "longrope";
    setRope(config, json.rope(settings));
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = keys.sizes();
    config.windows.assign(config.layers, keys.window());
    RopeBase rope = keys.ropeBase(config);
    rope.width = keys.integer("rope.dimension_count").value_or(config.headDim);
    if (rope.width < 2 || rope.width > config.headDim)
      keys.refuse("rope.dimension_count", "must be from 2 to ", config.headDim);
    setRope(config, keys.scaledRope(rope));
    return config;
  }

  void mapLayer(TensorMap &t) const override {
    const int64_t ffnDim = t.config.ffnDim;
    mapNorms(t);
    mapAttention(t); // It knows qkv_proj.
    t.linear("gate_up", {"mlp.gate_up_proj", "ffn_up"}, {2 * ffnDim, t.config.dim});
    t.split("gate_up", {{"gate", ffnDim}, {"up", ffnDim}});
    t.linear("down", {"mlp.down_proj", "ffn_down"}, {t.config.dim, ffnDim});
  }
};

} // namespace

const FamilyEntry Phi3Family{{"phi3"}, "phi3", makeFamily<Phi3>, /*publishedCode=*/"phi3"};

} // namespace ingot
