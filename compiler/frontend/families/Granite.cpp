// Granite, dense or with experts: Llama with four multipliers. In Granite 4, most layers may have
// Mamba-2 in place of attention, and then the others have no RoPE.
#include "compiler/frontend/families/Llama.h"
#include "compiler/frontend/model/Mamba2.h"
#include "runtime/support/Limits.h"

namespace ingot {
namespace {

class Granite : public Llama {
protected:
  void readMultipliers(ConfigJson &json) {
    const auto factor = [&](const char *key) { return static_cast<float>(json[key].positive(1)); };
    embeddingFactor = factor("embedding_multiplier");
    scores.scale = factor("attention_multiplier");
    residualFactor = factor("residual_multiplier");
    logitDivisor = factor("logits_scaling");
  }

  ModelConfig readConfig(ConfigJson &json) override {
    readMultipliers(json);
    return Llama::readConfig(json);
  }

  /// Granite 4's files without Mamba pass for Granite 3's, and still have Mamba's sizes.
  ModelConfig readGguf(GgufKeys &keys) override {
    embeddingFactor = keys.factor("embedding_scale", 1);
    scores.scale = keys.positive("attention.scale");
    residualFactor = keys.factor("residual_scale", 1);
    logitDivisor = keys.factor("logit_scale");
    hasRope = keys.flag("rope.scaling.finetuned").value_or(true);
    keys.readsLists = keys.readsExperts = true;
    ModelConfig config = readBasics(keys);
    const int64_t shared =
        keys.count("expert_shared_feed_forward_length", 0, limits::MaxLayerWidth, 0);
    if (config.mixture.experts != 0)
      config.mixture.sharedDim = shared;
    else if (shared != 0)
      config.ffnDim = shared;
    if (!keys.integer("ssm.state_size"))
      return config;
    mamba = Mamba2::read(keys);
    const std::vector<int64_t> heads = keys.sizeOfLayers("attention.head_count_kv", config.layers);
    for (int64_t layer = 0; layer < config.layers; ++layer)
      if (heads[layer] == 0)
        config.recurrentLayers.insert(layer);
    return config;
  }

  void mapLayer(TensorMap &t) const override {
    if (t.layerRecurs()) {
      mapNorms(t);
      mamba.map(t, "mamba.");
      mapFeedForward(t);
    } else {
      Llama::mapLayer(t);
    }
  }

  void prepareHeads(ModelBuilder &m, Heads &heads, Value angles) const override {
    if (hasRope)
      Llama::prepareHeads(m, heads, angles);
  }

  ModelBuilder::Scores scoresOf(ModelBuilder &) const override { return scores; }

  Value forward(ModelBuilder &m) const override {
    const Value angles = m.ropeAngles("angles", m.config.rope);
    Value x = m.scale("input", m.embedTokens(), embeddingFactor);
    m.forEachLayer([&] {
      Value h = m.rmsNorm("attention_norm", x);
      h = m.layerRecurs() ? mamba.forward(m, h) : mixPositions(m, h, angles);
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
    ExpertNames first{"block_sparse_moe.router.layer", "block_sparse_moe."};
    first.shared = "shared_mlp.";
    ExpertNames later = first;
    later.router = "block_sparse_moe.router";
    return {first, later, {}};
  }

  Mamba2 mamba;
  bool hasRope = true;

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
};

class Granite4 final : public Granite {
  void readMamba(ConfigJson &json, const ModelConfig &config) {
    const JsonValue heads = json["mamba_n_heads"];
    const JsonValue taps = json["mamba_d_conv"];
    mamba = {.heads = heads.count(limits::MaxHeads, 128),
             .groups = json["mamba_n_groups"].count(limits::MaxHeads, 1),
             .stateDim = json["mamba_d_state"].count(limits::MaxHeadDim, 256),
             .taps = taps ? taps.integer(2, limits::MaxTaps) : 4,
             .activation = config.activation,
             .hasLinearBias = json["mamba_proj_bias"].flag(false),
             .hasConvolutionBias = json["mamba_conv_bias"].flag(true)};
    const int64_t width =
        json["mamba_expand"].count(limits::MaxLayerWidth / config.dim, 2) * config.dim;
    if (width % mamba.heads != 0)
      heads.refuse("must divide 'mamba_expand' times 'hidden_size'");
    mamba.headDim = width / mamba.heads;
    mamba.complete(json["time_step_limit"]);
  }

  ModelConfig readConfig(ConfigJson &json) override {
    readMultipliers(json);
    readAttentionBias(json);
    json.expect("normalization_function", "rmsnorm");
    ModelConfig config = readBasics(json, defaults());
    hasRope = json["position_embedding_type"].string("") == "rope";
    json.setRecurrentLayers(config, "linear_attention", [](int64_t) { return true; });
    if (!config.recurrentLayers.empty())
      readMamba(json, config);
    const int64_t shared = json["shared_intermediate_size"].count(limits::MaxLayerWidth, 1024);
    if (json.countOrZero("num_local_experts", limits::MaxExperts, 8) == 0)
      config.ffnDim = shared;
    else
      json.readMixture(config, {.experts = 8, .chosen = 2, .sharedDim = shared});
    return config;
  }

  /// Without experts, the shared block is the only one.
  void mapFeedForward(TensorMap &t) const override {
    if (t.layerHasExperts() || t.naming != Naming::HuggingFace) {
      Llama::mapFeedForward(t);
      return;
    }
    const int64_t width = t.config.ffnDim;
    t.linear("gate_up", {"shared_mlp.input_linear"}, {2 * width, t.config.dim});
    t.split("gate_up", {{"gate", width}, {"up", width}});
    t.linear("down", {"shared_mlp.output_linear"}, {t.config.dim, width});
  }
};

} // namespace

const FamilyEntry GraniteFamily{{"granite"}, "granite", makeFamily<Granite>};
const FamilyEntry GraniteMoeFamily{{"granitemoe"}, "granitemoe", makeFamily<GraniteMoe>};
const FamilyEntry Granite4Family{{"granitemoehybrid"}, "granitehybrid", makeFamily<Granite4>};

} // namespace ingot
