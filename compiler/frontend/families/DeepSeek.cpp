// DeepSeek V3 and R1, and GLM-4.7-Flash: latent attention, and experts that are routed by sigmoids.
//
// A position's keys and values all derive from one latent row, each head's by a matrix of its own.
// Those matrices are applied to the query and to the result in its place: q . (K c) is (K' q) . c.
// So all heads attend to the latent itself, and the cache holds nothing else but the small part of
// the key that RoPE turns.
#include "compiler/frontend/families/Llama.h"
#include "runtime/support/Limits.h"

#include <cmath>

namespace ingot {
namespace {

/// The config's `headDim` is the part of a head that turns.
class DeepSeek : public Llama {
protected:
  struct Latents {
    int64_t queryRank = 1536; ///< 0 if queries come straight from the input.
    int64_t rank = 512;
    int64_t stillDim = 128; ///< The part of a key that does not turn.
    int64_t valueDim = 128;
  };

  struct Defaults {
    ModelConfig sizes;
    Mixture mixture;
    SigmoidRouting routing;
    Latents latents;
  };

  virtual Defaults defaultsFor(ConfigJson &json) const {
    const int64_t dense = json.countOrZero("first_k_dense_replace", limits::MaxLayers, 3);
    return {{.dim = 7168,
             .ffnDim = 18432,
             .layers = 61,
             .heads = 128,
             .headDim = 64,
             .vocabSize = 129280,
             .contextLength = 4096,
             .normEpsilon = 1e-6F},
            {.experts = 256, .chosen = 8, .ffnDim = 2048, .denseLayers = leadingLayers(dense)},
            {.scale = 2.5F, .epsilon = 1e-20F, .groups = 8, .keptGroups = 4}};
  }

  /// YaRN scales all of a score, and not only the part that turns.
  void complete(const ModelConfig &config, double yarnFactor, const std::string &origin) {
    constexpr int64_t Alignment = 32; // Each head's matrix starts a panel.
    if (latents.rank % Alignment != 0 || latents.stillDim % Alignment != 0 ||
        latents.valueDim % Alignment != 0 || latents.stillDim <= 0)
      fail(origin, ": latent attention needs sizes that are multiples of ", Alignment,
           ", and these are ", latents.rank, ", ", latents.stillDim, " and ", latents.valueDim);
    scores = {.scale = static_cast<float>(yarnFactor * yarnFactor /
                                          std::sqrt(latents.stillDim + config.headDim)),
              .headDim = config.headDim + latents.rank};
  }

  ModelConfig readConfig(ConfigJson &json) override {
    const Defaults usual = defaultsFor(json);
    ModelConfig config = json.sizes(usual.sizes);
    config.headDim = json["qk_rope_head_dim"].count(limits::MaxHeadDim, 64);
    config.kvHeads = 1;
    config.activation = json.activation("hidden_act", "silu");
    readAttentionBias(json);
    latents = {json.countOrZero("q_lora_rank", limits::MaxLayerWidth, usual.latents.queryRank),
               json["kv_lora_rank"].count(limits::MaxHeadDim, usual.latents.rank),
               json["qk_nope_head_dim"].count(limits::MaxHeadDim, usual.latents.stillDim),
               json["v_head_dim"].count(limits::MaxHeadDim, usual.latents.valueDim)};
    hasAdjacentPairs = json["rope_interleave"].flag(json["rope_interleave"].isMissing());
    const RopeJson rope = json.ropeSettings(config);
    setRope(config, json.rope(rope));
    const JsonValue weight = rope.parameters["mscale_all_dim"];
    complete(config,
             weight && rope.type != "default"
                 ? yarnAmplitude(rope.parameters["factor"].positive(), weight.positive())
                 : 1,
             json.origin());

    json.readMixture(config, usual.mixture);
    readSigmoidRouting(json, config, usual.routing);
    config.mixture.sharedDim =
        json.countOrZero("n_shared_experts", limits::MaxExperts, 1) * config.mixture.ffnDim;
    config.predictionLayers = json.countOrZero("num_nextn_predict_layers", limits::MaxLayers, 1);
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsExperts = keys.readsValueLength = true;
    ModelConfig config = keys.sizes();
    keys.readPredictionLayers(config);
    // Only routing by sigmoids has a bias, and the first files of GLM say nothing else of it.
    if (keys.rowsOf(concat("blk.", config.layers - 1, ".exp_probs_b.bias")) == 0)
      fail(keys.origin(), ": this model routes as DeepSeek V2 does, which is not implemented");
    readSigmoidRouting(keys, config, {.epsilon = 1e-20F}, /*normalizes=*/false);

    // In older files, the plain keys have the sizes of a head before the matrices are absorbed.
    const int64_t keyDim =
        keys.count("attention.key_length_mla", 1, limits::MaxHeadDim, config.headDim);
    const int64_t valueDim = keys.count("attention.value_length", 1, limits::MaxHeadDim);
    config.headDim = keys.count("rope.dimension_count", 2, keyDim);
    config.kvHeads = 1;
    latents = {keys.count("attention.q_lora_rank", 0, limits::MaxLayerWidth, 0),
               keys.count("attention.kv_lora_rank", 1, limits::MaxHeadDim), keyDim - config.headDim,
               keys.count("attention.value_length_mla", 1, limits::MaxHeadDim, valueDim)};
    setRope(config, keys.scaledRope(keys.ropeBase(config)));
    // It is a tenth of "mscale_all_dim". Like llama.cpp, this takes "mscale" to be the same.
    const double weight = 10.0 * keys.factor("rope.scaling.yarn_log_multiplier", 0);
    const double factor = keys.factor("rope.scaling.factor", 1);
    if (weight != 0)
      config.rope.amplitude /= static_cast<float>(yarnAmplitude(factor));
    complete(config, yarnAmplitude(factor, weight), keys.origin());
    return config;
  }

  void mapQueries(TensorMap &t) const {
    const ModelConfig &config = t.config;
    const int64_t still = config.heads * latents.stillDim;
    const int64_t width = still + config.queryDim();
    if (latents.queryRank == 0) {
      t.linear("q_whole", {"self_attn.q_proj", "attn_q"}, {width, config.dim});
    } else {
      t.linear("q_down", {"self_attn.q_a_proj", "attn_q_a"},
               {latents.queryRank, config.dim, qkvBias});
      t.rmsNorm("q_norm", {"self_attn.q_a_layernorm", "attn_q_a_norm"}, latents.queryRank);
      t.linear("q_whole", {"self_attn.q_b_proj", "attn_q_b"}, {width, latents.queryRank});
    }
    t.split("q_whole", {{"q", still}, {"q_turning", config.queryDim()}}, config.heads);
  }

  void mapLatents(TensorMap &t) const {
    const ModelConfig &config = t.config;
    const auto &[queryRank, rank, stillDim, valueDim] = latents;
    t.linear("kv_down", {"self_attn.kv_a_proj_with_mqa", "attn_kv_a_mqa"},
             {rank + config.headDim, config.dim, qkvBias});
    t.split("kv_down", {{"latent", rank}, {"k_turning", config.headDim}});
    t.rmsNorm("latent_norm", {"self_attn.kv_a_layernorm", "attn_kv_a_norm"}, rank);
    if (t.naming == Naming::Gguf && t.has({.gguf = "attn_k_b"})) {
      t.stacked("k", {.gguf = "attn_k_b.weight"}, config.heads, {rank, stillDim});
      t.stacked("v", {.gguf = "attn_v_b.weight"}, config.heads, {valueDim, rank});
      t.ignore({.gguf = "attn_kv_b.weight"});
      return;
    }
    const int64_t keys = config.heads * stillDim;
    const int64_t values = config.heads * valueDim;
    t.linear("kv_up", {"self_attn.kv_b_proj", "attn_kv_b"}, {keys + values, rank});
    t.split("kv_up", {{"k", keys}, {"v", values}}, config.heads);
    t.transpose("k", config.heads);
  }

  void mapDrafter(TensorMap &t) const override {
    ingot::mapDrafter(t, DrafterNames::after(t.config.layers), [&] { mapLayer(t); });
  }

  void mapLayer(TensorMap &t) const override {
    mapNorms(t);
    mapQueries(t);
    mapLatents(t);
    if (hasAdjacentPairs) {
      t.pairsToHalves("q_turning");
      t.pairsToHalves("k_turning");
    }
    t.linear("o", {"self_attn.o_proj", "attn_output"},
             {t.config.dim, t.config.heads * latents.valueDim, outputBias});
    mapFeedForward(t);
  }

  Value mixPositions(ModelBuilder &m, Value input, Value angles) const override {
    // transformers gives these two norms its default, whatever the config says.
    constexpr float Epsilon = 1e-6F;
    const int64_t heads = m.config.heads;
    const Value source =
        latents.queryRank == 0 ? input : m.rmsNorm("q_norm", m.linear("q_down", input), Epsilon);
    const Value latent = m.rmsNorm("latent_norm", m.linear("latent", input, Role::Values), Epsilon);
    Value k = m.join("k_joined", m.linear("k_turning", input), latent, 1);
    const Value absorbed = m.linearByHead("k", m.linear("q", source), Role::Other);
    Value q = m.join("q_joined", m.linear("q_turning", source), absorbed, heads);
    q = m.rope("q_rope", q, angles, scores.headDim);
    k = m.rope("k_rope", k, angles, scores.headDim);
    const Value mixed = m.slice("attention_latent", m.attention(q, k, k, scores), m.config.headDim,
                                latents.rank, heads);
    return m.linear("o", m.linearByHead("v", mixed, Role::Values));
  }

private:
  Latents latents;
  ModelBuilder::Scores scores;
  /// Whether RoPE's pairs are the outputs (2i, 2i + 1).
  bool hasAdjacentPairs = true;
};

class Glm4MoeLite final : public DeepSeek {
  Defaults defaultsFor(ConfigJson &json) const override {
    const int64_t layers = json["num_hidden_layers"].count(limits::MaxLayers, 47);
    return {
        {.dim = 2048,
         .ffnDim = 10240,
         .layers = layers,
         .heads = 20,
         .headDim = 64,
         .vocabSize = 154880,
         .contextLength = 202752,
         .normEpsilon = 1e-5F},
        {.experts = 64, .chosen = 4, .ffnDim = 1536, .denseLayers = namedDenseLayers(json, layers)},
        {.scale = 1.8F, .epsilon = 1e-20F},
        {.queryRank = 768, .stillDim = 192, .valueDim = 256}};
  }
};

} // namespace

const FamilyEntry DeepSeekFamily{
    {"deepseek_v3"}, "deepseek2", makeFamily<DeepSeek>, /*publishedCode=*/"deepseek"};
const FamilyEntry Glm4MoeLiteFamily{{"glm4_moe_lite"}, "", makeFamily<Glm4MoeLite>};

} // namespace ingot
