#include "compiler/checkpoint/HuggingFace.h"

#include "compiler/checkpoint/HuggingFaceConfig.h"

namespace ingot {
namespace {

/// Old versions of transformers saved tables that follow from the config.
bool isDerivedBuffer(std::string_view name) {
  return name.ends_with("rotary_emb.inv_freq") || name.ends_with(".attn.masked_bias") ||
         name.ends_with(".attn.bias") || name == "transformer.bias";
}

void addStopIds(Checkpoint &checkpoint, const JsonValue &ids) {
  if (!ids)
    return;
  for (const JsonValue &id : ids.isList() ? ids.elements() : std::vector{ids})
    checkpoint.stopIds.push_back(static_cast<int32_t>(id.integer(-1, INT32_MAX)));
}

} // namespace

Checkpoint readHuggingFace(StoredArrays arrays, const std::filesystem::path &weightsPath,
                           const std::filesystem::path &configPath) {
  const std::filesystem::path folder = weightsPath.parent_path();
  const JsonValue json = JsonValue::read(configPath);
  const auto [model, layout] = readHuggingFaceConfig(json);
  Checkpoint checkpoint{.config = model};

  std::erase_if(arrays, [](const auto &entry) { return isDerivedBuffer(entry.first); });
  adoptTensors(checkpoint, floatTensors(arrays), layout, weightsPath.string(), json.origin());
  if (json["tie_word_embeddings"].flag(false) && checkpoint.tensors.contains("head"))
    checkpoint.notices.push_back(json.origin() + " ties the head to the embedding, but the two "
                                                 "stored tensors differ; using both");

  addStopIds(checkpoint, json["eos_token_id"]);
  addStopIds(checkpoint,
             JsonValue::readIfPresent(folder / "generation_config.json")["eos_token_id"]);
  return checkpoint;
}

} // namespace ingot
