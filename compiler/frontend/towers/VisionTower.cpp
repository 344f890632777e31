#include "compiler/frontend/towers/VisionTower.h"

#include "compiler/frontend/model/Rope.h"
#include "runtime/support/Limits.h"

namespace ingot {

std::span<const TowerEntry *const> allTowers() {
  static constexpr std::array Towers = {&SmolVlmTower, &Gemma3Tower, &Lfm2Tower,
                                        &QwenTower,    &Gemma4Tower, &Gemma4UnifiedTower};
  return Towers;
}

std::optional<std::string> nameInTower(std::string_view stored) {
  while (stored.starts_with("model."))
    stored.remove_prefix(stored.find('.') + 1);
  for (const std::string_view root : {"vision_tower.vision_model.", "vision_tower.",
                                      "vision_model.", "visual.", "vision_embedder."})
    if (stored.starts_with(root))
      return concat("tower.", stored.substr(root.size()));
  for (const std::string_view root : {"connector.", "multi_modal_projector.", "embed_vision."})
    if (stored.starts_with(root))
      return concat("projector.", stored.substr(root.size()));
  return std::nullopt;
}

void VisionTower::readSizes(const GgufKeys &keys) {
  config = {.dim = keys.count("embedding_length", 1, limits::MaxLayerWidth),
            .ffnDim = keys.count("feed_forward_length", 0, limits::MaxLayerWidth),
            .layers = keys.count("block_count", 0, limits::MaxLayers),
            .heads = keys.count("attention.head_count", 0, limits::MaxHeads),
            .normEpsilon = keys.factor("attention.layer_norm_epsilon"),
            .activation = Activation::GeluTanh};
  settings.patch = keys.count("patch_size", 1, limits::MaxPatchSide);
}

void VisionTower::readPixels(const GgufKeys &keys) {
  for (const auto &[key, target] :
       {std::pair("image_mean", &settings.mean), {"image_std", &settings.deviation}}) {
    const std::vector<double> given = keys.numbers(key);
    if (given.size() != target->size())
      keys.refuse(key, "must be a number for each of red, green and blue");
    std::ranges::transform(given, target->begin(),
                           [](double share) { return static_cast<float>(255 * share); });
  }
}

Activation VisionTower::activationOf(const JsonValue &name, std::string_view fallback) {
  if (const std::optional<Activation> function = findActivation(name.string(fallback)))
    return *function;
  name.refuse("is ", quote(name.string()), ", which is not implemented");
}

void VisionTower::setAxialRope(double base, const JsonValue &parameters, bool rowsComeFirst) {
  if (const JsonValue type = parameters["rope_type"];
      type.string("axial") != "axial" && type.string() != "default")
    type.refuse("is ", quote(type.string()), ", which is not implemented for a vision tower");
  if (config.headDim == 0)
    config.headDim = config.dim / std::max<int64_t>(config.heads, 1);
  if (config.headDim % 4 != 0)
    fail("the vision tower's heads have ", config.headDim, " values, and its RoPE needs fours");
  const std::vector<float> half =
      plainRope({parameters["rope_theta"].positive(base), config.headDim / 2}).frequencies;
  for (const bool isRow : {rowsComeFirst, !rowsComeFirst}) {
    config.rope.frequencies.insert(config.rope.frequencies.end(), half.begin(), half.end());
    config.ropeAxes.insert(config.ropeAxes.end(), half.size(), isRow ? 0 : 1);
  }
}

std::vector<float> VisionTower::byPixel(std::vector<float> byColour) const {
  const int64_t pixels = settings.patch * settings.patch;
  std::vector<float> values(byColour.size());
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    const int64_t within = index % patchWidth();
    values[index] = byColour[index - within + within % 3 * pixels + within / 3];
  }
  return values;
}

std::vector<float> VisionTower::transposed(const std::vector<float> &matrix, int64_t rows) {
  const int64_t columns = std::ssize(matrix) / rows;
  std::vector<float> result(matrix.size());
  for (int64_t index = 0; index < std::ssize(matrix); ++index)
    result[index] = matrix[index % rows * columns + index / rows];
  return result;
}

void VisionTower::definePatch(TensorMap &t, std::vector<float> weights,
                              const StoredName &bias) const {
  t.define("patch", std::move(weights), config.dim);
  if (!bias.huggingFace.empty())
    t.vector("patch.bias", bias, config.dim);
}

VisionTower::Value VisionTower::embedPatches(ModelBuilder &m) const {
  return m.linear("patch", m.input(names::Pixels, patchWidth()), Role::Readout);
}

// The runtime gives each patch the shares of the table's entries, so interpolating is a linear.
void VisionTower::mapPositionGrid(TensorMap &t, const StoredName &stored) const {
  const int64_t entries = settings.positionSide * settings.positionSide;
  t.define("positions", transposed(t.values(stored, config.dim, entries), entries), config.dim);
}

VisionTower::Value VisionTower::interpolatePositions(ModelBuilder &m) const {
  const int64_t entries = settings.positionSide * settings.positionSide;
  return m.linear("positions", m.input(names::PositionWeights, entries), Role::Readout);
}

VisionTower::Value VisionTower::transformerLayer(ModelBuilder &m, Value x, Value angles) {
  Value h = m.layerNorm("attention_norm", x);
  Value q = m.linear("q", h);
  Value k = m.linear("k", h);
  const Value v = m.linear("v", h, Role::Values);
  if (angles.opaque != nullptr) {
    q = m.rope("q_rope", q, angles);
    k = m.rope("k_rope", k, angles);
  }
  x = m.add("attention_residual", x, m.linear("o", m.attention(q, k, v)));
  h = m.activation(m.linear("up", m.layerNorm("ffn_norm", x)));
  return m.add("ffn_residual", x, m.linear("down", h, Role::Down));
}

VisionTower::Value VisionTower::meanOfPatches(ModelBuilder &m) const {
  const Value patches = m.input(PatchRows, merged() * config.dim);
  Value sum = m.slice("patch.0", patches, 0, config.dim);
  for (int64_t patch = 1; patch < merged(); ++patch)
    sum = m.add(concat("sum.", patch), sum,
                m.slice(concat("patch.", patch), patches, patch * config.dim, config.dim));
  return m.scale("mean", sum, 1 / static_cast<float>(merged()));
}

} // namespace ingot
