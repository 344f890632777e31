// Granite, dense or with experts: Llama with four multipliers.
#include "compiler/frontend/families/Llama.h"

namespace ingot {
namespace {

class Granite : public Llama {
protected:
  ModelConfig readConfig(ConfigJson &json) override {
    const auto factor = [&](const char *key) { return static_cast<float>(json[key].positive(1)); };
    embeddingFactor = factor("embedding_multiplier");
    scores.scale = factor("attention_multiplier");
    residualFactor = factor("residual_multiplier");
    logitDivisor = factor("logits_scaling");
    return Llama::readConfig(json);
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    embeddingFactor = keys.factor("embedding_scale", 1);
    scores.scale = keys.positive("attention.scale");
    residualFactor = keys.factor("residual_scale", 1);
    logitDivisor = keys.factor("logit_scale");
    keys.expect("rope.scaling.finetuned", 1); // To llama.cpp, false means a Granite without RoPE.
    return readBasics(keys);
  }

  Value forward(ModelBuilder &m) const override {
    const Value angles = m.ropeAngles("angles", m.config.rope);
    Value x = m.scale("input", m.embedTokens(), embeddingFactor);
    m.forEachLayer([&] {
      Value h = m.rmsNorm("attention_norm", x);
      Value q = m.linear("q", h);
      Value k = m.linear("k", h);
      const Value v = m.linear("v", h, Role::Values);
      q = m.rope("q_rope", q, angles);
      k = m.rope("k_rope", k, angles);
      h = m.linear("o", m.attention(q, k, v, scores));
      x = m.add("attention_residual", x, m.scale("attention_scale", h, residualFactor));

      h = feedForward(m, m.rmsNorm("ffn_norm", x));
      x = m.add("ffn_residual", x, m.scale("ffn_scale", h, residualFactor));
    });
    return x;
  }

  Value finishLogits(ModelBuilder &m, std::string_view name, Value logits) const override {
    return m.scale(name, logits, 1 / logitDivisor);
  }

  std::vector<ExpertNames> expertNames() const override {
    return {{"block_sparse_moe.router.layer", "block_sparse_moe."},
            {"block_sparse_moe.router", "block_sparse_moe."},
            {}};
  }

private:
  float embeddingFactor = 1;
  ModelBuilder::Scores scores;
  float residualFactor = 1;
  float logitDivisor = 1;
};

class GraniteMoe final : public Granite {
  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig config = Granite::readConfig(json);
    json.readMixture(config, {.experts = 8, .chosen = 2});
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsExperts = true;
    return Granite::readGguf(keys);
  }
};

} // namespace

const FamilyEntry GraniteFamily{{"granite"}, "granite", makeFamily<Granite>};
const FamilyEntry GraniteMoeFamily{{"granitemoe"}, "granitemoe", makeFamily<GraniteMoe>};

} // namespace ingot
