// Mistral and Ministral: Llama with a sliding window. Mistral Small 3.1 and later, and Ministral 3,
// are such models within a multimodal one.
#include "compiler/frontend/families/Llama.h"
#include "runtime/support/Limits.h"

#include <cmath>

namespace ingot {
namespace {

class Mistral : public Llama {
protected:
  static ModelConfig usualSizes() {
    ModelConfig usual = defaults();
    usual.ffnDim = 14336;
    usual.kvHeads = 8;
    usual.contextLength = 131072;
    return usual;
  }

  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig config = readBasics(json, usualSizes());
    // Unlike Qwen's, this window applies whatever "use_sliding_window" says.
    json.setWindows(config, json.window(4096), [](int64_t) { return true; });
    return config;
  }
};

/// Ministral 3 multiplies its queries by 1 + beta log(1 + floor(position / original context)),
/// which is looked up in a table of positions.
class Mistral3 final : public Mistral {
  ModelConfig readMinistral3(ConfigJson &json) {
    ModelConfig usual = usualSizes();
    usual.layers = 34;
    usual.headDim = 128;
    usual.vocabSize = 131072;
    usual.contextLength = 262144;
    usual.normEpsilon = 1e-5F;
    ModelConfig config = json.sizes(usual);
    config.activation = json.activation("hidden_act", "silu");
    json.setWindows(config, json.window(0), [](int64_t) { return true; });

    constexpr std::string_view Beta = "llama_4_scaling_beta";
    RopeJson rope = json.ropeSettings(config);
    rope.idleKeys = {Beta, "max_position_embeddings"};
    originalContext =
        rope.parameters["original_max_position_embeddings"].count(limits::MaxModelContext);
    setRope(config, json.rope(rope));
    beta = static_cast<float>(rope.parameters[Beta].number().value_or(0));
    return config;
  }

  ModelConfig readConfig(ConfigJson &json) override {
    if (json.modelType == "mistral3")
      json.enterText(/*usuallyTies=*/true);
    const JsonValue typeKey = json["model_type"];
    const std::string type = typeKey.string("mistral");
    if (type != "mistral" && type != "ministral" && type != "ministral3")
      typeKey.refuse("is ", quote(type), ", which is not implemented");
    return type == "ministral3" ? readMinistral3(json) : Mistral::readConfig(json);
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = readBasics(keys);
    // It stands for "mscale_all_dim". Like llama.cpp, this takes the missing "mscale" to be 1.
    if (const float weight = keys.factor("rope.scaling.yarn_log_multiplier", 0); weight != 0)
      config.rope.amplitude /=
          static_cast<float>(yarnAmplitude(keys.factor("rope.scaling.factor"), weight));
    beta = keys.factor("attention.temperature_scale", 0);
    if (beta != 0)
      originalContext =
          keys.count("rope.scaling.original_context_length", 1, limits::MaxModelContext);
    return config;
  }

  void mapTensors(TensorMap &t) const override {
    Mistral::mapTensors(t);
    if (beta == 0)
      return;
    const int64_t positions = std::max(t.config.contextLength, t.config.rope.longestContext);
    std::vector<float> factors(positions);
    for (int64_t position = 0; position < positions; ++position) {
      const int64_t contexts = position / originalContext;
      factors[position] = 1 + beta * std::log1p(static_cast<float>(contexts));
    }
    t.define("positions", std::move(factors), positions);
  }

  void prepareHeads(ModelBuilder &m, Heads &heads, Value angles) const override {
    Mistral::prepareHeads(m, heads, angles);
    if (beta != 0)
      heads.q = m.mul("q_scaled", heads.q,
                      m.spread("q_factors", m.embedPositions(), m.config.queryDim()));
  }

  float beta = 0;
  int64_t originalContext = 0;
};

} // namespace

const FamilyEntry MistralFamily{{"mistral", "ministral"}, "", makeFamily<Mistral>};
const FamilyEntry Mistral3Family{{"mistral3", "ministral3"}, "mistral3", makeFamily<Mistral3>};

} // namespace ingot
