// The tower of Qwen3-VL and Qwen3.5. It takes an image at its own size, and may hand the results of
// some inner layers to the language model's first ones ("DeepStack").
#include "compiler/frontend/towers/VisionTower.h"
#include "runtime/support/Limits.h"

#include <cmath>

namespace ingot {
namespace {

constexpr double UsualBase = 1e4;

class Qwen final : public VisionTower {
  void setLayout(int64_t minPixels, int64_t maxPixels) {
    settings.layout = image::Layout::Bounded;
    settings.filter = image::Filter::Bicubic;
    settings.minPixels = minPixels;
    settings.maxPixels = maxPixels;
    settings.alignsCorners = true;
    settings.spelling = {.marker = "<|image_pad|>", .placeholder = "<|image_pad|>"};
    config.normEpsilon = 1e-6F;
    input.deepLayers = std::ssize(deepLayers);
  }

  void readConfig(const JsonValue &model, ProcessorJson &processor) override {
    const JsonValue json = model["vision_config"];
    config = {.dim = json["hidden_size"].count(limits::MaxLayerWidth, 1152),
              .ffnDim = json["intermediate_size"].count(limits::MaxLayerWidth, 4304),
              .layers = json["depth"].count(limits::MaxLayers, 27),
              .heads = json["num_heads"].count(limits::MaxHeads, 16),
              .activation = activationOf(json["hidden_act"], "gelu_pytorch_tanh")};
    setAxialRope(UsualBase, json["rope_parameters"], /*rowsComeFirst=*/true);
    settings.patch = json["patch_size"].count(limits::MaxPatchSide, 16);
    settings.merge = json["spatial_merge_size"].count(limits::MaxPatchSide, 2);
    settings.positionSide =
        std::llround(std::sqrt(json["num_position_embeddings"].count(limits::MaxPatches, 2304)));
    frames = json["temporal_patch_size"].count(limits::MaxPatchSide, 2);
    // Qwen3.5 keeps the key and has no such layers.
    if (const JsonValue deep = json["deepstack_visual_indexes"];
        model["model_type"].string() == "qwen3_vl") {
      if (deep.isMissing())
        deepLayers = {8, 16, 24};
      for (const JsonValue &layer : deep.elements())
        deepLayers.push_back(
            layer.integer(deepLayers.empty() ? 0 : deepLayers.back() + 1, config.layers - 1));
    }

    processor.expectClass({"Qwen2VL"});
    ProcessorJson::expect(processor["patch_size"], settings.patch, 14);
    ProcessorJson::expect(processor["merge_size"], settings.merge, 2);
    ProcessorJson::expect(processor["temporal_patch_size"], frames, 2);
    const auto bound = [&](const char *key, const char *inSize, int64_t usual) {
      return processor[key].count(limits::MaxImagePixels,
                                  processor["size"][inSize].count(limits::MaxImagePixels, usual));
    };
    setLayout(bound("min_pixels", "shortest_edge", 3136),
              bound("max_pixels", "longest_edge", 1003520));
    processor.readPixels(settings, true, {0.48145466F, 0.4578275F, 0.40821073F},
                         {0.26862954F, 0.26130258F, 0.27577711F});
  }

  void readGguf(const GgufKeys &keys) override {
    readSizes(keys);
    readPixels(keys);
    setAxialRope(UsualBase, {}, /*rowsComeFirst=*/true);
    settings.merge = keys.count("spatial_merge_size", 1, limits::MaxPatchSide, 2);
    settings.positionSide = std::llround(std::sqrt(keys.rowsOf("v.position_embd.weight")));
    for (int64_t layer = 0; layer < config.layers; ++layer)
      if (keys.rowsOf(concat("v.deepstack.", layer, ".fc1.weight")) != 0)
        deepLayers.push_back(layer);
    // The file lacks them, and all published models have these.
    setLayout(int64_t{1} << 16, int64_t{1} << 24);
  }

  /// An image fills every frame of a patch, so the frames' weights add up.
  std::vector<float> patchWeights(TensorMap &t) const {
    const int64_t count = config.dim * patchWidth();
    std::vector<float> sum(count);
    if (t.naming == Naming::Gguf) {
      for (const char *name : {"v.patch_embd.weight", "v.patch_embd.weight.1"})
        std::ranges::transform(sum, t.flatValues({.gguf = name}, count), sum.begin(), std::plus());
    } else {
      const int64_t pixels = settings.patch * settings.patch;
      const std::vector<float> all =
          t.flatValues({"tower.patch_embed.proj.weight"}, count * frames);
      for (int64_t index = 0; index < count * frames; ++index)
        sum[index / pixels / frames * pixels + index % pixels] += all[index];
    }
    return byPixel(std::move(sum));
  }

  void mapTensors(TensorMap &t) override {
    const int64_t dim = config.dim;
    const int64_t width = merged() * dim;
    definePatch(t, patchWeights(t), {"tower.patch_embed.proj.bias", "v.patch_embd.bias"});
    mapPositionGrid(t, {"tower.pos_embed.weight", "v.position_embd.weight"});
    t.forEachLayer({"tower.blocks", "v.blk"}, [&] {
      t.layerNorm("attention_norm", {"norm1", "ln1"});
      t.linear("qkv", {"attn.qkv", "attn_qkv"}, {3 * dim, dim, true});
      t.split("qkv", {{"q", dim}, {"k", dim}, {"v", dim}});
      t.linear("o", {"attn.proj", "attn_out"}, {dim, dim, true});
      t.layerNorm("ffn_norm", {"norm2", "ln2"});
      t.linear("up", {"mlp.linear_fc1", "ffn_up"}, {config.ffnDim, dim, true});
      t.linear("down", {"mlp.linear_fc2", "ffn_down"}, {dim, config.ffnDim, true});
      t.rotateInputs({"q", "k", "v", "up"});
    });
    t.layerNorm("norm", {"tower.merger.norm", "v.post_ln"});
    t.linear("merger.0.up", {"tower.merger.linear_fc1", "mm.0"}, {width, width, true});
    t.linear("merger.0.down", {"tower.merger.linear_fc2", "mm.2"}, {textDim, width, true});
    for (size_t index = 0; index < deepLayers.size(); ++index) {
      const std::string name = concat("merger.", index + 1);
      const std::string own = concat("tower.deepstack_merger_list.", index);
      const std::string gguf = concat("v.deepstack.", deepLayers[index]);
      t.layerNorm(name + ".norm", {own + ".norm", gguf + ".norm"}, true, width);
      t.linear(name + ".up", {own + ".linear_fc1", gguf + ".fc1"}, {width, width, true});
      t.linear(name + ".down", {own + ".linear_fc2", gguf + ".fc2"}, {textDim, width, true});
    }
  }

  void encode(ModelBuilder &m) const override {
    const Value angles = axialAngles(m, names::PatchAxes);
    Value x = m.add("input", embedPatches(m), interpolatePositions(m));
    int64_t handed = 0;
    m.forEachLayer([&] {
      x = transformerLayer(m, x, angles);
      if (std::ranges::count(deepLayers, m.layer()) != 0)
        m.output(concat(PatchRows, ".", ++handed), x);
    });
    m.output(concat(PatchRows, ".0"), m.layerNorm("norm", x));
  }

  void project(ModelBuilder &m) const override {
    for (int64_t index = 0; index <= input.deepLayers; ++index) {
      const std::string name = concat("merger.", index);
      Value x = m.input(concat(PatchRows, ".", index), merged() * config.dim);
      if (index != 0)
        x = m.layerNorm(name + ".norm", x);
      x = m.activation(name + ".activation", m.linear(name + ".up", x), Activation::Gelu);
      m.output(featuresPort(index), m.linear(name + ".down", x));
    }
  }

  int64_t frames = 2;
  std::vector<int64_t> deepLayers;
};

} // namespace

const TowerEntry QwenTower{{"qwen3_vl", "qwen3_5", "qwen3_5_moe"},
                           "qwen3vl_merger",
                           {"qwen3vl", "qwen35", "qwen35moe"},
                           makeTower<Qwen>};

} // namespace ingot
