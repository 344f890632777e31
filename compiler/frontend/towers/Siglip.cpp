// SigLIP, which is the tower of SmolVLM, Gemma 3 and LFM2-VL. They differ in how they cut an image,
// and in their projectors.
#include "compiler/frontend/towers/VisionTower.h"
#include "runtime/support/Limits.h"

#include <cmath>

namespace ingot {
namespace {

constexpr std::array<float, 3> Half = {0.5F, 0.5F, 0.5F};

int64_t rootOf(int64_t square) { return std::llround(std::sqrt(square)); }

class Siglip : public VisionTower {
protected:
  void readSiglip(const JsonValue &json, const ModelConfig &usual, int64_t usualPatch) {
    config = {.dim = json["hidden_size"].count(limits::MaxLayerWidth, usual.dim),
              .ffnDim = json["intermediate_size"].count(limits::MaxLayerWidth, 3072),
              .layers = json["num_hidden_layers"].count(limits::MaxLayers, 12),
              .heads = json["num_attention_heads"].count(limits::MaxHeads, usual.heads),
              .normEpsilon = static_cast<float>(json["layer_norm_eps"].positive(1e-6)),
              .activation = activationOf(json["hidden_act"], "gelu_pytorch_tanh")};
    settings.patch = json["patch_size"].count(limits::MaxPatchSide, usualPatch);
  }

  /// It is interpolated if the settings have a `positionSide`.
  void mapTensors(TensorMap &t) override {
    const int64_t dim = config.dim;
    std::vector<float> patch = t.flatValues(
        {"tower.embeddings.patch_embedding.weight", "v.patch_embd.weight"}, dim * patchWidth());
    // SigLIP 2 has a linear in the convolution's place.
    if (settings.positionSide == 0 || t.naming == Naming::Gguf)
      patch = byPixel(std::move(patch));
    definePatch(t, std::move(patch),
                {"tower.embeddings.patch_embedding.bias", "v.patch_embd.bias"});
    if (const int64_t side = settings.tile / settings.patch; settings.positionSide == 0)
      t.table("positions", {"tower.embeddings.position_embedding", "v.position_embd"}, side * side);
    else
      mapPositionGrid(t, {"tower.embeddings.position_embedding.weight", "v.position_embd.weight"});

    t.forEachLayer({"tower.encoder.layers", "v.blk"}, [&] {
      t.layerNorm("attention_norm", {"layer_norm1", "ln1"});
      t.linear("q", {"self_attn.q_proj", "attn_q"}, {dim, dim, true});
      t.linear("k", {"self_attn.k_proj", "attn_k"}, {dim, dim, true});
      t.linear("v", {"self_attn.v_proj", "attn_v"}, {dim, dim, true});
      t.linear("o", {"self_attn.out_proj", "attn_out"}, {dim, dim, true});
      t.layerNorm("ffn_norm", {"layer_norm2", "ln2"});
      t.linear("up", {"mlp.fc1", "ffn_up"}, {config.ffnDim, dim, true});
      t.linear("down", {"mlp.fc2", "ffn_down"}, {dim, config.ffnDim, true});
      t.rotateInputs({"q", "k", "v", "up"});
    });
    t.layerNorm("norm", {"tower.post_layernorm", "v.post_ln"});
    mapProjector(t);
  }

  void encode(ModelBuilder &m) const override {
    const Value positions = settings.positionSide == 0
                                ? m.embedInput("positions", names::PatchIndex)
                                : interpolatePositions(m);
    Value x = m.add("input", embedPatches(m), positions);
    m.forEachLayer([&] { x = transformerLayer(m, x, {}); });
    m.output(PatchRows, m.layerNorm("norm", x));
  }

  virtual void mapProjector(TensorMap &t) const = 0;
};

class SmolVlm final : public Siglip {
  void setLayout(int64_t tile, int64_t longerSide, bool splits) {
    const std::string around = "<fake_token_around_image>";
    settings.layout = image::Layout::Tiled;
    settings.filter = image::Filter::Lanczos;
    settings.tile = tile;
    settings.longerSide = longerSide;
    settings.maxTiles = splits ? limits::MaxTiles : 1;
    settings.spelling = {.marker = "<image>",
                         .placeholder = "<image>",
                         .beforeTile = around + "<row_{row}_col_{column}>",
                         .afterRow = "\n",
                         .beforeThumbnail = "\n" + around + "<global-img>",
                         .beforeOnlyView = around + "<global-img>",
                         .end = around};
  }

  void readConfig(const JsonValue &model, ProcessorJson &processor) override {
    readSiglip(model["vision_config"], {.dim = 1152, .heads = 16}, /*usualPatch=*/32);
    settings.merge = model["scale_factor"].count(limits::MaxPatchSide, 2);
    const int64_t tile = model["vision_config"]["image_size"].count(limits::MaxTileSide, 224);
    processor.expectClass({"Idefics3", "SmolVLM"});
    ProcessorJson::expect(processor["max_image_size"]["longest_edge"], tile, 364);
    const int64_t side = tile / settings.patch / settings.merge;
    ProcessorJson::expect(processor.outer["image_seq_len"], side * side, 169);
    const JsonValue size = processor["size"];
    const int64_t longerSide =
        size["longest_edge"].count(limits::MaxImageSide, size ? std::nullopt : std::optional(1456));
    setLayout(tile, processor["do_resize"].flag(true) ? longerSide : 0,
              processor["do_image_splitting"].flag(true));
    processor.readPixels(settings, true, Half, Half);
  }

  void readGguf(const GgufKeys &keys) override {
    readSizes(keys);
    readPixels(keys);
    settings.merge = keys.count("projector.scale_factor", 1, limits::MaxPatchSide);
    const int64_t tile = keys.count("image_size", 1, limits::MaxTileSide);
    setLayout(tile, keys.count("preproc_image_size", 1, limits::MaxImageSide, 4 * tile), true);
  }

  void mapProjector(TensorMap &t) const override {
    t.linear("projection", {"projector.modality_projection.proj", "mm.model.fc"},
             {textDim, merged() * config.dim});
    t.rotateInputs({"projection"});
  }

  void project(ModelBuilder &m) const override {
    m.output(featuresPort(0), m.linear("projection", m.input(PatchRows, merged() * config.dim)));
  }
};

class Gemma3 final : public Siglip {
  void setLayout(int64_t tile) {
    settings.tile = tile;
    settings.spelling = {.marker = "<start_of_image>",
                         .placeholder = "<image_soft_token>",
                         .start = "\n\n<start_of_image>",
                         .end = "<end_of_image>\n\n"};
  }

  void readConfig(const JsonValue &model, ProcessorJson &processor) override {
    readSiglip(model["vision_config"], {.dim = 768, .heads = 12}, /*usualPatch=*/16);
    setLayout(model["vision_config"]["image_size"].count(limits::MaxTileSide, 224));
    const int64_t tokens = model["mm_tokens_per_image"].count(limits::MaxPatches, 256);
    settings.merge = settings.tile / settings.patch / rootOf(tokens);
    if (settings.merge == 0 || settings.mostTokens() != tokens)
      model["mm_tokens_per_image"].refuse("does not fit the image's patches");
    processor.expectClass({"Gemma3", "Siglip"});
    for (const char *side : {"width", "height"})
      ProcessorJson::expect(processor["size"][side], settings.tile, 224);
    ProcessorJson::expect(processor.outer["image_seq_length"], tokens, 256);
    processor.readPixels(settings, true, Half, Half);
  }

  void readGguf(const GgufKeys &keys) override {
    readSizes(keys);
    readPixels(keys);
    setLayout(keys.count("image_size", 1, limits::MaxTileSide));
    settings.merge = keys.count("projector.scale_factor", 1, limits::MaxPatchSide, 4);
  }

  void mapProjector(TensorMap &t) const override {
    t.offsetNorm("projector_norm", {"projector.mm_soft_emb_norm", "mm.soft_emb_norm"});
    const std::vector<float> stored =
        t.values({"projector.mm_input_projection_weight", "mm.input_projection.weight"}, textDim,
                 config.dim);
    t.define("projection", transposed(stored, config.dim), textDim);
  }

  void project(ModelBuilder &m) const override {
    m.output(featuresPort(0),
             m.linear("projection", m.rmsNorm("projector_norm", meanOfPatches(m))));
  }
};

class Lfm2 final : public Siglip {
  void setLayout(int64_t minTokens, int64_t maxTokens) {
    settings.layout = image::Layout::Grid;
    settings.minPixels = minTokens * settings.tokenSide() * settings.tokenSide();
    settings.maxPixels = maxTokens * settings.tokenSide() * settings.tokenSide();
    settings.spelling = {.marker = "<image>",
                         .placeholder = "<image>",
                         .start = "<|image_start|>",
                         .beforeTile = "<|img_row_{row}_col_{column}|>",
                         .beforeThumbnail = "<|img_thumbnail|>",
                         .end = "<|image_end|>"};
  }

  void readConfig(const JsonValue &model, ProcessorJson &processor) override {
    const JsonValue vision = model["vision_config"];
    readSiglip(vision, {.dim = 768, .heads = 12}, /*usualPatch=*/16);
    settings.positionSide = rootOf(vision["num_patches"].count(limits::MaxPatches, 256));
    settings.merge = model["downsample_factor"].count(limits::MaxPatchSide, 2);
    projectorDim = model["projector_hidden_size"].count(limits::MaxLayerWidth, 2560);
    activation = activationOf(model["projector_hidden_act"], "gelu");
    hasBias = model["projector_bias"].flag(true);
    hasNorm = model["projector_use_layernorm"].flag(true);

    processor.expectClass({"Lfm2Vl"});
    ProcessorJson::expect(processor["encoder_patch_size"], settings.patch, 16);
    ProcessorJson::expect(processor["downsample_factor"], settings.merge, 2);
    setLayout(processor["min_image_tokens"].count(limits::MaxPatches, 64),
              processor["max_image_tokens"].count(limits::MaxPatches, 256));
    settings.tile = processor["tile_size"].count(limits::MaxTileSide, 512);
    if (processor["do_image_splitting"].flag(true)) {
      settings.minTiles = processor["min_tiles"].count(limits::MaxTiles, 2);
      settings.maxTiles = processor["max_tiles"].count(limits::MaxTiles, 10);
    }
    settings.splitsAbove = processor["max_pixels_tolerance"].positive(2);
    settings.hasThumbnail = processor["use_thumbnail"].flag(true);
    if (!processor.outer["use_image_special_tokens"].flag(true))
      settings.spelling = {.marker = "<image>", .placeholder = "<image>"};
    processor.readPixels(settings, true, Half, Half);
  }

  void readGguf(const GgufKeys &keys) override {
    readSizes(keys);
    readPixels(keys);
    settings.positionSide = rootOf(keys.rowsOf("v.position_embd.weight"));
    settings.merge = keys.count("projector.scale_factor", 1, limits::MaxPatchSide, 2);
    projectorDim = keys.rowsOf("mm.1.weight");
    hasBias = keys.rowsOf("mm.1.bias") != 0;
    hasNorm = keys.rowsOf("mm.input_norm.weight") != 0;
    setLayout(64, 256);
    settings.tile = keys.count("preproc_tile_size", 1, limits::MaxTileSide, 512);
    settings.minTiles = keys.count("preproc_min_tiles", 1, limits::MaxTiles, 2);
    settings.maxTiles = keys.count("preproc_max_tiles", 1, limits::MaxTiles, 10);
    settings.splitsAbove = keys.factor("preproc_max_pixels_tolerance", 2);
    if (const std::optional<std::string> filter = keys.string("image_resize_algo");
        filter == "bicubic" || filter == "lanczos")
      settings.filter = filter == "bicubic" ? image::Filter::Bicubic : image::Filter::Lanczos;
  }

  void mapProjector(TensorMap &t) const override {
    const int64_t width = merged() * config.dim;
    if (hasNorm)
      t.layerNorm("projector_norm", {"projector.layer_norm", "mm.input_norm"}, true, width);
    t.linear("projector_up", {"projector.linear_1", "mm.1"}, {projectorDim, width, hasBias});
    t.linear("projection", {"projector.linear_2", "mm.2"}, {textDim, projectorDim, hasBias});
  }

  void project(ModelBuilder &m) const override {
    Value x = m.input(PatchRows, merged() * config.dim);
    if (hasNorm)
      x = m.layerNorm("projector_norm", x, TorchEpsilon);
    x = m.activation("projector_activation", m.linear("projector_up", x), activation);
    m.output(featuresPort(0), m.linear("projection", x));
  }

  int64_t projectorDim = 0;
  Activation activation = Activation::Gelu;
  bool hasBias = true;
  bool hasNorm = true;
};

} // namespace

const TowerEntry SmolVlmTower{{"idefics3", "smolvlm"}, "idefics3", {"llama"}, makeTower<SmolVlm>};
const TowerEntry Gemma3Tower{{"gemma3"}, "gemma3", {"gemma3"}, makeTower<Gemma3>};
const TowerEntry Lfm2Tower{{"lfm2_vl"}, "lfm2", {"lfm2"}, makeTower<Lfm2>};

} // namespace ingot
