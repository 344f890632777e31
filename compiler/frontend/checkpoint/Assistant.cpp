#include "compiler/frontend/checkpoint/Assistant.h"

#include "compiler/frontend/families/Gemma4Assistant.h"

namespace ingot {
namespace {

void attach(Checkpoint &checkpoint, const Gemma4Assistant &assistant, TensorMap tensors) {
  assistant.mapTensors(tensors);
  checkpoint.config.hasDrafter = true;
  checkpoint.entries.push_back(
      {std::string(names::Guess), [assistant](ModelBuilder &m) { assistant.forward(m); }});
}

} // namespace

void attachAssistant(Checkpoint &checkpoint, const StoredArrays &arrays,
                     const std::filesystem::path &weightsPath) {
  ConfigJson json(JsonValue::read(weightsPath.parent_path() / "config.json"), checkpoint.notices);
  const Gemma4Assistant assistant(json, checkpoint);
  FoundTensors found;
  for (const auto &[name, array] : arrays)
    found.emplace(name, FoundTensor{.file = array.file->path().string(), .array = array});
  attach(checkpoint, assistant,
         {checkpoint, std::move(found), Naming::HuggingFace, weightsPath.string(), json.origin(),
          checkpoint.notices});
}

void attachAssistant(Checkpoint &checkpoint, GgufFile file) {
  const std::string architecture = file.string("general.architecture").value_or("");
  if (architecture != "gemma4-assistant")
    file.refuse("general.architecture", "is ", quote(architecture),
                ", which is no assistant of Gemma 4; --draft takes a small model");
  GgufKeys keys(file, architecture, checkpoint.notices);
  const Gemma4Assistant assistant(keys, checkpoint);
  attach(checkpoint, assistant,
         {checkpoint, std::move(file.tensors), Naming::Gguf, file.origin(), file.origin(),
          checkpoint.notices});
}

} // namespace ingot
