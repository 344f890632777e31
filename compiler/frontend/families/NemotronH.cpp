// Nemotron-H and Nemotron 3. A layer is one block: Mamba-2, attention without RoPE, or a
// feed-forward block without a gate, which may be a mixture of experts.
#include "compiler/frontend/families/Llama.h"
#include "compiler/frontend/model/Mamba2.h"
#include "runtime/support/Limits.h"

namespace ingot {
namespace {

/// As "hybrid_override_pattern" spells them.
enum Block : char { Mamba = 'M', Attention = '*', Dense = '-', Experts = 'E' };

class NemotronH final : public Llama {
  static char blockNamed(const JsonValue &type) {
    for (const auto &[name, block] : {std::pair("mamba", Mamba),
                                      {"linear_attention", Mamba},
                                      {"attention", Attention},
                                      {"full_attention", Attention},
                                      {"mlp", Dense},
                                      {"moe", Experts}})
      if (type.string() == name)
        return block;
    type.refuse("is ", quote(type.string()), ", which is not implemented");
  }

  void readBlocks(ConfigJson &json) {
    const JsonValue pattern = json["hybrid_override_pattern"];
    for (const JsonValue &type : json["layers_block_type"].elements())
      blocks += blockNamed(type);
    if (blocks.empty())
      blocks = pattern.string("ME*-");
    if (blocks.find_first_not_of("ME*-") != std::string::npos)
      pattern.refuse("has a kind of layer other than M, E, * and -");
  }

  void placeBlocks(ModelConfig &config, const std::string &origin) const {
    config.layers = std::ssize(blocks);
    config.mixture.denseLayers.clear();
    for (int64_t layer = 0; layer < config.layers; ++layer) {
      if (blocks[layer] == Mamba)
        config.recurrentLayers.insert(layer);
      if (blocks[layer] != Experts)
        config.mixture.denseLayers.insert(layer);
    }
    completeConfig(config, origin);
  }

  void readMamba(ConfigJson &json) {
    // Where a config has both spellings, the older counts.
    const auto either = [&](const char *older, const char *key) {
      return json[json[older] ? older : key];
    };
    const JsonValue taps = either("mamba_d_conv", "conv_kernel");
    mamba = {.heads = json["mamba_num_heads"].count(limits::MaxHeads, 128),
             .headDim = json["mamba_head_dim"].count(limits::MaxHeadDim, 64),
             .groups = either("mamba_n_groups", "n_groups").count(limits::MaxHeads, 8),
             .stateDim = json["ssm_state_size"].count(limits::MaxHeadDim, 128),
             .taps = taps ? taps.integer(2, limits::MaxTaps) : 4,
             .activation = json.activation("mamba_hidden_act", "silu"),
             .hasLinearBias = json["use_bias"].flag(false),
             .hasConvolutionBias = either("mamba_conv_bias", "use_conv_bias").flag(true)};
    mamba.complete(either("mamba_dt_limit", "time_step_limit"));
  }

  ModelConfig readConfig(ConfigJson &json) override {
    readBlocks(json);
    ModelConfig config = json.sizes({.dim = 4096,
                                     .ffnDim = 21504,
                                     .layers = 1,
                                     .heads = 32,
                                     .kvHeads = 8,
                                     .headDim = 128,
                                     .vocabSize = 131072,
                                     .contextLength = 4096,
                                     .normEpsilon = 1e-5F});
    config.normEpsilon = static_cast<float>(json["layer_norm_epsilon"].positive(1e-5));
    config.activation = json.activation("mlp_hidden_act", "relu2");
    ffnBias = json["mlp_bias"].flag(false);
    readMamba(json);
    if (blocks.find(Experts) != std::string::npos) {
      json.readMixture(config, {.experts = 8, .chosen = 2, .ffnDim = 7688});
      readSigmoidRouting(json, config, {.epsilon = 1e-20F});
      config.mixture.sharedDim =
          json["moe_shared_expert_intermediate_size"].count(limits::MaxLayerWidth, 7688);
      latentDim = json["moe_latent_size"].count(limits::MaxLayerWidth, 0);
    } else {
      json["n_routed_experts"];
    }
    placeBlocks(config, json.origin());
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    keys.readsLists = keys.readsExperts = true;
    constexpr const char *Epsilon = "attention.layer_norm_rms_epsilon";
    ModelConfig config =
        keys.sizes(keys.positive(Epsilon) ? Epsilon : "attention.layer_norm_epsilon");
    config.activation = Activation::SquaredRelu;
    mamba = Mamba2::read(keys);
    // The converter writes these for every model.
    keys.numbers("rope.dimension_count");
    keys.numbers("rope.freq_base");
    keys.expect("rope.scaling.finetuned", 0);
    const std::vector<int64_t> heads = keys.sizeOfLayers("attention.head_count_kv", config.layers);
    const std::vector<int64_t> widths = keys.sizeOfLayers("feed_forward_length", config.layers);
    keys.readPredictionLayers(config);
    const bool hasExperts = config.mixture.experts != 0;
    for (int64_t layer = 0; layer < config.layers; ++layer)
      if (widths[layer] != 0)
        blocks.push_back(hasExperts ? Experts : Dense);
      else
        blocks.push_back(heads[layer] != 0 ? Attention : Mamba);
    if (hasExperts)
      readSigmoidRouting(keys, config, {.epsilon = 1e-20F}, /*normalizes=*/false);
    latentDim = keys.count("moe_latent_size", 0, limits::MaxLayerWidth, 0);
    placeBlocks(config, keys.origin());
    return config;
  }

  void mapTensors(TensorMap &t) const override {
    t.embeddingAndHead({"model.embeddings", "token_embd"}, {"lm_head", "output"});
    t.forEachLayer({"model.layers", "blk"}, [&] { mapLayer(t); });
    t.rmsNorm("norm", {"model.norm_f", "output_norm"});
  }

  void mapLayer(TensorMap &t) const override {
    const ModelConfig &config = t.config;
    t.rmsNorm("norm", {"norm", "attn_norm"});
    switch (static_cast<Block>(blocks[t.layerNumber()])) {
    case Mamba:
      mamba.map(t, "mixer.");
      break;
    case Attention:
      t.linear("q", {"mixer.q_proj", "attn_q"}, {config.queryDim(), config.dim});
      t.linear("k", {"mixer.k_proj", "attn_k"}, {config.keyDim(), config.dim});
      t.linear("v", {"mixer.v_proj", "attn_v"}, {config.keyDim(), config.dim});
      t.linear("o", {"mixer.o_proj", "attn_output"}, {config.dim, config.queryDim()});
      // The converter reorders them as if for RoPE, which changes no score.
      break;
    case Dense:
      t.linear("up", {"mixer.up_proj", "ffn_up"}, {config.ffnDim, config.dim, ffnBias});
      t.linear("down", {"mixer.down_proj", "ffn_down"}, {config.dim, config.ffnDim, ffnBias});
      break;
    case Experts:
      mapMixture(t);
    }
  }

  void mapMixture(TensorMap &t) const {
    const Mixture &mixture = t.config.mixture;
    const int64_t dim = t.config.dim;
    mapRouter(t, {.router = "mixer.gate", .choiceBias = "mixer.gate.e_score_correction_bias"});
    t.linear("shared_up", {"mixer.shared_experts.up_proj", "ffn_up_shexp"},
             {mixture.sharedDim, dim, ffnBias});
    t.linear("shared_down", {"mixer.shared_experts.down_proj", "ffn_down_shexp"},
             {dim, mixture.sharedDim, ffnBias});
    if (latentDim != 0) {
      t.linear("latent_in", {"mixer.fc1_latent_proj", "ffn_latent_down"},
               {latentDim, dim, ffnBias});
      t.linear("latent_out", {"mixer.fc2_latent_proj", "ffn_latent_up"}, {dim, latentDim, ffnBias});
    }
    const TensorMap::Linear up{mixture.ffnDim, latentDim != 0 ? latentDim : dim};
    const TensorMap::Linear down{up.inputs, up.outputs};
    if (t.naming == Naming::Gguf || t.holds({"mixer.experts.up_proj"})) {
      t.stackedExperts("up", {"mixer.experts.up_proj", "ffn_up_exps.weight"}, up);
      t.stackedExperts("down", {"mixer.experts.down_proj", "ffn_down_exps.weight"}, down);
    } else {
      t.separateExperts("up", "mixer.experts.", ".up_proj", up);
      t.separateExperts("down", "mixer.experts.", ".down_proj", down);
    }
  }

  Value mixture(ModelBuilder &m, Value input) const {
    const Value route = m.route(input);
    Value x = latentDim != 0 ? m.linear("latent_in", input) : input;
    x = m.activation(m.experts("up", x, route, Role::Other));
    x = combineExperts(m, m.experts("down", x, route, Role::Down), route);
    if (latentDim != 0)
      x = m.linear("latent_out", x);
    const Value shared =
        m.activation("shared_activation", m.linear("shared_up", input), m.config.activation);
    return m.add("shared_sum", x, m.linear("shared_down", shared, Role::Down));
  }

  void prepareHeads(ModelBuilder &, Heads &, Value) const override {}

  Value block(ModelBuilder &m, Value input) const {
    switch (static_cast<Block>(blocks[m.layer()])) {
    case Mamba:
      return mamba.forward(m, input);
    case Attention:
      return mixPositions(m, input, {});
    case Dense:
      return m.linear("down", m.activation(m.linear("up", input)), Role::Down);
    default:
      return mixture(m, input);
    }
  }

  Value forward(ModelBuilder &m) const override {
    Value x = m.embedTokens();
    m.forEachLayer([&] { x = m.add("residual", x, block(m, m.rmsNorm("norm", x))); });
    return x;
  }

  std::string blocks;
  Mamba2 mamba;
  /// The width in which the experts work; 0 is the model's.
  int64_t latentDim = 0;
};

} // namespace

const FamilyEntry NemotronHFamily{
    {"nemotron_h"}, "nemotron_h", makeFamily<NemotronH>, /*publishedCode=*/"nemotron_h"};
const FamilyEntry NemotronHMoeFamily{{}, "nemotron_h_moe", makeFamily<NemotronH>};

} // namespace ingot
