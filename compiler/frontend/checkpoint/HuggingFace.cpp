#include "compiler/frontend/checkpoint/HuggingFace.h"

#include "compiler/frontend/checkpoint/Adapter.h"
#include "compiler/frontend/checkpoint/FourBitLinears.h"
#include "compiler/frontend/checkpoint/GenerationConfig.h"
#include "compiler/frontend/checkpoint/Heads.h"
#include "compiler/frontend/checkpoint/ModelClass.h"
#include "compiler/frontend/checkpoint/PackedLinears.h"
#include "compiler/frontend/checkpoint/ScaledLinears.h"
#include "compiler/frontend/checkpoint/SentenceTransformers.h"
#include "compiler/frontend/checkpoint/Vision.h"
#include "compiler/frontend/families/Families.h"
#include "compiler/frontend/files/Mxfp4.h"

namespace ingot {
namespace {

/// Old versions of transformers saved tables that follow from the config.
bool isDerivedBuffer(std::string_view name) {
  return name.find("rotary_emb.") != std::string_view::npos || name.ends_with("position_ids") ||
         name.ends_with("token_type_ids");
}

/// The first BERT files call the parameters of a norm as TensorFlow does.
void renameOldNorms(StoredArrays &arrays) {
  StoredArrays renamed;
  for (const auto &[name, array] : arrays) {
    const std::string module = name.substr(0, name.rfind('.'));
    if (name.ends_with("LayerNorm.gamma"))
      renamed.emplace(module + ".weight", array);
    else
      renamed.emplace(name.ends_with("LayerNorm.beta") ? module + ".bias" : name, array);
  }
  arrays = std::move(renamed);
}

/// The type of the largest weight that is not quantized, which is usually the embedding.
FloatType plainTypeOf(const StoredArrays &arrays) {
  FloatType type = FloatType::BF16;
  int64_t largest = 0;
  for (const auto &[name, array] : arrays) {
    if (name.ends_with(".weight") && array.floatType() && elementCount(array.shape) > largest) {
      type = *array.floatType();
      largest = elementCount(array.shape);
    }
  }
  return type;
}

/// Leaves out the towers of a multimodal model. Their tensors, such as the bounds that Gemma 4
/// clips its linears to, say nothing of how the language model is stored.
std::vector<std::string> withoutTowers(std::vector<std::string> names) {
  std::set<std::string> roots;
  for (const std::string &name : names)
    if (const size_t at = name.find("embed_tokens."); at != std::string::npos)
      roots.insert(name.substr(0, at));
  if (roots.size() == 1)
    std::erase_if(names, [&](const std::string &name) {
      return !name.starts_with(*roots.begin()) && name.find("lm_head.") == std::string::npos &&
             !name.starts_with("score.") && !name.starts_with("mtp.");
    });
  return names;
}

FoundTensors takeQuantized(StoredArrays &arrays, const Quantization &quantization) {
  if (const auto *packing = std::get_if<Packing>(&quantization))
    return takePackedLinears(arrays, *packing);
  if (std::holds_alternative<FourBitBlocks>(quantization))
    return takeFourBitLinears(arrays);
  if (std::holds_alternative<Microscaling>(quantization))
    return takeMxfp4(arrays);
  std::erase_if(arrays, [](const auto &entry) { return isScaleOfActivations(entry.first); });
  return takeScaledLinears(arrays, std::get<Scaling>(quantization), plainTypeOf(arrays));
}

void prepare(Adapter &adapter, Checkpoint &checkpoint, const StoredArrays &plainArrays) {
  adapter.wideType = plainTypeOf(plainArrays);
  int64_t &vocabSize = checkpoint.config.vocabSize;
  if (const int64_t rows = adapter.vocabSize().value_or(vocabSize); rows != vocabSize) {
    checkpoint.notices.push_back(
        concat("the adapter changes the vocabulary from ", vocabSize, " tokens to ", rows));
    vocabSize = rows;
    adapter.resizesVocabulary = true;
  }
}

/// `folder` is that of the weights. An adapter may bring a head, or modules of its own.
void readHead(Checkpoint &checkpoint, const Family &family, const JsonValue &json,
              std::filesystem::path folder, const std::vector<std::string> &names,
              const Adapter *adapter) {
  if (adapter != nullptr && exists(adapter->folder() / "modules.json"))
    folder = adapter->folder();
  const bool hasModules = exists(folder / "modules.json");
  const auto isHead = [](const std::string &name) {
    return name.find("lm_head.") != std::string::npos;
  };
  if (adapter != nullptr && adapter->classifies()) {
    // PEFT saves no names of labels, but a trainer often puts the config beside the adapter.
    const JsonValue own = JsonValue::readIfPresent(adapter->folder() / "config.json");
    const JsonValue &config = own["model_type"] ? own : json;
    std::vector<std::string> labels = readLabels(config);
    if (const int64_t count = adapter->labelCount().value_or(std::ssize(labels));
        count != std::ssize(labels))
      labels = numberedLabels(count);
    makeClassifier(checkpoint, family, std::move(labels), config);
  } else if (isClassifier(json)) {
    makeClassifier(checkpoint, family, readLabels(json), json);
  } else if (checkpoint.config.isEncoder) {
    makeEmbedder(checkpoint);
    if (!hasModules)
      assumeMeanPooling(checkpoint);
  } else if (hasModules && !checkpoint.config.tiesHead && std::ranges::none_of(names, isHead)) {
    makeEmbedder(checkpoint);
    checkpoint.notices.emplace_back("the checkpoint has no head, so the model will write no text");
  }
  // The modules of an embedding model say nothing of a classifier that was trained on top of it.
  if (hasModules && !(adapter != nullptr && adapter->classifies() && folder != adapter->folder()))
    readSentenceTransformers(checkpoint, folder);
}

} // namespace

std::shared_ptr<Family> readHuggingFaceConfig(Checkpoint &checkpoint, const JsonValue &json) {
  const FamilyEntry &entry = findFamily(json["model_type"]);
  refuseOwnCode(json, entry);
  std::shared_ptr<Family> family = entry.make();
  ConfigJson keys(json, checkpoint.notices);
  checkpoint.config = family->readConfig(keys);
  checkpoint.config.family = keys.modelType;
  keys.refuseUnread(checkpoint.config);
  checkpoint.task.paddingId = checkpoint.config.paddingId;
  return family;
}

void checkHuggingFaceConfig(const std::filesystem::path &configPath,
                            const std::vector<std::string> &tensorNames) {
  const JsonValue json = JsonValue::read(configPath);
  Checkpoint checkpoint;
  refuseScoringModel(json, tensorNames);
  readHuggingFaceConfig(checkpoint, json);
  readQuantization(json, configPath.parent_path(), withoutTowers(tensorNames), checkpoint.notices);
}

Checkpoint readHuggingFace(StoredArrays arrays, const std::filesystem::path &weightsPath,
                           const std::filesystem::path &configPath, Adapter *adapter,
                           bool wantsTower) {
  const std::filesystem::path folder = weightsPath.parent_path();
  const JsonValue json = JsonValue::read(configPath);
  std::erase_if(arrays, [](const auto &entry) { return isDerivedBuffer(entry.first); });
  renameOldNorms(arrays);
  std::vector<std::string> names;
  for (const auto &[name, array] : arrays)
    names.push_back(name);
  refuseScoringModel(json, names);

  Checkpoint checkpoint;
  const std::shared_ptr<Family> family = readHuggingFaceConfig(checkpoint, json);
  if (const JsonValue file = json["transformers_weights"];
      file && file.string() != weightsPath.filename().string())
    file.refuse("is ", quote(file.string()), "; name that file as the model");

  readHead(checkpoint, *family, json, folder, names, adapter);
  if (wantsTower)
    readTower(checkpoint, json, folder, arrays, adapter);
  std::erase_if(names, [&](const std::string &name) { return !arrays.contains(name); });
  names = withoutTowers(std::move(names));
  StoredArrays own;
  for (const std::string &name : names)
    own.insert(arrays.extract(name));
  FoundTensors found;
  if (const auto quantization = readQuantization(json, folder, names, checkpoint.notices))
    found = takeQuantized(own, *quantization);
  if (adapter != nullptr)
    prepare(*adapter, checkpoint, own);
  arrays.merge(own);
  for (const auto &[name, array] : arrays)
    found.emplace(name, FoundTensor{.file = array.file->path().string(), .array = array});
  completeModel(checkpoint, family,
                {checkpoint, std::move(found), Naming::HuggingFace, weightsPath.string(),
                 json.origin(), checkpoint.notices, adapter});

  readGenerationConfig(checkpoint, json, folder);
  return checkpoint;
}

} // namespace ingot
