#include "compiler/frontend/model/ConfigJson.h"

#include "compiler/frontend/model/Images.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"

#include <array>

namespace ingot {
namespace {

struct TellingKey {
  std::string_view name;
  /// A number at which it does nothing, as is always so of null, false and an empty object.
  std::optional<double> idle;

  bool isSetIn(const JsonValue &json) const {
    const JsonValue value = json[name];
    return value && !value.isFalse() && !(idle && value.number() == idle) &&
           !(value.isObject() && value.keys().empty());
  }
};

/// Keys by which some model changes the forward pass. Others are taken to be about training, tools
/// and the like.
constexpr auto TellingKeys = std::to_array<TellingKey>({
    {"add_cross_attention"},
    {"alibi"},
    {"attention_chunk_size"},
    {"attention_multiplier"},
    {"attn_logit_softcapping"},
    {"clip_qkv"},
    {"dim_model_base"},
    {"dual_chunk_attention_config"},
    {"embedding_multiplier", 1},
    {"final_logit_softcapping"},
    {"logit_scale", 1},
    {"logits_scaling", 1},
    {"n_routed_experts", 0},
    {"no_rope_layers"},
    {"num_experts", 0},
    {"num_local_experts", 0},
    {"per_layer_config"},
    {"query_pre_attn_scalar"},
    {"residual_multiplier", 1},
    {"rope_interleaved"},
    {"rope_traditional"},
    {"scale_attn_by_inverse_layer_idx"},
    {"scale_depth"},
    {"scale_emb", 1},
    {"use_bidirectional_attention"},
});

void refusePartialRope(const JsonValue &owner) {
  if (owner["partial_rotary_factor"].positive(1) != 1)
    owner["partial_rotary_factor"].refuse("other than 1 is not implemented for this model type");
}

/// transformers has renamed two types of layers, and reads both names.
std::string layerType(const JsonValue &type) {
  const std::string name = type.string();
  if (name == "attention")
    return "full_attention";
  return name == "mamba" ? "linear_attention" : name;
}

} // namespace

ConfigJson::ConfigJson(JsonValue json, std::vector<std::string> &notices)
    : modelType(json["model_type"].string()), json(std::move(json)), notices(notices) {}

JsonValue ConfigJson::operator[](std::string_view key) {
  readKeys.emplace(key);
  return json[key];
}

void ConfigJson::enter(std::string_view key) { json = json[key]; }

void ConfigJson::enterText(bool usuallyTies) {
  outerTiesHead = json["tie_word_embeddings"].flag(usuallyTies);
  enter("text_config");
}

void ConfigJson::notify(std::string_view notice) {
  notices.push_back(concat(origin(), ": ", notice));
}

ModelConfig ConfigJson::sizes(const ModelConfig &defaults) {
  const JsonValue kvHeads = json["num_key_value_heads"];
  ModelConfig config{
      .dim = json["hidden_size"].count(limits::MaxLayerWidth, defaults.dim),
      .ffnDim = json["intermediate_size"].count(limits::MaxLayerWidth, defaults.ffnDim),
      .layers = json["num_hidden_layers"].count(limits::MaxLayers, defaults.layers),
      .heads = json["num_attention_heads"].count(limits::MaxHeads, defaults.heads),
      .kvHeads = kvHeads.count(limits::MaxHeads, kvHeads.isMissing() ? defaults.kvHeads : 0),
      .headDim = json["head_dim"].count(limits::MaxHeadDim, defaults.headDim),
      .vocabSize = json["vocab_size"].count(limits::MaxVocabSize, defaults.vocabSize),
      .contextLength = json.either("max_position_embeddings", "max_sequence_length")
                           .count(limits::MaxModelContext, defaults.contextLength),
      .normEpsilon = static_cast<float>(json["rms_norm_eps"].positive(defaults.normEpsilon)),
      .tiesHead = json["tie_word_embeddings"].flag(defaults.tiesHead) || outerTiesHead};
  completeConfig(config, origin());
  return config;
}

void ConfigJson::readMixture(ModelConfig &config, Mixture usual) {
  const JsonValue local = (*this)["num_local_experts"];
  const JsonValue plain = (*this)["num_experts"];
  const JsonValue routed = (*this)["n_routed_experts"];
  for (const JsonValue &spelling : {routed, plain, local})
    usual.experts = spelling.count(limits::MaxExperts, usual.experts);
  for (const JsonValue &spelling : {routed, plain})
    if (spelling.count(limits::MaxExperts, usual.experts) != usual.experts)
      spelling.refuse("differs from ", local ? "'num_local_experts'" : "'num_experts'");
  usual.chosen = json["num_experts_per_tok"].count(limits::MaxExperts, usual.chosen);
  usual.ffnDim = usual.ffnDim == 0
                     ? config.ffnDim
                     : json["moe_intermediate_size"].count(limits::MaxLayerWidth, usual.ffnDim);
  config.mixture = std::move(usual);
  completeConfig(config, origin());
}

std::set<int64_t> ConfigJson::denseLayers(int64_t layers) {
  std::set<int64_t> dense;
  for (const JsonValue &layer : json["mlp_only_layers"].elements())
    dense.insert(layer.integer(0, INT32_MAX));
  const int64_t period = json["decoder_sparse_step"].count(INT32_MAX, 1);
  for (int64_t layer = 0; layer < layers; ++layer)
    if ((layer + 1) % period != 0)
      dense.insert(layer);
  return dense;
}

std::optional<Activation> findActivation(std::string_view name) {
  if (name == "silu" || name == "swish")
    return Activation::Silu;
  if (name == "gelu" || name == "gelu_python")
    return Activation::Gelu;
  if (name == "gelu_pytorch_tanh" || name == "gelu_python_tanh" || name == "gelu_new" ||
      name == "gelu_fast" || name == "gelu_accurate")
    return Activation::GeluTanh;
  if (name == "tanh")
    return Activation::Tanh;
  if (name == "relu")
    return Activation::Relu;
  if (name == "relu2")
    return Activation::SquaredRelu;
  return std::nullopt;
}

Activation ConfigJson::activation(std::string_view key, std::string_view fallback) {
  const std::string name = json[key].string(fallback);
  if (const std::optional<Activation> function = findActivation(name))
    return *function;
  json[key].refuse(
      "is ", quote(name),
      ", which is not implemented; Ingot has silu, relu, relu2, tanh, gelu and gelu_pytorch_tanh");
}

void ConfigJson::expect(std::string_view key, std::string_view implemented) {
  if (const JsonValue value = (*this)[key]; value.string(implemented) != implemented)
    value.refuse("is ", quote(value.string()), "; only ", quote(implemented), " is implemented");
}

void ConfigJson::expectFlag(std::string_view key, bool implemented) {
  if (const JsonValue value = (*this)[key]; value.flag(implemented) != implemented)
    value.refuse("must be ", implemented ? "true" : "false", " for this model type");
}

void ConfigJson::expectNumber(std::string_view key, double implemented) {
  if (const JsonValue value = (*this)[key]; value && value.number() != implemented)
    value.refuse("must be ", implemented, " for this model type");
}

int64_t ConfigJson::countOrZero(std::string_view key, int64_t most, int64_t fallback) {
  const JsonValue value = (*this)[key];
  if (!value)
    return value.isMissing() ? fallback : 0;
  return value.integer(0, most);
}

float ConfigJson::unlessNull(std::string_view key, float fallback) {
  const JsonValue value = (*this)[key];
  return static_cast<float>(value.positive(value.isMissing() ? fallback : 0));
}

int64_t ConfigJson::window(int64_t fallback) {
  const JsonValue size = (*this)["sliding_window"];
  return size.count(INT32_MAX, size.isMissing() ? fallback : 0);
}

std::vector<bool> ConfigJson::slidingLayers(int64_t layers) {
  const JsonValue types = json["layer_types"];
  std::vector<bool> slides;
  for (const JsonValue &type : types.elements()) {
    slides.push_back(type.string() == "sliding_attention");
    if (!slides.back() && layerType(type) != "full_attention" && type.string() != attentionType &&
        (recurrentType.empty() || layerType(type) != recurrentType))
      type.refuse("is ", quote(type.string()), ", which is not implemented");
  }
  if (types && std::ssize(slides) != layers)
    types.refuse("has ", slides.size(), " entries for ", layers, " layers");
  return slides;
}

void ConfigJson::setWindows(ModelConfig &config, int64_t window,
                            const std::function<bool(int64_t)> &slides) {
  readKeys.emplace("sliding_window");
  const std::vector<bool> named = slidingLayers(config.layers);
  for (int64_t layer = 0; layer < config.layers; ++layer)
    if (named.empty() ? slides(layer) : named[layer])
      config.windows[layer] = window;
}

void ConfigJson::setRecurrentLayers(ModelConfig &config, std::string_view name,
                                    const std::function<bool(int64_t)> &recurs) {
  recurrentType = name;
  const bool isNamed = !slidingLayers(config.layers).empty();
  const std::vector<JsonValue> types = json["layer_types"].elements();
  for (int64_t layer = 0; layer < config.layers; ++layer)
    if (isNamed ? layerType(types[layer]) == name : recurs(layer))
      config.recurrentLayers.insert(layer);
}

void ConfigJson::readPartialRope(RopeJson &settings, double fallback) {
  const JsonValue outer = (*this)["partial_rotary_factor"];
  const JsonValue inner = settings.parameters["partial_rotary_factor"];
  const JsonValue &part = inner ? inner : outer;
  if (part.positive(fallback) > 1)
    part.refuse("must not be above 1");
  if (settings.type != "proportional")
    settings.rope.width = static_cast<int64_t>(part.positive(fallback) * settings.rope.width);
  else if (!inner && part.positive(fallback) != 1)
    inner.refuse("is missing, which proportional RoPE needs");
}

RopeJson ConfigJson::ropeSettings(const ModelConfig &config, double base) {
  // People add the old key to a config in the new spelling; the base must survive that.
  base = json["rope_parameters"]["rope_theta"].positive(json["rope_theta"].positive(base));
  const JsonValue parameters =
      json[json["rope_scaling"].keys().empty() ? "rope_parameters" : "rope_scaling"];
  RopeJson settings{
      parameters, {base, config.headDim, config.contextLength}, ropeTypeOf(parameters)};
  if (const JsonValue original = json["original_max_position_embeddings"])
    settings.originalContext = original.positive();
  return settings;
}

RopeTable ConfigJson::rope(const RopeJson &settings) {
  if (!readKeys.contains("partial_rotary_factor")) {
    refusePartialRope(json);
    if (settings.type != "proportional")
      refusePartialRope(settings.parameters);
  }
  return readRope(settings, notices);
}

void ConfigJson::readSectionedRope(ModelConfig &config, RopeJson settings, int64_t rowPairs,
                                   int64_t columnPairs) {
  // transformers interleaves the sections, whatever the second says.
  settings.idleKeys = {"mrope_section", "mrope_interleaved"};
  setRope(config, rope(settings));
  if (const JsonValue given = settings.parameters["mrope_section"]) {
    const std::vector<JsonValue> sections = given.elements();
    if (sections.size() < 3)
      given.refuse("must have a number each for time, rows and columns");
    rowPairs = sections[1].integer(0, limits::MaxHeadDim);
    columnPairs = sections[2].integer(0, limits::MaxHeadDim);
  }
  config.ropeAxes = interleavedAxes(std::ssize(config.rope.frequencies), rowPairs, columnPairs);
}

RopeTable ConfigJson::ropeOfLayers(const JsonValue &parameters, const ModelConfig &config,
                                   double base) {
  for (const std::string &key : json["rope_parameters"].keys())
    if (key != "full_attention" && key != "sliding_attention")
      json["rope_parameters"][key].refuse(
          "is out of place; this model type has its RoPE settings under 'full_attention' and "
          "'sliding_attention'");
  return rope({parameters, {base, config.headDim, config.contextLength}, ropeTypeOf(parameters)});
}

RopeTable ConfigJson::fullLayersRope(const ModelConfig &config, double base) {
  const JsonValue own = json["rope_parameters"]["full_attention"];
  return ropeOfLayers(json["rope_scaling"].keys().empty() ? own : json["rope_scaling"], config,
                      own["rope_theta"].positive(json["rope_theta"].positive(base)));
}

RopeTable ConfigJson::slidingLayersRope(const ModelConfig &config, double base) {
  const JsonValue own = json["rope_parameters"]["sliding_attention"];
  if (ropeTypeOf(own) == "longrope")
    own.refuse("is LongRoPE, which is not implemented for sliding layers");
  return ropeOfLayers(own, config, base);
}

void ConfigJson::refuseUnread(const ModelConfig &config) {
  for (const TellingKey &key : TellingKeys)
    if (key.isSetIn(json) && !readKeys.contains(key.name))
      json[key.name].refuse("is not implemented for the model type ", quote(modelType));
  if (config.isEncoder)
    for (const char *key : {"is_causal", "is_decoder"})
      if (json[key].flag(false))
        json[key].refuse("is true, but this model type is implemented only as an encoder");
  if (!config.isEncoder && json["is_causal"].isFalse())
    json["is_causal"].refuse("is false; only causal attention is implemented for this model type");

  // transformers applies such a window to its cache but not to its mask.
  if (!readKeys.contains("sliding_window") && json["use_sliding_window"].flag(true))
    if (const int64_t size = window(0); size != 0 && size < config.contextLength)
      json["sliding_window"].refuse("has no meaning for the model type ", quote(modelType),
                                    "; remove it, or use a type with windows, such as 'mistral'");
  const std::vector<bool> slides = slidingLayers(config.layers);
  for (size_t layer = 0; layer < slides.size(); ++layer)
    if (slides[layer] != (config.windows[layer] != 0))
      json["layer_types"].elements()[layer].refuse(
          slides[layer] ? "is 'sliding_attention', but no 'sliding_window' is in use"
                        : "is 'full_attention', but this model type slides in every layer");
}

} // namespace ingot
