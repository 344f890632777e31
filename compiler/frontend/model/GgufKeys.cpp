#include "compiler/frontend/model/GgufKeys.h"

#include "compiler/frontend/model/Images.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ingot {
namespace {

struct IdleKey {
  std::string_view name;
  /// The values at which it does nothing.
  double least = -INFINITY;
  double most = INFINITY;
};

/// llama.cpp's converter copies many keys from any config.json that has them, whether or not the
/// architecture has a use for them. These are no reason to refuse a file.
constexpr auto IdleKeys = std::to_array<IdleKey>({
    // Of a feature that the model lacks, or its tensors would be refused.
    {"expert_feed_forward_length"},
    {"expert_shared_count"},
    {"expert_shared_feed_forward_length"},
    // The epsilon of the other kind of norm.
    {"attention.layer_norm_epsilon"},
    {"attention.layer_norm_rms_epsilon"},
    // Only for pictures, whose mmproj file says the same.
    {"deepstack_mapping"},
    {"n_deepstack_layers"},
    {"rope.dimension_sections"},
    // Turned off.
    {"attention.clamp_kqv", 0, 0},
    {"attention.max_alibi_bias", 0, 0},
    {"attention.rope_pattern", 1, 1},
    {"attention.temperature_scale", 0, 0},
    {"attn_logit_softcapping", 0, 0},
    {"embedding_scale", 1, 1},
    {"expert_gating_func", 1, 1}, // Softmax.
    {"expert_group_count", 0, 1},
    {"expert_group_used_count", 0, 1},
    {"expert_weights_scale", 1, 1},
    {"final_logit_softcapping", 0, 0},
    {"leading_dense_block_count", 0, 0},
    {"logit_scale", 1, 1},
    {"nextn_predict_layers", 0, 0},
    {"residual_scale", 1, 1},
    {"rope.scaling.yarn_log_multiplier", 0, 0},
    {"use_parallel_residual", 0, 0},
});

} // namespace

float GgufKeys::factor(const char *key, std::optional<double> fallback) const {
  // Where the fallback turns something off, a file may say so too.
  if (fallback == 0 && file.numbers(prefix + key) == std::vector{0.0})
    return 0;
  const std::optional<double> value = positive(key);
  if (!value && !fallback)
    refuse(key, "is missing");
  return static_cast<float>(value ? *value : *fallback);
}

int64_t GgufKeys::rowsOf(std::string_view tensor) const {
  const auto found = file.tensors.find(tensor);
  return found == file.tensors.end() ? 0 : found->second.tensor->rows;
}

int64_t GgufKeys::count(const char *key, int64_t least, int64_t most,
                        std::optional<int64_t> fallback) const {
  const std::optional<int64_t> value = integer(key) ? integer(key) : fallback;
  if (!value)
    refuse(key, "is missing");
  if (*value < least || *value > most)
    refuse(key, "is ", *value, "; it must be from ", least, " to ", most);
  return *value;
}

std::vector<int64_t> GgufKeys::sizeOfLayers(const char *key, int64_t layers) const {
  if (!file.isList(prefix + key))
    return std::vector(layers, count(key, 0, limits::MaxLayerWidth));
  std::vector<int64_t> sizes;
  for (const double size : file.numbers(prefix + key)) {
    if (!(size >= 0 && size <= limits::MaxLayerWidth))
      refuse(key, "has the entry ", size, ", which is no size");
    sizes.push_back(static_cast<int64_t>(size));
  }
  if (std::ssize(sizes) != layers)
    refuse(key, "has ", sizes.size(), " entries for ", layers, " layers");
  return sizes;
}

std::optional<int64_t> GgufKeys::largest(const char *key) const {
  if (!readsLists || !file.isList(prefix + key))
    return integer(key);
  return std::ranges::max(sizeOfLayers(key, count("block_count", 1, limits::MaxLayers)));
}

void GgufKeys::readPredictionLayers(ModelConfig &config) const {
  config.predictionLayers = count("nextn_predict_layers", 0, config.layers - 1, 0);
  for (int64_t left = config.predictionLayers; left > 0; --left)
    config.recurrentLayers.erase(--config.layers);
  config.windows.resize(config.layers);
}

void GgufKeys::expect(const char *key, double implemented) const {
  for (const double value : file.numbers(prefix + key))
    if (value != implemented)
      refuse(key, "is ", value, "; only ", implemented, " is implemented");
}

ModelConfig GgufKeys::sizes(const char *epsilonKey) const {
  const auto size = [&](const char *key) {
    const std::optional<int64_t> value = largest(key);
    if (!value)
      refuse(key, "is missing");
    return *value;
  };
  std::optional<int64_t> ffnDim = largest("feed_forward_length");
  if (!ffnDim && readsExperts)
    ffnDim = integer("expert_feed_forward_length");
  const auto embedding = file.tensors.find("token_embd.weight");
  if (embedding == file.tensors.end())
    fail(file.origin(), ": tensor 'token_embd.weight' is missing");
  ModelConfig config{.dim = size("embedding_length"),
                     .ffnDim = ffnDim ? *ffnDim : size("feed_forward_length"),
                     .layers = count("block_count", INT64_MIN, INT64_MAX),
                     .heads = size("attention.head_count"),
                     .kvHeads = largest("attention.head_count_kv").value_or(0),
                     .headDim = integer("attention.key_length").value_or(0),
                     .vocabSize = integer("vocab_size").value_or(embedding->second.tensor->rows),
                     .contextLength = size("context_length"),
                     .normEpsilon = factor(epsilonKey)};
  if (readsExperts)
    config.mixture = {.experts = integer("expert_count").value_or(0),
                      .chosen = integer("expert_used_count").value_or(0),
                      .ffnDim = integer("expert_feed_forward_length").value_or(config.ffnDim)};
  completeConfig(config, file.origin());
  if (!readsValueLength)
    expect("attention.value_length", static_cast<double>(config.headDim));
  config.isEncoder = readsEncoder;
  expect("attention.causal", readsEncoder ? 0 : 1);
  if (!readsExperts) {
    expect("expert_count", 0);
    expect("expert_used_count", 0);
  }
  file.string(prefix + "tensor_data_layout");
  return config;
}

std::vector<bool> GgufKeys::pattern(const char *key, int64_t layers, int64_t period) const {
  std::vector<bool> flags;
  if (file.isList(prefix + key)) {
    for (const double value : file.numbers(prefix + key))
      flags.push_back(value != 0);
    if (std::ssize(flags) != layers)
      refuse(key, "has ", flags.size(), " entries for ", layers, " layers");
    return flags;
  }
  period = integer(key).value_or(period);
  for (int64_t layer = 0; layer < layers; ++layer)
    flags.push_back(period == 0 || (layer + 1) % period != 0);
  return flags;
}

int64_t GgufKeys::window(int64_t fallback) const {
  const int64_t size = integer("attention.sliding_window").value_or(fallback);
  if (size < 0 || size > INT32_MAX)
    refuse("attention.sliding_window", "is ", size, ", which is no number of positions");
  return size;
}

void GgufKeys::setWindows(ModelConfig &config, int64_t window, int64_t period) const {
  const std::vector<bool> slides =
      pattern("attention.sliding_window_pattern", config.layers, period);
  for (int64_t layer = 0; layer < config.layers; ++layer)
    config.windows[layer] = slides[layer] ? window : 0;
}

std::vector<uint8_t> GgufKeys::ropeAxes(const ModelConfig &config) const {
  const std::vector<double> sections = numbers("rope.dimension_sections");
  if (sections.size() < 3)
    return {};
  const int64_t pairs = std::ssize(config.rope.frequencies);
  const auto length = [&](size_t axis) {
    return sections[axis] > 0 ? static_cast<int64_t>(std::min<double>(sections[axis], INT32_MAX))
                              : 0;
  };
  return interleavedAxes(pairs, length(1), length(2));
}

RopeBase GgufKeys::ropeBase(const ModelConfig &config, std::optional<double> fallback) {
  const std::optional<double> base = positive("rope.freq_base");
  if (!base && !fallback)
    notices.push_back(
        concat(file.origin(), ": assuming a RoPE base of ", DefaultRopeBase, ", by default"));
  return {base.value_or(fallback.value_or(DefaultRopeBase)), config.headDim, config.contextLength};
}

std::vector<float> GgufKeys::takeFactors(const std::string &name, const RopeBase &rope) {
  const auto entry = file.tensors.extract(name);
  if (!entry)
    fail(file.origin(), ": tensor ", quote(name), " is missing");
  const Tensor &tensor = *entry.mapped().tensor;
  if (tensor.rows != 1 || tensor.columns != rope.width / 2)
    file.refuse(name, "must hold ", rope.width / 2, " values");
  return readAll(tensor);
}

RopeTable GgufKeys::readScaling(const RopeBase &rope) {
  const std::string type = file.string(prefix + "rope.scaling.type").value_or("linear");
  YarnScaling yarn{.factor = factor("rope.scaling.factor", factor("rope.scale_linear", 1)),
                   .originalContext = factor("rope.scaling.original_context_length", rope.context)};
  yarn.betaFast = factor("rope.scaling.yarn_beta_fast", yarn.betaFast);
  yarn.betaSlow = factor("rope.scaling.yarn_beta_slow", yarn.betaSlow);
  yarn.truncate = flag("rope.scaling.yarn_truncate").value_or(truncatesYarn);
  flag("rope.scaling.finetuned");
  expect("rope.scaling.yarn_ext_factor", 1);
  if (type == "longrope" || file.tensors.contains("rope_factors_long.weight"))
    return longRope(rope, {yarn.originalContext, takeFactors("rope_factors_short.weight", rope),
                           takeFactors("rope_factors_long.weight", rope)});
  if (type == "linear")
    return linearRope(rope, yarn.factor);
  if (type == "yarn")
    return yarnRope(rope, yarn);
  if (type != "none")
    refuse("rope.scaling.type", "is ", quote(type), ", which is not implemented");
  return plainRope(rope);
}

RopeTable GgufKeys::scaledRope(const RopeBase &rope) {
  expect("rope.dimension_count", static_cast<double>(rope.width));
  RopeTable table = readScaling(rope);
  // The converter fills this key from either of two in config.json, an amplitude or a multiplier.
  if (const float stated = factor("rope.scaling.yarn_attn_factor", table.amplitude);
      readsYarnAmplitude)
    table.amplitude = stated;
  else if (std::abs(stated - table.amplitude) > 1e-5F)
    notices.push_back(concat(file.origin(), ": ignoring a 'yarn_attn_factor' of ", stated,
                             ", as llama.cpp does; if it stands for 'attention_factor', export "
                             "the Hugging Face checkpoint instead"));
  table.amplitude *= factor("rope.scaling.attn_factor", 1);
  // Llama 3's scaling is stored as its result, a divisor for each frequency.
  // A factor of 1e30 is how GGUF says that a pair does not turn.
  const auto slowed = [](float frequency, float by) { return by >= 1e30F ? 0 : frequency / by; };
  if (file.tensors.contains("rope_freqs.weight"))
    std::ranges::transform(table.frequencies, takeFactors("rope_freqs.weight", rope),
                           table.frequencies.begin(), slowed);
  checkRope(table, rope.width, file.origin());
  return table;
}

RopeTable GgufKeys::partialRope(const ModelConfig &config) {
  RopeBase rope = ropeBase(config);
  rope.width = count("rope.dimension_count", 2, config.headDim);
  return scaledRope(rope);
}

bool GgufKeys::isIdle(const std::string &key, const ModelConfig &config) const {
  if (key == "attention.sliding_window" || key == "attention.sliding_window_pattern")
    return window() == 0 || window() >= config.contextLength;
  if (key == "rope.freq_base_swa")
    return window() == 0 || positive("rope.freq_base_swa") == positive("rope.freq_base");
  if (key == "expert_weights_norm")
    return flag("expert_weights_norm") == config.mixture.normalizes;
  const auto *idle = std::ranges::find(IdleKeys, key, &IdleKey::name);
  return idle != IdleKeys.end() &&
         std::ranges::all_of(file.numbers(prefix + key), [&](double value) {
           return value >= idle->least && value <= idle->most;
         });
}

void GgufKeys::refuseUnread(const ModelConfig &config) const {
  for (const std::string &key : file.unreadKeys(prefix))
    if (!isIdle(key.substr(prefix.size()), config))
      file.refuse(key, "is not implemented for this architecture");
}

} // namespace ingot
