// gpt-oss: experts with biases and a clamped gate, and attention with sinks, of which every other
// layer slides.
#include "compiler/frontend/families/Llama.h"

#include <cmath>

namespace ingot {
namespace {

constexpr float Limit = 7;
/// The gate is x * sigmoid(Steepness * x).
constexpr float Steepness = 1.702F;

class GptOss final : public Llama {
  ModelConfig readConfig(ConfigJson &json) override {
    qkvBias = outputBias = json["attention_bias"].flag(true);
    if (json["swiglu_limit"].positive(Limit) != Limit)
      json["swiglu_limit"].refuse("other than 7 is not implemented, as transformers ignores it");
    ModelConfig config = json.sizes({.dim = 2880,
                                     .ffnDim = 2880,
                                     .layers = 36,
                                     .heads = 64,
                                     .kvHeads = 8,
                                     .headDim = 64,
                                     .vocabSize = 201088,
                                     .contextLength = 131072,
                                     .normEpsilon = 1e-5F});
    json.setWindows(config, json.window(128), [](int64_t layer) { return layer % 2 == 0; });
    json.readMixture(config, {.experts = 128, .chosen = 4});
    const RopeJson rope = json.ropeSettings(config, /*base=*/150000);
    setRope(config,
            rope.parameters
                ? json.rope(rope)
                : yarnRope(rope.rope, {.factor = 32, .originalContext = 4096, .truncate = false}));
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsExperts = true;
    keys.truncatesYarn = false;
    ModelConfig config = readBasics(keys);
    keys.setWindows(config, keys.window(128), /*period=*/2);
    return config;
  }

  void mapLayer(TensorMap &t) const override {
    t.rmsNorm("attention_norm", {"input_layernorm", "attn_norm"});
    t.rmsNorm("ffn_norm", {"post_attention_layernorm", "post_attention_norm"});
    mapAttention(t);
    t.vector("sinks", {"self_attn.sinks", "attn_sinks.weight"}, t.config.heads);

    const int64_t dim = t.config.dim;
    const int64_t experts = t.config.mixture.experts;
    const int64_t width = t.config.mixture.ffnDim;
    t.linear("router", {"mlp.router", "ffn_gate_inp"}, {experts, dim, /*hasBias=*/true});
    if (t.naming == Naming::Gguf) {
      t.stackedExperts("gate", {.gguf = "ffn_gate_exps.weight"}, {width, dim, true},
                       {.gguf = "ffn_gate_exps.bias"});
      t.stackedExperts("up", {.gguf = "ffn_up_exps.weight"}, {width, dim, true},
                       {.gguf = "ffn_up_exps.bias"});
    } else {
      // Even outputs are the gate's.
      t.stackedExperts("gate_up", {"mlp.experts.gate_up_proj"},
                       {2 * width, dim, true, /*isTransposed=*/true},
                       {"mlp.experts.gate_up_proj_bias"});
      t.split("gate_up", {{"gate", experts * width}, {"up", experts * width}}, experts * width);
    }
    t.stackedExperts("down", {"mlp.experts.down_proj", "ffn_down_exps.weight"},
                     {dim, width, true, /*isTransposed=*/true},
                     {"mlp.experts.down_proj_bias", "ffn_down_exps.bias"});
    // The model adds 1 to the clamped up. Here its bias and its bounds have that.
    t.addOne("up.bias");
  }

  ModelBuilder::Scores scoresOf(ModelBuilder &m) const override {
    return {.sinks = m.vector("sinks")};
  }

  Value feedForward(ModelBuilder &m, Value input) const override {
    const Value route = m.route(input);
    Value gate = m.experts("gate", input, route, Role::Other);
    Value up = m.experts("up", input, route, Role::Other);
    gate = m.scale("gate_steep", m.clamp("gate_clamp", gate, -INFINITY, Limit), Steepness);
    gate = m.scale("gate_level", m.activation("activation", gate, Activation::Silu), 1 / Steepness);
    up = m.clamp("up_clamp", up, 1 - Limit, 1 + Limit);
    return m.combine(m.experts("down", m.mul("gated", gate, up), route, Role::Down), route);
  }
};

} // namespace

const FamilyEntry GptOssFamily{{"gpt_oss"}, "gpt-oss", makeFamily<GptOss>};

} // namespace ingot
