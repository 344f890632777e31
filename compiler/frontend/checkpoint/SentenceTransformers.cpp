#include "compiler/frontend/checkpoint/SentenceTransformers.h"

#include "compiler/frontend/files/ByteReader.h"
#include "compiler/frontend/files/JsonValue.h"
#include "runtime/support/MappedFile.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

namespace fs = std::filesystem;

struct Mode {
  std::string_view name;
  /// Older versions have a flag for each mode.
  std::string_view flag;
  IngotPooling pooling;
};

constexpr auto Modes = std::to_array<Mode>(
    {{"lasttoken", "pooling_mode_lasttoken", INGOT_POOLING_LAST},
     {"cls", "pooling_mode_cls_token", INGOT_POOLING_FIRST},
     {"max", "pooling_mode_max_tokens", INGOT_POOLING_MAX},
     {"mean", "pooling_mode_mean_tokens", INGOT_POOLING_MEAN},
     {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", INGOT_POOLING_SQRT_MEAN},
     {"weightedmean", "pooling_mode_weightedmean_tokens", INGOT_POOLING_WEIGHTED_MEAN}});

IngotPooling poolingOf(const JsonValue &config) {
  const JsonValue named = config["pooling_mode"];
  std::vector<std::string> names;
  if (named)
    for (const JsonValue &name : named.isList() ? named.elements() : std::vector{named})
      names.push_back(name.string());
  else
    for (const Mode &mode : Modes)
      if (config[mode.flag].flag(false))
        names.emplace_back(mode.name);
  if (names.empty())
    return INGOT_POOLING_MEAN;
  const auto *mode = std::ranges::find(Modes, names[0], &Mode::name);
  if (names.size() > 1 || mode == Modes.end())
    fail(config.origin(), ": the pooling ", quote(listed(names)), " is not implemented");
  return mode->pooling;
}

std::string prefixOf(const fs::path &folder) {
  const JsonValue config = JsonValue::readIfPresent(folder / "config_sentence_transformers.json");
  if (const JsonValue size = config["truncate_dim"])
    size.refuse("is not implemented; a request can ask for `dimensions`");
  const JsonValue name = config["default_prompt_name"];
  return name ? config["prompts"][name.string()].string() : "";
}

void refuseChangesToText(const fs::path &folder) {
  const JsonValue config = JsonValue::readIfPresent(folder / "sentence_bert_config.json");
  if (config["do_lower_case"].flag(false))
    config["do_lower_case"].refuse("is not implemented");
  // With this, even a plain text goes through the chat template.
  if (const JsonValue message = config["modality_config"]["message"])
    message.refuse("is not implemented");
}

void readModules(EmbeddingSettings &settings, const fs::path &folder) {
  // The file is a list, and a document must be an object.
  const fs::path file = folder / "modules.json";
  const JsonValue list = JsonValue::parse(
      R"({"modules":)" + readTextFile(openModelFile(file)->path()) + "}", file.string())["modules"];
  const std::vector<JsonValue> modules = list.elements();
  std::vector<std::string> kinds;
  for (const JsonValue &module : modules) {
    const std::string type = module["type"].string();
    kinds.push_back(type.starts_with("sentence_transformers.") ? type.substr(type.rfind('.') + 1)
                                                               : type);
  }
  const std::string order = listed(kinds);
  settings.normalizes = order == "Transformer, Pooling, Normalize";
  if (!settings.normalizes && order != "Transformer, Pooling")
    fail(list.origin(), ": the modules are ", quote(order),
         ", but only Transformer, Pooling and Normalize are implemented");
  refuseChangesToText(folder);

  const JsonValue path = modules[1]["path"];
  if (path.string().find('/') != std::string::npos || path.string() == "..")
    path.refuse("must name a folder beside this file");
  const JsonValue config = JsonValue::read(folder / path.string() / "config.json");
  settings.pooling = poolingOf(config);
  settings.prefix = prefixOf(folder);
  if (!settings.prefix.empty() && settings.pooling != INGOT_POOLING_LAST &&
      !config["include_prompt"].flag(true))
    config["include_prompt"].refuse("is false, which is not implemented");
}

} // namespace

void readEmbeddingSettings(Checkpoint &checkpoint, const fs::path &folder,
                           const std::vector<std::string> &tensorNames) {
  if (!exists(folder / "modules.json"))
    return;
  EmbeddingSettings &settings = checkpoint.embedding;
  try {
    readModules(settings, folder);
  } catch (const Error &error) {
    settings = {.pooling = INGOT_POOLING_NONE};
    checkpoint.notices.push_back(concat(error.what(), "; the model will give no embeddings"));
  }
  // Such a folder holds only the base model. The embedding stands in, as every step has a head.
  const auto isHead = [](const std::string &name) {
    return name.find("lm_head.") != std::string::npos;
  };
  if (!checkpoint.config.tiesHead && std::ranges::none_of(tensorNames, isHead)) {
    checkpoint.config.tiesHead = settings.lacksHead = true;
    checkpoint.notices.emplace_back("the checkpoint has no head, so the model will write no text");
  }
}

} // namespace ingot
