// LFM2 and 2.5, dense or with experts. Most layers have a short, gated convolution in place of
// attention.
#include "compiler/frontend/families/Llama.h"
#include "runtime/support/Limits.h"

namespace ingot {
namespace {

class Lfm2 : public Llama {
protected:
  virtual ModelConfig usualSizes() const {
    return {.dim = 2560,
            .ffnDim = 12288,
            .layers = 32,
            .heads = 32,
            .kvHeads = 8,
            .vocabSize = 65536,
            .contextLength = 128000,
            .normEpsilon = 1e-5F};
  }

  /// The config has the width before Llama's old rule is applied to it.
  virtual int64_t feedForwardWidth(ConfigJson &json, int64_t stated) const {
    int64_t width = json["block_ff_dim"].count(limits::MaxLayerWidth, stated);
    if (!json["block_auto_adjust_ff_dim"].flag(true))
      return width;
    width = 2 * width / 3;
    const JsonValue multiplier = json["block_ffn_dim_multiplier"];
    if (!multiplier && !multiplier.isMissing())
      return width;
    width = static_cast<int64_t>(std::min<double>(multiplier.positive(1) * width, INT32_MAX));
    const int64_t multiple = json["block_multiple_of"].count(limits::MaxLayerWidth, 256);
    return (width + multiple - 1) / multiple * multiple;
  }

  ModelConfig readConfig(ConfigJson &json) override {
    const bool tiesHead = json["tie_embedding"].flag(json["tie_word_embeddings"].flag(true));
    if (json.modelType == "lfm2_vl")
      json.enter("text_config");
    ModelConfig config = json.sizes(usualSizes());
    config.tiesHead = tiesHead;
    config.normEpsilon = static_cast<float>(json["norm_eps"].positive(1e-5));
    config.ffnDim = feedForwardWidth(json, config.ffnDim);
    completeConfig(config, json.origin());
    setRope(config, json.rope(json.ropeSettings(config, 1e6)));

    const JsonValue listed = json["full_attn_idxs"];
    std::set<int64_t> attending;
    for (const JsonValue &layer : listed.elements())
      attending.insert(layer.integer(0, INT32_MAX));
    json.setRecurrentLayers(config, "conv",
                            [&](int64_t layer) { return listed && !attending.contains(layer); });
    taps = json["conv_L_cache"] ? json["conv_L_cache"].integer(2, limits::MaxTaps) : 3;
    hasBiases = json["conv_bias"].flag(false);
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsLists = true;
    ModelConfig config = readBasics(keys);
    const std::vector<int64_t> kvHeads =
        keys.sizeOfLayers("attention.head_count_kv", config.layers);
    for (int64_t layer = 0; layer < config.layers; ++layer)
      if (kvHeads[layer] == 0)
        config.recurrentLayers.insert(layer);
    taps = keys.count("shortconv.l_cache", 2, limits::MaxTaps);
    return config;
  }

  void mapTensors(TensorMap &t) const override {
    t.embeddingAndHead({"model.embed_tokens", "token_embd"}, {"lm_head", "output"});
    t.forEachLayer({"model.layers", "blk"}, [&] { mapLayer(t); });
    t.rmsNorm("norm", {"model.embedding_norm", "token_embd_norm"});
  }

  void mapLayer(TensorMap &t) const override {
    const ModelConfig &config = t.config;
    const int64_t dim = config.dim;
    t.rmsNorm("attention_norm", {"operator_norm", "attn_norm"});
    if (t.layerRecurs()) {
      t.linear("in", {"conv.in_proj", "shortconv.in_proj"}, {3 * dim, dim, hasBiases});
      t.split("in", {{"b", dim}, {"c", dim}, {"x", dim}});
      t.convolution({{"conv", dim}}, {"conv.conv", "shortconv.conv"}, taps,
                    t.naming == Naming::Gguf ? t.holds({.gguf = "shortconv.conv.bias"})
                                             : hasBiases);
      t.linear("conv_out", {"conv.out_proj", "shortconv.out_proj"}, {dim, dim, hasBiases});
    } else {
      t.linear("q", {"self_attn.q_proj", "attn_q"}, {config.queryDim(), dim});
      t.linear("k", {"self_attn.k_proj", "attn_k"}, {config.keyDim(), dim});
      t.linear("v", {"self_attn.v_proj", "attn_v"}, {config.keyDim(), dim});
      t.linear("o", {"self_attn.out_proj", "attn_output"}, {dim, config.queryDim()});
      t.rmsNorm("q_norm", {"self_attn.q_layernorm", "attn_q_norm"}, config.headDim);
      t.rmsNorm("k_norm", {"self_attn.k_layernorm", "attn_k_norm"}, config.headDim);
    }
    t.rmsNorm("ffn_norm", {"ffn_norm", "ffn_norm"});
    if (t.layerHasExperts()) {
      mapExperts(t, {{"feed_forward.gate", "feed_forward.", "feed_forward.expert_bias"}});
      return;
    }
    t.linear("gate", {"feed_forward.w1", "ffn_gate"}, {config.ffnDim, dim});
    t.linear("up", {"feed_forward.w3", "ffn_up"}, {config.ffnDim, dim});
    t.linear("down", {"feed_forward.w2", "ffn_down"}, {dim, config.ffnDim});
  }

  void prepareHeads(ModelBuilder &m, Heads &heads, Value angles) const override {
    heads.q = m.rope("q_rope", m.rmsNorm("q_norm", heads.q), angles);
    heads.k = m.rope("k_rope", m.rmsNorm("k_norm", heads.k), angles);
  }

  Value mixPositions(ModelBuilder &m, Value input, Value angles) const override {
    if (!m.layerRecurs())
      return Llama::mixPositions(m, input, angles);
    const Value b = m.linear("b", input);
    const Value x = m.mul("conv_in", b, m.linear("x", input));
    const Value c = m.linear("c", input);
    return m.linear("conv_out", m.mul("conv_gated", c, m.convolve("conv", x)));
  }

  int64_t taps = 0;
  bool hasBiases = false;
};

class Lfm2Moe final : public Lfm2 {
  static constexpr float Epsilon = 1e-6F;

  ModelConfig usualSizes() const override {
    ModelConfig sizes = Lfm2::usualSizes();
    sizes.dim = 2048;
    sizes.ffnDim = 7168;
    return sizes;
  }

  int64_t feedForwardWidth(ConfigJson &, int64_t stated) const override { return stated; }

  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig config = Lfm2::readConfig(json);
    const int64_t dense = json.countOrZero("num_dense_layers", limits::MaxLayers, 2);
    json.readMixture(
        config, {.experts = 32, .chosen = 4, .ffnDim = 1792, .denseLayers = leadingLayers(dense)});
    readSigmoidRouting(json, config,
                       {.epsilon = Epsilon, .hasBias = json["use_expert_bias"].flag(true)});
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsExperts = true;
    ModelConfig config = Lfm2::readGguf(keys);
    const bool hasBias = keys.rowsOf(concat("blk.", config.layers - 1, ".exp_probs_b.bias")) != 0;
    readSigmoidRouting(keys, config, {.epsilon = Epsilon, .hasBias = hasBias}, /*normalizes=*/true);
    return config;
  }
};

} // namespace

const FamilyEntry Lfm2Family{{"lfm2", "lfm2_vl"}, "lfm2", makeFamily<Lfm2>};
const FamilyEntry Lfm2MoeFamily{
    {"lfm2_moe"}, "lfm2moe", makeFamily<Lfm2Moe>, /*publishedCode=*/"lfm2_moe"};

} // namespace ingot
