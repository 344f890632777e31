// The part of a multimodal model that makes tokens of an image. runtime/engine/Tower.h describes
// its two entries, and runtime/image/Settings.h its words.
#pragma once

#include "compiler/frontend/model/Family.h"
#include "compiler/frontend/model/Images.h"
#include "compiler/frontend/towers/Processor.h"
#include "runtime/model/Task.h"

namespace ingot {

/// As a Family, an object serves one checkpoint. Of a Hugging Face checkpoint's tensors it gets
/// those for which `nameInTower` has a name, under that name.
class VisionTower {
public:
  using Value = ModelBuilder::Value;
  using Role = ModelBuilder::Role;

  virtual ~VisionTower() = default;

  // Either of these fills in `config` and `settings`. `model` is the whole config.json.
  virtual void readConfig(const JsonValue &model, ProcessorJson &processor) = 0;
  virtual void readGguf(const GgufKeys &keys) = 0;
  virtual void mapTensors(TensorMap &t) = 0;
  /// The entry `tower`. There is none if the config has no layers.
  virtual void encode(ModelBuilder & /*m*/) const {}
  /// The entry `projector`.
  virtual void project(ModelBuilder &m) const = 0;

  /// The width of the language model. It is set first.
  int64_t textDim = 0;
  ModelConfig config;
  image::Settings settings;
  ImageInput input;

protected:
  static constexpr std::string_view PatchRows = "patches";
  /// Of a LayerNorm that is given none.
  static constexpr float TorchEpsilon = 1e-5F;

  /// The sizes and the epsilon, under the keys that all mmproj files have.
  void readSizes(const GgufKeys &keys);
  /// Likewise the normalization.
  void readPixels(const GgufKeys &keys);
  static Activation activationOf(const JsonValue &name, std::string_view fallback);
  /// Gives the config a RoPE of which half turns by a patch's row, and half by its column.
  void setAxialRope(double base, const JsonValue &parameters, bool rowsComeFirst);

  int64_t patchWidth() const { return settings.patch * settings.patch * image::Pixels::Channels; }
  int64_t merged() const { return settings.merge * settings.merge; }
  /// Convolutions have a patch's inputs colour by colour, and the runtime has them pixel by pixel.
  std::vector<float> byPixel(std::vector<float> byColour) const;
  static std::vector<float> transposed(const std::vector<float> &matrix, int64_t rows);
  /// The linear "patch", which takes the pixels.
  void definePatch(TensorMap &t, std::vector<float> weights, const StoredName &bias) const;
  Value embedPatches(ModelBuilder &m) const;
  /// A table of positions, for `interpolatePositions`.
  void mapPositionGrid(TensorMap &t, const StoredName &stored) const;
  Value interpolatePositions(ModelBuilder &m) const;
  /// The layers of a vision transformer, with RoPE if `angles` are given.
  static Value transformerLayer(ModelBuilder &m, Value x, Value angles);
  /// In the projector: the mean of a token's patches.
  Value meanOfPatches(ModelBuilder &m) const;
};

struct TowerEntry {
  std::vector<std::string_view> modelTypes; ///< In config.json.
  std::string_view ggufProjector;
  /// Those of the GGUF files whose language models it serves.
  std::vector<std::string_view> ggufArchitectures;
  std::shared_ptr<VisionTower> (*make)();
};

template <typename Kind>
std::shared_ptr<VisionTower> makeTower() {
  return std::make_shared<Kind>();
}

extern const TowerEntry SmolVlmTower, Gemma3Tower, Lfm2Tower, QwenTower, Gemma4Tower,
    Gemma4UnifiedTower;
std::span<const TowerEntry *const> allTowers();

/// Without what wraps it, and with "tower." for the vision model's own name. Nothing for a tensor
/// of another part of the model.
std::optional<std::string> nameInTower(std::string_view stored);

} // namespace ingot
