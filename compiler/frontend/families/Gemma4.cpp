// Gemma 4. Its layers of full attention have larger heads, its last layers read the caches of
// earlier ones, and each layer may get an embedding of its own, and experts beside its dense block.
#include "compiler/frontend/families/Gemma4.h"

#include "compiler/frontend/families/Llama.h"
#include "compiler/frontend/model/Experts.h"
#include "runtime/support/Limits.h"

#include <array>
#include <cmath>

namespace ingot {
namespace {

float root(int64_t value) { return static_cast<float>(std::sqrt(value)); }

class Gemma4 final : public Llama {
  /// transformers writes the sizes of full layers under their numbers, and reads either spelling.
  void readHeads(ConfigJson &json, ModelConfig &config, bool keysAreValues) {
    const JsonValue byLayer = json["per_layer_config"];
    std::map<int64_t, JsonValue> overrides;
    for (const std::string &key : byLayer.keys()) {
      const JsonValue own = overrides[std::strtoll(key.c_str(), nullptr, 10)] = byLayer[key];
      for (const std::string &name : own.keys())
        if (name != "head_dim" && name != "num_key_value_heads")
          own[name].refuse("is not implemented for a single layer");
    }
    std::optional<int64_t> fullHeadDim;
    for (int64_t layer = 0; layer < config.layers; ++layer) {
      const bool isFull = config.windows[layer] == 0;
      int64_t headDim = overrides[layer]["head_dim"].count(limits::MaxHeadDim, config.headDim);
      kvHeads.push_back(
          overrides[layer]["num_key_value_heads"].count(config.heads, config.kvHeads));
      if (isFull && byLayer.isMissing()) {
        headDim = json["global_head_dim"].count(limits::MaxHeadDim, 512);
        if (keysAreValues)
          kvHeads.back() = json["num_global_key_value_heads"].count(config.heads, config.kvHeads);
      }
      if (isFull && !fullHeadDim)
        fullHeadDim = headDim;
      if (headDim != (isFull ? *fullHeadDim : config.headDim))
        byLayer.refuse("gives layers of one type heads of different sizes");
      headDims.push_back(headDim);
    }
  }

  /// Only in the sliding layers.
  static void letImagesSeeBothWays(ModelConfig &config) {
    for (int64_t layer = 0; layer < config.layers; ++layer)
      if (config.windows[layer] != 0)
        config.bothWaysLayers.insert(layer);
  }

  ModelConfig readConfig(ConfigJson &json) override {
    const bool tiesHead = json["tie_word_embeddings"].flag(true);
    // The 12B model takes pictures and sound without towers. Its text model is a plain dense one.
    const bool isUnified = json.modelType.starts_with("gemma4_unified");
    if (!json.modelType.ends_with("_text"))
      json.enter("text_config");
    ModelConfig config = json.sizes({.dim = 2304,
                                     .ffnDim = 9216,
                                     .layers = 30,
                                     .heads = 8,
                                     .kvHeads = 4,
                                     .headDim = 256,
                                     .vocabSize = 262144,
                                     .contextLength = isUnified ? 262144 : 131072,
                                     .normEpsilon = 1e-6F});
    config.tiesHead = tiesHead;
    config.activation = json.activation("hidden_activation", "gelu_pytorch_tanh");
    readAttentionBias(json);
    logitCap = json.unlessNull("final_logit_softcapping", 0);
    const JsonValue both = json["use_bidirectional_attention"];
    if (both.string("vision") != "vision")
      both.refuse("is ", quote(both.string()), "; only causal attention is implemented");
    gemma4::readWindows(json, config, isUnified ? 1024 : 512);
    if (config.windows.back() != 0)
      json["layer_types"].refuse("must end with 'full_attention'");
    if (both || (isUnified && both.isMissing()))
      letImagesSeeBothWays(config);
    fullLayersLackValues = json["attention_k_eq_v"].flag(false);
    readHeads(json, config, *fullLayersLackValues);
    slidingRope = gemma4::readRope(json, config, headDims.back());

    const JsonValue shared = json["num_kv_shared_layers"];
    firstSharing = config.layers - (shared ? shared.integer(0, config.layers - 1) : 0);
    ffnDims.assign(config.layers, config.ffnDim);
    if (json["use_double_wide_mlp"].flag(false))
      std::fill(ffnDims.begin() + firstSharing, ffnDims.end(), 2 * config.ffnDim);
    const JsonValue width = json["hidden_size_per_layer_input"];
    layerInputDim = width.isMissing() && !isUnified ? 256 : 0;
    if (width)
      layerInputDim = width.integer(0, limits::MaxLayerWidth / config.layers);
    const JsonValue rows = json["vocab_size_per_layer_input"];
    layerVocabSize =
        layerInputDim == 0 ? config.vocabSize : rows.count(limits::MaxVocabSize, 262144);
    if (layerVocabSize < config.vocabSize)
      rows.refuse("is less than 'vocab_size'");

    const JsonValue experts = json["num_experts"];
    if (json["enable_moe_block"].flag(false))
      config.mixture = {.experts = experts.count(limits::MaxExperts),
                        .chosen = json["top_k_experts"].count(limits::MaxExperts),
                        .ffnDim = json["moe_intermediate_size"].count(limits::MaxLayerWidth)};
    check(config, json.origin());
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsExperts = keys.readsLists = true;
    ModelConfig config = keys.sizes();
    config.activation = Activation::GeluTanh;
    logitCap = keys.factor("final_logit_softcapping", 0);
    keys.setWindows(config, keys.window(), /*period=*/6);
    slidingRope = gemma4::readRope(keys, config);
    const int64_t slidingHeadDim = keys.count("attention.key_length_swa", 2, limits::MaxHeadDim);
    for (const int64_t window : config.windows)
      headDims.push_back(window != 0 ? slidingHeadDim : config.headDim);

    kvHeads = keys.sizeOfLayers("attention.head_count_kv", config.layers);
    ffnDims = keys.sizeOfLayers("feed_forward_length", config.layers);
    firstSharing =
        config.layers - keys.count("attention.shared_kv_layers", 0, config.layers - 1, 0);
    layerInputDim =
        keys.count("embedding_length_per_layer_input", 0, limits::MaxLayerWidth / config.layers, 0);
    layerVocabSize = config.vocabSize;
    // The file does not say. Of the published models, those with an embedding for each layer are
    // causal throughout.
    if (layerInputDim == 0)
      letImagesSeeBothWays(config);
    check(config, keys.origin());
    return config;
  }

  void check(ModelConfig &config, const std::string &origin) const {
    completeConfig(config, origin);
    const auto own = std::span(config.windows).first(firstSharing);
    for (int64_t layer = 0; layer < config.layers; ++layer) {
      if (kvHeads[layer] == 0 || config.heads % kvHeads[layer] != 0)
        fail(origin, ": ", config.heads, " heads cannot share ", kvHeads[layer],
             " key-value heads evenly");
      if (std::ranges::count(own, config.windows[layer]) == 0)
        fail(origin, ": layer ", layer, " is to share a cache, but no layer of its type has one");
    }
  }

  void mapTensors(TensorMap &t) const override {
    t.embeddingAndHead({"model.embed_tokens", "token_embd"}, {"lm_head", "output"});
    if (const int64_t width = t.config.layers * layerInputDim; width != 0) {
      t.table("layer_embedding", {"model.embed_tokens_per_layer", "per_layer_token_embd"},
              layerVocabSize, width);
      t.linear("layer_projection", {"model.per_layer_model_projection", "per_layer_model_proj"},
               {width, t.config.dim});
      t.rmsNorm("layer_projection_norm", {"model.per_layer_projection_norm", "per_layer_proj_norm"},
                layerInputDim);
    }
    t.forEachLayer({"model.layers", "blk"}, [&] { mapLayer(t); });
    t.rmsNorm("norm", {"model.norm", "output_norm"});
  }

  void mapLayer(TensorMap &t) const override {
    const int64_t dim = t.config.dim;
    t.rmsNorm("attention_norm", {"input_layernorm", "attn_norm"});
    mapHeads(t);
    t.rmsNorm("post_attention_norm", {"post_attention_layernorm", "post_attention_norm"});
    t.rmsNorm("ffn_norm", {"pre_feedforward_layernorm", "ffn_norm"});
    const std::string prefix = t.layerHasExperts() ? "shared_" : "";
    const int64_t ffnDim = ffnDims[t.layerNumber()];
    t.linear(prefix + "gate", {"mlp.gate_proj", "ffn_gate"}, {ffnDim, dim});
    t.linear(prefix + "up", {"mlp.up_proj", "ffn_up"}, {ffnDim, dim});
    t.linear(prefix + "down", {"mlp.down_proj", "ffn_down"}, {dim, ffnDim});
    if (t.layerHasExperts())
      mapMixture(t);
    t.rmsNorm("post_ffn_norm", {"post_feedforward_layernorm", "post_ffw_norm"});
    if (layerInputDim != 0) {
      t.linear("input_gate", {"per_layer_input_gate", "inp_gate"}, {layerInputDim, dim});
      t.linear("input_out", {"per_layer_projection", "proj"}, {dim, layerInputDim});
      t.rmsNorm("post_input_norm", {"post_per_layer_input_norm", "post_norm"});
    }
    const float scale = t.values({"layer_scalar", "layer_output_scale.weight"}, 1).front();
    t.define("output_scale", std::vector(dim, scale));
  }

  void mapHeads(TensorMap &t) const {
    const ModelConfig &config = t.config;
    const int64_t layer = t.layerNumber();
    const int64_t headDim = headDims[layer];
    t.linear("q", {"self_attn.q_proj", "attn_q"}, {config.heads * headDim, config.dim, qkvBias});
    t.rmsNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, headDim);
    t.linear("o", {"self_attn.o_proj", "attn_output"},
             {config.dim, config.heads * headDim, outputBias});
    if (layer >= firstSharing) {
      // Some files have tensors for them all the same.
      for (const char *end : {".weight", ".bias"})
        for (const auto &[huggingFace, gguf] :
             {std::pair("k_proj", "k"), {"v_proj", "v"}, {"k_norm", "k_norm"}})
          t.ignore({concat("self_attn.", huggingFace, end), concat("attn_", gguf, end)});
      return;
    }
    const TensorMap::Linear shape{kvHeads[layer] * headDim, config.dim, qkvBias};
    t.linear("k", {"self_attn.k_proj", "attn_k"}, shape);
    t.rmsNorm("k_norm", {"self_attn.k_norm", "attn_k_norm"}, headDim);
    const StoredName values{"self_attn.v_proj", "attn_v"};
    if (config.windows[layer] != 0 || !fullLayersLackValues.value_or(!t.has(values)))
      t.linear("v", values, shape);
    t.define("v_norm", std::vector(headDim, 1.0F));
  }

  static void mapMixture(TensorMap &t) {
    const Mixture &mixture = t.config.mixture;
    mapExperts(t, {{.router = "router.proj", .block = ""}});
    t.vector("router_norm", {"router.scale", "ffn_gate_inp.scale"}, t.config.dim);
    std::vector<float> scales;
    for (const float scale :
         t.values({"router.per_expert_scale", "ffn_down_exps.scale"}, mixture.experts))
      scales.insert(scales.end(), mixture.ffnDim, scale);
    t.define("expert_scales", std::move(scales));
    t.rmsNorm("post_shared_norm", {"post_feedforward_layernorm_1", "post_ffw_norm_1"});
    t.rmsNorm("experts_norm", {"pre_feedforward_layernorm_2", "pre_ffw_norm_2"});
    t.rmsNorm("post_experts_norm", {"post_feedforward_layernorm_2", "post_ffw_norm_2"});
  }

  /// `latest` has the keys and values of the last layer of this type that has its own.
  Value attend(ModelBuilder &m, Value input, Value angles, Heads &latest) const {
    const int64_t headDim = headDims[m.layer()];
    Value q = m.linear("q", input);
    if (m.layer() < firstSharing) {
      const Value k = m.linear("k", input);
      const Value v = m.has("v") ? m.linear("v", input, Role::Values) : k;
      latest.k = m.rope("k_rope", m.rmsNorm("k_norm", k), angles, headDim);
      latest.v = m.rmsNorm("v_norm", v);
    }
    q = m.rope("q_rope", m.rmsNorm("q_norm", q), angles, headDim);
    return m.linear("o", m.attention(q, latest.k, latest.v, {.scale = 1, .headDim = headDim}));
  }

  /// It takes the residual stream, of which each block makes a norm of its own.
  Value denseAndExperts(ModelBuilder &m, Value x) const {
    const Value input = m.rmsNorm("ffn_norm", x);
    if (!m.layerHasExperts())
      return feedForward(m, input);
    const Value dense = m.rmsNorm("post_shared_norm", sharedExpert(m, input));
    const Value route =
        m.route(m.scale("router_input", m.rmsNorm("router_norm", x), 1 / root(m.config.dim)));
    const Value h = m.rmsNorm("experts_norm", x);
    const Value gate = m.activation(m.experts("gate", h, route, Role::Other));
    Value gated = m.mul("gated", gate, m.experts("up", h, route, Role::Other));
    gated = m.mul("scaled", gated, m.ofExperts("expert_scales", route));
    const Value mixed = m.combine(m.experts("down", gated, route, Role::Down), route);
    return m.add("ffn_sum", dense, m.rmsNorm("post_experts_norm", mixed));
  }

  /// Those of all layers, side by side.
  Value layerInputs(ModelBuilder &m, Value x) const {
    const Value own =
        m.scale("layer_embedding_scale", m.embedTokens("layer_embedding"), root(layerInputDim));
    Value h =
        m.scale("layer_projection_scale", m.linear("layer_projection", x), 1 / root(m.config.dim));
    h = m.add("layer_sum", m.rmsNorm("layer_projection_norm", h), own);
    return m.scale("layer_inputs", h, 1 / root(2));
  }

  Value addLayerInput(ModelBuilder &m, Value x, Value inputs) const {
    const Value own = m.slice("input", inputs, m.layer() * layerInputDim, layerInputDim);
    const Value gate =
        m.activation("input_activation", m.linear("input_gate", x), m.config.activation);
    const Value h = m.linear("input_out", m.mul("input_gated", gate, own));
    return m.add("input_residual", x, m.rmsNorm("post_input_norm", h));
  }

  Value forward(ModelBuilder &m) const override {
    const std::array angles = {m.ropeAngles("angles", m.config.rope),
                               m.ropeAngles("sliding_angles", slidingRope)};
    std::array<Heads, 2> latest;
    Value x = withImages(m, m.scale("input", m.embedTokens(), root(m.config.dim)));
    const Value inputs = layerInputDim != 0 ? layerInputs(m, x) : Value();
    m.forEachLayer([&] {
      const size_t type = m.layerSlides() ? 1 : 0;
      const Value h = attend(m, m.rmsNorm("attention_norm", x), angles[type], latest[type]);
      x = m.add("attention_residual", x, m.rmsNorm("post_attention_norm", h));
      x = m.add("ffn_residual", x, m.rmsNorm("post_ffn_norm", denseAndExperts(m, x)));
      x = m.gain("output_scale", layerInputDim != 0 ? addLayerInput(m, x, inputs) : x);
    });
    return x;
  }

  Value finishLogits(ModelBuilder &m, std::string_view name, Value logits) const override {
    return m.softcap(name, logits, logitCap);
  }

  RopeTable slidingRope;
  /// For each layer.
  std::vector<int64_t> headDims;
  std::vector<int64_t> kvHeads;
  std::vector<int64_t> ffnDims;
  int64_t firstSharing = 0;
  int64_t layerInputDim = 0;
  int64_t layerVocabSize = 0;
  /// Whether their keys also serve as values. Of a GGUF file, only the tensors tell.
  std::optional<bool> fullLayersLackValues;
  float logitCap = 0;
};

} // namespace

RopeTable gemma4::readRope(ConfigJson &json, ModelConfig &config, int64_t fullHeadDim) {
  ModelConfig full = config;
  full.headDim = fullHeadDim;
  RopeTable sliding = json.slidingLayersRope(config, 1e4);
  const JsonValue usual = JsonValue::parse(
      R"({"rope_type": "proportional", "partial_rotary_factor": 0.25})", json.origin());
  setRope(config,
          json["rope_parameters"]
              ? json.fullLayersRope(full, 1e6)
              : json.rope({usual, {1e6, full.headDim, config.contextLength}, "proportional"}));
  return sliding;
}

RopeTable gemma4::readRope(GgufKeys &keys, ModelConfig &config) {
  setRope(config, keys.scaledRope(keys.ropeBase(config)));
  const int64_t slidingHeadDim = keys.count("attention.key_length_swa", 2, limits::MaxHeadDim);
  keys.expect("attention.value_length_swa", static_cast<double>(slidingHeadDim));
  keys.expect("rope.dimension_count_swa", static_cast<double>(slidingHeadDim));
  return plainRope({keys.factor("rope.freq_base_swa", 1e4), slidingHeadDim});
}

void gemma4::readWindows(ConfigJson &json, ModelConfig &config, int64_t usualWindow) {
  json.setWindows(config, json.window(usualWindow), [&](int64_t layer) {
    return (layer + 1) % 6 != 0 && layer + 1 != config.layers;
  });
}

const FamilyEntry Gemma4Family{{"gemma4_text", "gemma4", "gemma4_unified_text", "gemma4_unified"},
                               "gemma4",
                               makeFamily<Gemma4>};

} // namespace ingot
