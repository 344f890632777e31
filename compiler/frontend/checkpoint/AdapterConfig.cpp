#include "compiler/frontend/checkpoint/AdapterConfig.h"

#include "compiler/frontend/checkpoint/ModelClass.h"
#include "compiler/frontend/checkpoint/NamePattern.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

constexpr std::string_view WayOut =
    ". Merge the adapter with PEFT's merge_and_unload(), and export what that saves";

/// Read here, or of no effect on a trained adapter. `fan_in_fan_out` is among the latter, since
/// PEFT corrects it to suit each module, and so is `bias`, since the tensors tell.
constexpr auto KnownKeys = std::to_array<std::string_view>({"alpha_pattern",
                                                            "auto_mapping",
                                                            "base_model_name_or_path",
                                                            "bias",
                                                            "corda_config",
                                                            "ensure_weight_tying",
                                                            "eva_config",
                                                            "exclude_modules",
                                                            "fan_in_fan_out",
                                                            "inference_mode",
                                                            "init_lora_weights",
                                                            "layers_pattern",
                                                            "layers_to_transform",
                                                            "loftq_config",
                                                            "lora_alpha",
                                                            "lora_bias",
                                                            "lora_dropout",
                                                            "megatron_core",
                                                            "modules_to_save",
                                                            "peft_type",
                                                            "peft_version",
                                                            "qalora_group_size",
                                                            "r",
                                                            "rank_pattern",
                                                            "revision",
                                                            "target_modules",
                                                            "task_type",
                                                            "trainable_token_indices",
                                                            "use_dora",
                                                            "use_rslora"});

constexpr auto Tasks =
    std::to_array<std::string_view>({"CAUSAL_LM", "FEATURE_EXTRACTION", "SEQ_CLS"});

/// The others, such as PiSSA's, change the base's own weights when PEFT loads the adapter.
constexpr auto PlainInitializations =
    std::to_array<std::string_view>({"eva", "gaussian", "orthogonal"});

void refuseUnimplemented(const JsonValue &json) {
  if (const JsonValue type = json["peft_type"]; type.string() != "LORA")
    type.refuse("is ", quote(type.string()), "; Ingot applies only 'LORA'", WayOut);
  if (const JsonValue task = json["task_type"];
      task && std::ranges::count(Tasks, task.string()) == 0)
    task.refuse("is ", quote(task.string()), "; Ingot applies only adapters for ", listed(Tasks));
  // Where there is no task type, PEFT notes the class that was trained.
  refuseScoringClass(json["auto_mapping"]["base_model_class"]);
  if (const JsonValue start = json["init_lora_weights"];
      start.isString() && std::ranges::count(PlainInitializations, lowerCase(start.string())) == 0)
    start.refuse("is ", quote(start.string()),
                 ", which is not implemented: it may change the base's own weights", WayOut);
  for (const std::string &key : json.keys()) {
    const JsonValue value = json[key];
    const bool isOff = !value || value.isFalse() || (value.isList() && value.elements().empty());
    if (!isOff && std::ranges::count(KnownKeys, key) == 0)
      value.refuse("is not implemented", WayOut);
  }
}

/// A list, or one value that stands for a list.
std::vector<JsonValue> listOf(const JsonValue &value) {
  return value && !value.isList() ? std::vector{value} : value.elements();
}

void checkCount(const JsonValue &owner, size_t count) {
  if (count > limits::MaxRecipePatterns)
    owner.refuse("has ", count, " entries, more than the limit of ", limits::MaxRecipePatterns);
}

/// A regular expression for the whole name, or a list of its possible last parts.
class Selection {
public:
  explicit Selection(const JsonValue &value) {
    if (value.isString()) {
      pattern.emplace(value.string(), value);
      return;
    }
    for (const JsonValue &end : value.elements())
      ends.push_back(end.string());
    checkCount(value, ends.size());
  }

  bool isList() const { return !pattern; }
  bool hasExactly(const std::string &module) const { return std::ranges::count(ends, module) != 0; }
  bool has(const std::string &module) const {
    if (pattern)
      return pattern->match(module).has_value();
    const std::string dotted = "." + module;
    return std::ranges::any_of(ends,
                               [&](const std::string &end) { return dotted.ends_with("." + end); });
  }

private:
  std::optional<NamePattern> pattern;
  std::vector<std::string> ends;
};

/// A value for each module: that of the first key to match the end of its name, or the usual one.
class PerModule {
public:
  PerModule(JsonValue usual, const JsonValue &exceptions, const std::vector<std::string> &keys)
      : usual(std::move(usual)) {
    checkCount(exceptions, exceptions.keys().size());
    for (const std::string &key : keys)
      entries.emplace_back(NamePattern(concat("(.*\\.)?(", key, ")"), exceptions[key]),
                           exceptions[key]);
  }

  const JsonValue &of(const std::string &module) const {
    for (const auto &[pattern, value] : entries)
      if (pattern.match(module))
        return value;
    return usual;
  }

private:
  JsonValue usual;
  std::vector<std::pair<NamePattern, JsonValue>> entries;
};

} // namespace

struct AdapterConfig::Patterns {
  Patterns(const JsonValue &json, const std::filesystem::path &path)
      : targets(json["target_modules"]), excluded(json["exclude_modules"]),
        savedWhole(json["modules_to_save"]),
        ranks(json["r"], json["rank_pattern"], readKeysInOrder(path, "rank_pattern")),
        alphas(json["lora_alpha"], json["alpha_pattern"], readKeysInOrder(path, "alpha_pattern")) {
    for (const JsonValue &layer : listOf(json["layers_to_transform"]))
      layers.push_back(std::to_string(layer.integer(0, limits::MaxLayers)));
    const JsonValue stacks = json["layers_pattern"];
    checkCount(stacks, listOf(stacks).size());
    for (const JsonValue &stack : listOf(stacks))
      if (!stack.string().empty())
        layerFinders.emplace_back(concat("(?:|.*?\\.)", stack.string(), "\\.(\\d+)\\..*"), stack);
    if (layerFinders.empty())
      layerFinders.emplace_back(R"(.*?\.[^.]*\.(\d+)\..*)", stacks);
  }

  bool isInLayers(const std::string &module) const {
    for (const NamePattern &finder : layerFinders)
      if (const std::optional<std::string> layer = finder.match(module))
        return std::ranges::count(layers, *layer) != 0;
    return false;
  }

  Selection targets;
  Selection excluded;
  Selection savedWhole;
  PerModule ranks;
  PerModule alphas;
  std::vector<std::string> layers; ///< Empty for all.
  std::vector<NamePattern> layerFinders;
};

AdapterConfig::AdapterConfig(const std::filesystem::path &path) : json(JsonValue::read(path)) {
  refuseUnimplemented(json);
  if (!json["target_modules"])
    json["target_modules"].refuse("is missing; PEFT saves the modules that it has changed there");
  classifies = json["task_type"].string("") == "SEQ_CLS" ||
               isClassifierClass(json["auto_mapping"]["base_model_class"]);
  isDora = json["use_dora"].flag(false);
  hasLoraBias = json["lora_bias"].flag(false);
  keepsTie = json["ensure_weight_tying"].flag(false);
  if (isDora && hasLoraBias)
    json["lora_bias"].refuse("cannot be combined with 'use_dora'");
  patterns = std::make_unique<const Patterns>(json, path);
}

AdapterConfig::AdapterConfig(AdapterConfig &&) noexcept = default;
AdapterConfig::~AdapterConfig() = default;

bool AdapterConfig::targets(const std::string &module) const {
  if (patterns->excluded.has(module))
    return false;
  const Selection &targets = patterns->targets;
  const bool isInLayers = patterns->layers.empty() || patterns->isInLayers(module);
  // This word stands for every linear but the head, and those are all within the layers.
  if (!targets.isList() && lowerCase(json["target_modules"].string()) == "all-linear")
    return isInLayers && module.find_first_of("0123456789") != std::string::npos;
  return targets.has(module) && (isInLayers || !targets.isList() || targets.hasExactly(module));
}

bool AdapterConfig::savesWhole(const std::string &module) const {
  return patterns->savedWhole.has(module);
}

int64_t AdapterConfig::rankOf(const std::string &module) const {
  return patterns->ranks.of(module).count(limits::MaxLayerWidth, 8);
}

float AdapterConfig::factorOf(const std::string &module) const {
  const JsonValue &alpha = patterns->alphas.of(module);
  const std::optional<double> value = alpha ? alpha.number() : 8;
  if (!value || !(std::abs(*value) <= std::numeric_limits<float>::max()))
    alpha.refuse("must be a number");
  const auto rank = static_cast<double>(rankOf(module));
  return static_cast<float>(*value / (json["use_rslora"].flag(false) ? std::sqrt(rank) : rank));
}

std::vector<int64_t> AdapterConfig::trainedTokensOf(const std::string &module, int64_t rows) const {
  const JsonValue given = json["trainable_token_indices"];
  // A list is for the embedding, and an object has one for each module, by the end of its name.
  JsonValue list = given;
  if (given.isObject())
    for (const std::string &key : given.keys())
      if (module.ends_with(key) && !list.isList())
        list = given[key];
  if (!list.isList())
    given.refuse("has no list for ", quote(module), ", of which the adapter has rows");
  std::vector<int64_t> tokens;
  for (const JsonValue &token : list.elements())
    tokens.push_back(token.integer(0, rows - 1));
  return tokens;
}

std::string AdapterConfig::baseModel() const {
  const JsonValue base = json["base_model_name_or_path"];
  if (base.string("").empty())
    base.refuse("names no model");
  std::error_code ignored;
  if (const JsonValue revision = json["revision"];
      revision.string("main") != "main" && !std::filesystem::exists(base.string(), ignored))
    revision.refuse("is ", quote(revision.string()), ", and Ingot downloads only 'main'");
  return base.string();
}

} // namespace ingot
