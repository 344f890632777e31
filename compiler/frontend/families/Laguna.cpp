// Laguna: experts that are routed by sigmoids, and attention with a softplus gate. Sliding layers
// have more heads than the others, and RoPE of their own.
#include "compiler/frontend/families/Llama.h"
#include "runtime/support/Limits.h"

namespace ingot {
namespace {

class Laguna final : public Llama {
  static RopeTable readRopeOf(ConfigJson &json, const ModelConfig &config, const char *layers) {
    const JsonValue own = json["rope_parameters"][layers];
    if (!own["rope_theta"])
      own["rope_theta"].refuse("is missing");
    if (!own["partial_rotary_factor"] && json["partial_rotary_factor"].positive(1) != 1)
      own["partial_rotary_factor"].refuse("is missing, and the config has one outside");
    RopeJson rope{own, {.width = config.headDim, .context = config.contextLength}, ropeTypeOf(own)};
    if (rope.type == "longrope")
      own.refuse("is LongRoPE, which is not implemented for this model type");
    json.readPartialRope(rope, 1);
    return json.rope(rope);
  }

  static bool slides(const ModelConfig &config) { return std::ranges::max(config.windows) != 0; }

  void checkHeads(const ModelConfig &config, const std::string &origin) const {
    if (std::ssize(headsOfLayers) != config.layers)
      fail(origin, ": ", headsOfLayers.size(), " numbers of heads are given for ", config.layers,
           " layers");
    for (ModelConfig layer = config; const int64_t heads : headsOfLayers) {
      layer.heads = heads;
      completeConfig(layer, origin);
    }
  }

  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig config = json.sizes({.dim = 2048,
                                     .ffnDim = 8192,
                                     .layers = 40,
                                     .heads = 48,
                                     .kvHeads = 8,
                                     .headDim = 128,
                                     .vocabSize = 100352,
                                     .contextLength = 131072,
                                     .normEpsilon = 1e-6F});
    config.activation = json.activation("hidden_act", "silu");
    readAttentionBias(json);
    json.setWindows(config, json.window(512), [](int64_t) { return false; });
    setRope(config, readRopeOf(json, config, "full_attention"));
    if (slides(config))
      slidingRope = readRopeOf(json, config, "sliding_attention");
    for (const JsonValue &heads : json["num_attention_heads_per_layer"].elements())
      headsOfLayers.push_back(heads.count(limits::MaxHeads));
    if (headsOfLayers.empty())
      headsOfLayers.assign(config.layers, config.heads);
    checkHeads(config, json.origin());
    const JsonValue gating = json["gating"];
    gatesByHead = gating.isString() ? gating.string() == "per-head" : gating.flag(true);

    json.expectFlag("moe_apply_router_weight_on_input", false);
    json.expectFlag("norm_topk_prob", true);
    json.expectFlag("swa_attention_sink_enabled", false);
    const JsonValue cap = json["moe_router_logit_softcapping"];
    const SigmoidRouting routing{
        .scale = static_cast<float>(json["moe_routed_scaling_factor"].positive(1)),
        .softcap = static_cast<float>(cap.number() == 0 ? 0 : cap.positive(0))};
    json.readMixture(config, {.experts = 256,
                              .chosen = 8,
                              .ffnDim = 512,
                              .denseLayers = namedDenseLayers(json, config.layers),
                              .sigmoid = routing,
                              .sharedDim = json["shared_expert_intermediate_size"].count(
                                  limits::MaxLayerWidth, 512)});
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsExperts = keys.readsLists = keys.readsYarnAmplitude = true;
    ModelConfig config = keys.sizes();
    headsOfLayers = keys.sizeOfLayers("attention.head_count", config.layers);
    checkHeads(config, keys.origin());
    gatesByHead = keys.rowsOf("blk.0.attn_gate.weight") == headsOfLayers.front();
    RopeBase rope = keys.ropeBase(config);
    rope.width = keys.count("rope.dimension_count", 2, config.headDim);
    setRope(config, keys.scaledRope(rope));

    // Unless the file lists them, every fourth layer is a full one, from the first on.
    constexpr int64_t Period = 4;
    const bool isListed = keys.numbers("attention.sliding_window_pattern").size() > 1;
    keys.setWindows(config, keys.window(), Period);
    if (!isListed) {
      const int64_t period = keys.count("attention.sliding_window_pattern", 1, INT32_MAX, Period);
      for (int64_t layer = 0; layer < config.layers; ++layer)
        config.windows[layer] = layer % period == 0 ? 0 : keys.window();
    }
    rope.base = keys.factor("rope.freq_base_swa", rope.base);
    rope.width = keys.count("rope.dimension_count_swa", 2, config.headDim, rope.width);
    slidingRope = plainRope(rope);
    checkRope(slidingRope, rope.width, keys.origin());
    readSigmoidRouting(keys, config, {}, /*normalizes=*/false);
    return config;
  }

  std::vector<ExpertNames> expertNames() const override {
    return {{.choiceBias = "mlp.experts.e_score_correction_bias", .shared = "mlp.shared_expert."},
            {}};
  }

  void mapLayer(TensorMap &t) const override {
    const ModelConfig &config = t.config;
    const int64_t heads = headsOfLayers[t.layerNumber()];
    const int64_t queries = heads * config.headDim;
    mapNorms(t);
    t.linear("q", {"self_attn.q_proj", "attn_q"}, {queries, config.dim, qkvBias});
    t.linear("k", {"self_attn.k_proj", "attn_k"}, {config.keyDim(), config.dim, qkvBias});
    t.linear("v", {"self_attn.v_proj", "attn_v"}, {config.keyDim(), config.dim, qkvBias});
    t.linear("g", {"self_attn.g_proj", "attn_gate"}, {gatesByHead ? heads : queries, config.dim});
    t.linear("o", {"self_attn.o_proj", "attn_output"}, {config.dim, queries, outputBias});
    t.rmsNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, config.headDim);
    t.rmsNorm("k_norm", {"self_attn.k_norm", "attn_k_norm"}, config.headDim);
    mapFeedForward(t);
  }

  Value mixPositions(ModelBuilder &m, Value input, Value angles) const override {
    Value q = m.linear("q", input);
    Value k = m.linear("k", input);
    const Value v = m.linear("v", input, Role::Values);
    Value gate = m.activation("g_softplus", m.linear("g", input), Activation::Softplus);
    q = m.rope("q_rope", m.rmsNorm("q_norm", q), angles);
    k = m.rope("k_rope", m.rmsNorm("k_norm", k), angles);
    const Value mixed = m.attention(q, k, v);
    if (gatesByHead)
      gate = m.spread("g_spread", gate, m.width(q));
    return m.linear("o", m.mul("attention_gated", mixed, gate));
  }

  Value forward(ModelBuilder &m) const override {
    const Value full = m.ropeAngles("angles", m.config.rope);
    const Value sliding = slides(m.config) ? m.ropeAngles("sliding_angles", slidingRope) : full;
    Value x = m.embedTokens();
    m.forEachLayer([&] {
      const Value h = m.rmsNorm("attention_norm", x);
      x = m.add("attention_residual", x, mixPositions(m, h, m.layerSlides() ? sliding : full));
      x = m.add("ffn_residual", x, feedForward(m, m.rmsNorm("ffn_norm", x)));
    });
    return x;
  }

  std::vector<int64_t> headsOfLayers;
  RopeTable slidingRope;
  /// Whether a head has one gate, and not one for each value.
  bool gatesByHead = true;
};

} // namespace

const FamilyEntry LagunaFamily{
    {"laguna"}, "laguna", makeFamily<Laguna>, /*publishedCode=*/"laguna"};

} // namespace ingot
