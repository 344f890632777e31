// SmolLM3: Llama with no RoPE in some layers.
#include "compiler/frontend/families/Llama.h"

namespace ingot {
namespace {

class SmolLm3 final : public Llama {
  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig config = readBasics(json,
                                    {.dim = 2048,
                                     .ffnDim = 11008,
                                     .layers = 36,
                                     .heads = 16,
                                     .kvHeads = 4,
                                     .vocabSize = 128256,
                                     .contextLength = 32768,
                                     .normEpsilon = 1e-6F,
                                     .tiesHead = true},
                                    /*ropeBase=*/2e6);
    readAttentionBias(json);
    ffnBias = json["mlp_bias"].flag(false);

    // Despite the key's name, a 1 means that the layer has RoPE.
    const JsonValue list = json["no_rope_layers"];
    const std::vector<JsonValue> entries = list.elements();
    if (list && std::ssize(entries) < config.layers)
      list.refuse("has ", entries.size(), " entries for ", config.layers, " layers");
    const int64_t period = json["no_rope_layer_interval"].count(INT32_MAX, 4);
    for (int64_t layer = 0; layer < config.layers; ++layer)
      hasRope.push_back(list ? entries[layer].integer(0, 1) == 1 : (layer + 1) % period != 0);

    const bool usesWindow = json["use_sliding_window"].flag(false);
    json.setWindows(config, json.window(0),
                    [&](int64_t layer) { return usesWindow && !hasRope[layer]; });
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = readBasics(keys);
    hasRope = keys.pattern("attention.rope_pattern", config.layers, /*period=*/4);
    return config;
  }

  void prepareHeads(ModelBuilder &m, Heads &heads, Value angles) const override {
    if (hasRope[m.layer()])
      Llama::prepareHeads(m, heads, angles);
  }

  std::vector<bool> hasRope;
};

} // namespace

const FamilyEntry SmolLm3Family{{"smollm3"}, "smollm3", makeFamily<SmolLm3>};

} // namespace ingot
