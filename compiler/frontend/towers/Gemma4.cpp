// Gemma 4's tower has the layers of its language model, with RoPE in two dimensions. The 12B model
// has no tower: one linear takes all the pixels of a token.
#include "compiler/frontend/towers/VisionTower.h"
#include "runtime/support/Limits.h"

#include <cmath>

namespace ingot {
namespace {

constexpr int64_t UsualTokens = 280;
constexpr int64_t UsualPooling = 3;
constexpr double UsualBase = 100;

class Gemma4Images : public VisionTower {
protected:
  void setLayout(int64_t tokens) {
    settings.layout = image::Layout::Filled;
    settings.filter = image::Filter::Bicubic;
    settings.maxPixels = tokens * settings.tokenSide() * settings.tokenSide();
    settings.deviation = {255, 255, 255};
    settings.spelling = {
        .marker = "<|image|>", .placeholder = "<|image|>", .start = "<|image>", .end = "<image|>"};
  }

  /// `settings` have the sides of a patch and of a token.
  void readProcessor(const JsonValue &model, ProcessorJson &processor) {
    processor.expectClass({"Gemma4", "Gemma4Unified"});
    ProcessorJson::expect(processor["patch_size"], settings.patch, 16);
    ProcessorJson::expect(processor["pooling_kernel_size"], settings.merge, UsualPooling);
    setLayout(processor["max_soft_tokens"].count(limits::MaxPatches, UsualTokens));
    processor.readPixels(settings, false, {0, 0, 0}, {1, 1, 1});
    // Its embedding for each layer counts.
    if (const JsonValue padding = model["text_config"]["pad_token_id"])
      settings.fedToken = static_cast<int32_t>(padding.integer(0, INT32_MAX));
  }

  /// The file has a table for columns and one for rows, whose entries lie so many rows apart. They
  /// are far longer than any view.
  void mapPositions(TensorMap &t, const StoredName &stored, int64_t axisStride,
                    int64_t entryStride) const {
    const int64_t dim = config.dim;
    const int64_t longest = settings.mostTokens() * settings.merge;
    if (longest > positions)
      fail("a view may have ", longest, " patches on a side, but the model has only ", positions,
           " positions");
    const std::vector<float> all = t.flatValues(stored, 2 * positions * dim);
    for (const int64_t axis : {0, 1}) {
      std::vector<float> table;
      for (int64_t entry = 0; entry < longest; ++entry)
        std::copy_n(&all[(axis * axisStride + entry * entryStride) * dim], dim,
                    std::back_inserter(table));
      t.define(axis == 0 ? "columns" : "rows", std::move(table), longest);
    }
  }

  static Value withPositions(ModelBuilder &m, Value x) {
    const Value columns = m.embedInput("columns", names::PatchAxes[1]);
    return m.add("input", x,
                 m.add("positions", columns, m.embedInput("rows", names::PatchAxes[0])));
  }

  void mapProjection(TensorMap &t) const {
    const StoredName nested{"projector.multimodal_embedder.embedding_projection"};
    t.define("projector_norm", std::vector(config.dim, 1.0F));
    t.linear("projection",
             t.has(nested) ? nested
                           : StoredName{"projector.embedding_projection", "mm.input_projection"},
             {textDim, config.dim});
  }

  static void finish(ModelBuilder &m, Value x) {
    m.output(featuresPort(0), m.linear("projection", m.rmsNorm("projector_norm", x)));
  }

  int64_t positions = 0;
};

class Gemma4 final : public Gemma4Images {
  /// The tower takes 2 * (pixel - 0.5).
  void centrePixels() {
    for (size_t colour = 0; colour < settings.mean.size(); ++colour) {
      settings.deviation[colour] /= 2;
      settings.mean[colour] += settings.deviation[colour];
    }
  }

  void readConfig(const JsonValue &model, ProcessorJson &processor) override {
    const JsonValue json = model["vision_config"];
    config = {.dim = json["hidden_size"].count(limits::MaxLayerWidth, 768),
              .ffnDim = json["intermediate_size"].count(limits::MaxLayerWidth, 3072),
              .layers = json["num_hidden_layers"].count(limits::MaxLayers, 16),
              .heads = json["num_attention_heads"].count(limits::MaxHeads, 12),
              .kvHeads = json["num_key_value_heads"].count(limits::MaxHeads, 12),
              .headDim = json["head_dim"].count(limits::MaxHeadDim, 64),
              .normEpsilon = static_cast<float>(json["rms_norm_eps"].positive(1e-6)),
              .activation = activationOf(json["hidden_activation"], "gelu_pytorch_tanh")};
    setAxialRope(UsualBase, json["rope_parameters"], /*rowsComeFirst=*/false);
    settings.patch = json["patch_size"].count(limits::MaxPatchSide, 16);
    settings.merge = json["pooling_kernel_size"].count(limits::MaxPatchSide, UsualPooling);
    positions = json["position_embedding_size"].count(limits::MaxPatches, 10240);
    clips = json["use_clipped_linears"].flag(false);
    standardizes = json["standardize"].flag(false);
    readProcessor(model, processor);
    centrePixels();
  }

  void readGguf(const GgufKeys &keys) override {
    readSizes(keys);
    config.headDim = keys.rowsOf("v.blk.0.attn_q.weight") / std::max<int64_t>(config.heads, 1);
    config.kvHeads = keys.rowsOf("v.blk.0.attn_k.weight") / std::max<int64_t>(config.headDim, 1);
    setAxialRope(UsualBase, {}, /*rowsComeFirst=*/false);
    settings.merge = keys.count("projector.scale_factor", 1, limits::MaxPatchSide, UsualPooling);
    positions = keys.rowsOf("v.position_embd.weight") / 2;
    clips = keys.rowsOf("v.blk.0.attn_q.input_min") != 0;
    standardizes = keys.rowsOf("v.std_bias") != 0;
    setLayout(UsualTokens);
    centrePixels();
  }

  void mapLinear(TensorMap &t, const std::string &name, const std::string &own,
                 const std::string &gguf, const TensorMap::Linear &shape) {
    t.linear(name, {own + ".linear", gguf}, shape);
    if (!clips)
      return;
    auto *bound = bounds[{t.layerNumber(), name}].begin();
    for (const char *end : {".input_min", ".input_max", ".output_min", ".output_max"})
      *bound++ = t.flatValues({own + end, gguf + end}, 1).front();
  }

  /// Each half of a head turns by itself. Ours has the first halves of both, and then the second.
  void reorderHeads(TensorMap &t, const std::string &name, int64_t heads) const {
    const int64_t quarter = config.headDim / 4;
    std::vector<int64_t> order;
    for (int64_t head = 0; head < heads; ++head)
      for (const int64_t source : {0, 2, 1, 3})
        for (int64_t index = 0; index < quarter; ++index)
          order.push_back((4 * head + source) * quarter + index);
    t.reorderOutputs(name, order);
    order.resize(config.headDim);
    t.reorderElements(name + "_norm", order);
  }

  void mapLayer(TensorMap &t) {
    const ModelConfig &sizes = t.config;
    const int64_t dim = sizes.dim;
    t.rmsNorm("attention_norm", {"input_layernorm", "ln1"});
    mapLinear(t, "q", "self_attn.q_proj", "attn_q", {sizes.queryDim(), dim});
    mapLinear(t, "k", "self_attn.k_proj", "attn_k", {sizes.keyDim(), dim});
    mapLinear(t, "v", "self_attn.v_proj", "attn_v", {sizes.keyDim(), dim});
    mapLinear(t, "o", "self_attn.o_proj", "attn_out", {dim, sizes.queryDim()});
    t.rmsNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, sizes.headDim);
    t.rmsNorm("k_norm", {"self_attn.k_norm", "attn_k_norm"}, sizes.headDim);
    t.define("v_norm", std::vector(sizes.headDim, 1.0F));
    reorderHeads(t, "q", sizes.heads);
    reorderHeads(t, "k", sizes.kvHeads);
    t.rmsNorm("post_attention_norm", {"post_attention_layernorm", "attn_post_norm"});
    t.rmsNorm("ffn_norm", {"pre_feedforward_layernorm", "ln2"});
    mapLinear(t, "gate", "mlp.gate_proj", "ffn_gate", {sizes.ffnDim, dim});
    mapLinear(t, "up", "mlp.up_proj", "ffn_up", {sizes.ffnDim, dim});
    mapLinear(t, "down", "mlp.down_proj", "ffn_down", {dim, sizes.ffnDim});
    t.rmsNorm("post_ffn_norm", {"post_feedforward_layernorm", "ffn_post_norm"});
  }

  void mapTensors(TensorMap &t) override {
    std::vector<float> patch =
        t.flatValues({"tower.patch_embedder.input_proj.weight", "v.patch_embd.weight"},
                     config.dim * patchWidth());
    definePatch(t, t.naming == Naming::Gguf ? byPixel(patch) : patch, {});
    mapPositions(t, {"tower.patch_embedder.position_embedding_table", "v.position_embd.weight"},
                 positions, 1);
    t.forEachLayer({"tower.encoder.layers", "v.blk"}, [&] { mapLayer(t); });
    if (standardizes) {
      std::vector<float> shift = t.values({"tower.std_bias", "v.std_bias"}, config.dim);
      std::ranges::transform(shift, shift.begin(), std::negate());
      t.define("centred", std::move(shift));
      t.vector("standardized", {"tower.std_scale", "v.std_scale"}, config.dim);
    }
    mapProjection(t);
  }

  Value linear(ModelBuilder &m, const std::string &name, Value x) const {
    if (!clips)
      return m.linear(name, x);
    const auto [least, most, leastResult, mostResult] = bounds.at({m.layer(), name});
    const Value product = m.linear(name, m.clamp(name + ".clipped_input", x, least, most));
    return m.clamp(name + ".clipped", product, leastResult, mostResult);
  }

  void encode(ModelBuilder &m) const override {
    Value x = withPositions(m, embedPatches(m));
    const Value angles = axialAngles(m, names::PatchAxes);
    m.forEachLayer([&] {
      Value h = m.rmsNorm("attention_norm", x);
      const Value q = m.rope("q_rope", m.rmsNorm("q_norm", linear(m, "q", h)), angles);
      const Value k = m.rope("k_rope", m.rmsNorm("k_norm", linear(m, "k", h)), angles);
      const Value v = m.rmsNorm("v_norm", linear(m, "v", h));
      h = linear(m, "o", m.attention(q, k, v, {.scale = 1}));
      x = m.add("attention_residual", x, m.rmsNorm("post_attention_norm", h));

      h = m.rmsNorm("ffn_norm", x);
      const Value gate = m.activation(linear(m, "gate", h));
      h = linear(m, "down", m.mul("gated", gate, linear(m, "up", h)));
      x = m.add("ffn_residual", x, m.rmsNorm("post_ffn_norm", h));
    });
    m.output(PatchRows, x);
  }

  void project(ModelBuilder &m) const override {
    const Value x = m.scale("pooled", meanOfPatches(m), static_cast<float>(std::sqrt(config.dim)));
    finish(m, standardizes ? m.gain("standardized", m.bias("centred", x)) : x);
  }

  bool clips = false;
  bool standardizes = false;
  /// By layer and linear: the least and the most of its input, and of its result.
  std::map<std::pair<int64_t, std::string>, std::array<float, 4>> bounds;
};

class Gemma4Unified final : public Gemma4Images {
  void takeTokensAsPatches() {
    settings.patch = settings.tokenSide();
    settings.merge = 1;
  }

  void readConfig(const JsonValue &model, ProcessorJson &processor) override {
    const JsonValue json = model["vision_config"];
    config = {.dim = json["mm_embed_dim"].count(limits::MaxLayerWidth, 3840),
              .normEpsilon = static_cast<float>(json["rms_norm_eps"].positive(1e-6))};
    settings.patch = json["patch_size"].count(limits::MaxPatchSide, 16);
    settings.merge = json["pooling_kernel_size"].count(limits::MaxPatchSide, UsualPooling);
    positions = json["mm_posemb_size"].count(limits::MaxPatches, 1120);
    readProcessor(model, processor);
    takeTokensAsPatches();
  }

  void readGguf(const GgufKeys &keys) override {
    readSizes(keys);
    settings.merge = keys.count("projector.scale_factor", 1, limits::MaxPatchSide, UsualPooling);
    positions = keys.rowsOf("v.position_embd.weight") / 2;
    setLayout(UsualTokens);
    takeTokensAsPatches();
  }

  void mapTensors(TensorMap &t) override {
    const bool isGguf = t.naming == Naming::Gguf;
    // transformers has saved them under either.
    const std::string root = t.has({"tower.patch_dense"}) ? "tower." : "projector.";
    const auto ofPixels = [&](const std::string &own, const std::string &gguf, int64_t rows) {
      std::vector<float> values = t.flatValues({root + own, gguf}, rows * patchWidth());
      return isGguf ? byPixel(std::move(values)) : values;
    };
    t.define("pixel_norm", ofPixels("patch_ln1.weight", "v.patch_norm.1.weight", 1));
    t.define("pixel_norm.bias", ofPixels("patch_ln1.bias", "v.patch_norm.1.bias", 1));
    definePatch(t, ofPixels("patch_dense.weight", "v.patch_embd.weight", config.dim),
                {root + "patch_dense.bias", "v.patch_embd.bias"});
    t.layerNorm("patch_norm", {root + "patch_ln2", "v.patch_norm.2"});
    mapPositions(t, {root + "pos_embedding", "v.position_embd.weight"}, isGguf ? positions : 1,
                 isGguf ? 1 : 2);
    t.layerNorm("input_norm", {root + "pos_norm", "v.patch_norm.3"});
    mapProjection(t);
  }

  void project(ModelBuilder &m) const override {
    Value x = m.layerNorm("pixel_norm", m.input(names::Pixels, patchWidth()), TorchEpsilon);
    x = m.layerNorm("patch_norm", m.linear("patch", x, Role::Readout), TorchEpsilon);
    finish(m, m.layerNorm("input_norm", withPositions(m, x), TorchEpsilon));
  }
};

} // namespace

const TowerEntry Gemma4Tower{{"gemma4"}, "gemma4v", {"gemma4"}, makeTower<Gemma4>};
const TowerEntry Gemma4UnifiedTower{
    {"gemma4_unified"}, "gemma4uv", {"gemma4"}, makeTower<Gemma4Unified>};

} // namespace ingot
