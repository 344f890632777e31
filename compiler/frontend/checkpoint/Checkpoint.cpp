// Finds a checkpoint's files and hands them to the reader that their content calls for.
#include "compiler/frontend/checkpoint/Checkpoint.h"

#include "compiler/frontend/checkpoint/Adapter.h"
#include "compiler/frontend/checkpoint/Assistant.h"
#include "compiler/frontend/checkpoint/FileChoice.h"
#include "compiler/frontend/checkpoint/Gguf.h"
#include "compiler/frontend/checkpoint/HuggingFace.h"
#include "compiler/frontend/checkpoint/Llama2c.h"
#include "compiler/frontend/checkpoint/Meta.h"
#include "compiler/frontend/checkpoint/TextAssets.h"
#include "compiler/frontend/checkpoint/Vision.h"
#include "compiler/frontend/files/GgufFile.h"
#include "compiler/frontend/files/Safetensors.h"
#include "compiler/frontend/files/TorchFile.h"
#include "runtime/text/TokenizerCompiler.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> fileNamesIn(const fs::path &folder) {
  std::error_code error;
  std::vector<std::string> names;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, error))
    if (std::error_code ignored; !entry.is_directory(ignored))
      names.push_back(entry.path().filename().string());
  if (error)
    fail("cannot read ", folder.string(), ": ", error.message());
  return names;
}

struct WeightFiles {
  fs::path entry; ///< The only file, the first shard or the index.
  std::vector<SharedFile> files;
};

/// What a path names: a file and its siblings, or all of a folder.
struct Place {
  explicit Place(const fs::path &path) : name(path.filename().string()) {
    std::error_code error;
    const bool isFolder = is_directory(path, error);
    if (error)
      fail("cannot read ", path.string(), ": ", error.message());
    folder = isFolder ? path : path.parent_path();
    if (folder.empty())
      folder = ".";
    isWhole = isFolder || name == "config.json" || name == "params.json" || isAdapterFile(name);
    names = fileNamesIn(folder);
  }

  /// As in PEFT, a folder with an adapter stands for the adapted model.
  bool bringsAdapter() const { return isWhole && chooseAdapter(names); }

  fs::path folder;
  std::string name;
  bool isWhole = false;
  std::vector<std::string> names; ///< Of the folder's files.
};

WeightFiles openWeights(const Place &place) {
  const fs::path &folder = place.folder;
  std::vector<std::string> names =
      place.isWhole ? chooseWeights(place.names, folder.string())
                    : withSiblingShards(place.name, place.names, folder.string());

  WeightFiles weights{.entry = folder / names.front()};
  if (isIndex(names.front()))
    names = listedShards(weights.entry);
  for (const std::string &shard : names)
    weights.files.push_back(openModelFile(folder / shard));
  return weights;
}

bool holdsNamedArrays(std::string_view bytes) { return isSafetensors(bytes) || isTorchFile(bytes); }

[[noreturn]] void refuseFormat(const MappedFile &file) {
  fail(file.path().string(), ": this is not a checkpoint, or it is truncated; Ingot reads "
                             "safetensors, PyTorch, GGUF and llama2.c files");
}

TorchFile readArrays(const SharedFile &file) {
  if (!holdsNamedArrays(file->bytes()))
    refuseFormat(*file);
  return isTorchFile(file->bytes()) ? readTorchFile(file) : TorchFile{readSafetensors(file)};
}

void refuseAnyAdapter(const Adapter *adapter, const WeightFiles &weights) {
  if (adapter != nullptr)
    fail(weights.entry.string(), ": an adapter applies only to a Hugging Face checkpoint, under "
                                 "whose names it was trained; name that as the model");
}

StoredArrays mergeShards(std::vector<StoredArrays> shards) {
  StoredArrays arrays;
  for (StoredArrays &shard : shards) {
    arrays.merge(shard);
    if (!shard.empty())
      shard.begin()->second.refuse("is also in another shard");
  }
  return arrays;
}

/// Safetensors and PyTorch files can hold either naming, so the names decide on the reader.
Checkpoint readNamedArrays(const WeightFiles &weights, const CheckpointSource &source,
                           Adapter *adapter) {
  const fs::path &paramsPath = source.paramsPath;
  std::vector<StoredArrays> shards;
  JsonValue modelArgs;
  for (const SharedFile &file : weights.files) {
    TorchFile contents = readArrays(file);
    shards.push_back(std::move(contents.arrays));
    modelArgs = contents.modelArgs;
  }

  const fs::path folder = weights.entry.parent_path();
  JsonValue params = paramsPath.empty() ? JsonValue() : JsonValue::read(paramsPath);
  if (!hasMetaNames(shards.front())) {
    const fs::path config = params["model_type"] ? paramsPath : folder / "config.json";
    if (!exists(symlink_status(config)))
      fail(weights.entry.string(), ": there is no config.json beside it to describe the model");
    Checkpoint checkpoint = readHuggingFace(mergeShards(std::move(shards)), weights.entry, config,
                                            adapter, source.wantsTower);
    if (params && config != paramsPath)
      checkpoint.notices.push_back(concat("ignoring ", paramsPath.string(),
                                          ", which has no 'model_type', in favour of ",
                                          config.string()));
    return checkpoint;
  }

  refuseAnyAdapter(adapter, weights);
  for (const char *name : {"params.json", "config.json"})
    if (!params && !modelArgs)
      params = JsonValue::readIfPresent(folder / name);
  // An index spreads whole tensors over files; only Meta's numbered files slice them.
  if (isIndex(weights.entry.string()))
    shards = {mergeShards(std::move(shards))};
  return readMeta(joinMetaShards(std::move(shards)), weights.entry.string(), params, modelArgs);
}

Checkpoint readWeights(const WeightFiles &weights, const CheckpointSource &source,
                       Adapter *adapter) {
  const SharedFile &first = weights.files.front();
  if (!source.projectorPath.empty() && !isGguf(first->bytes()))
    fail("--mmproj is for a GGUF file, and ", weights.entry.string(), " is none");
  if (holdsNamedArrays(first->bytes()))
    return readNamedArrays(weights, source, adapter);
  refuseAnyAdapter(adapter, weights);
  if (isGguf(first->bytes())) {
    Checkpoint checkpoint = readGguf(weights.files, source.tokenizerPath.empty());
    if (source.wantsTower)
      readGgufTower(checkpoint, GgufFile(first), source.projectorPath);
    if (!source.paramsPath.empty())
      checkpoint.notices.push_back(
          concat("ignoring ", source.paramsPath.string(), ", as a GGUF file describes itself"));
    return checkpoint;
  }
  if (!isLlama2c(first->bytes()))
    refuseFormat(*first);
  return readLlama2c(first,
                     source.paramsPath.empty() ? JsonValue() : JsonValue::read(source.paramsPath));
}

/// The model at `base` with the adapter at `place`.
Checkpoint readAdapted(const Place &base, const Place &place, const CheckpointSource &source) {
  const std::optional<std::string> file = chooseAdapter(place.names);
  if (!file)
    fail(place.folder.string(),
         ": no PEFT adapter here; expected adapter_model.safetensors or adapter_model.bin");
  AdapterConfig config(place.folder / "adapter_config.json");
  if (base.bringsAdapter() && !equivalent(base.folder, place.folder))
    fail(base.folder.string(), " has an adapter of its own, and Ingot applies only one. To leave "
                               "that one out, name the base's file of weights as the model");

  Adapter adapter(std::move(config), readArrays(openModelFile(place.folder / *file)).arrays);
  const WeightFiles weights = openWeights(base);
  Checkpoint checkpoint = readWeights(weights, source, &adapter);
  checkpoint.notices.push_back(concat("merging the adapter ", (place.folder / *file).string(),
                                      " into ", weights.entry.string()));
  std::ranges::copy(adapter.notices, std::back_inserter(checkpoint.notices));
  // Tuning often comes with new tokens or another chat template.
  std::vector<fs::path> folders = {place.folder, base.folder};
  if (adapter.resizesVocabulary && source.tokenizerPath.empty() &&
      !findTokenizerFile(place.folder) && findTokenizerFile(base.folder)) {
    folders.pop_back();
    checkpoint.notices.emplace_back(
        "leaving out the base's tokenizer, which lacks the adapter's "
        "tokens; give --tokenizer-path the one that it was trained with");
  }
  attachText(checkpoint, folders, source.tokenizerPath);
  checkTokensOfTower(checkpoint);
  return checkpoint;
}

Checkpoint readModel(const CheckpointSource &source) {
  const Place place(source.path);
  if (const std::optional<fs::path> base = findNamedBase(source))
    return readAdapted(Place(*base), place, source);
  if (!source.adapterPath.empty())
    return readAdapted(place, Place(source.adapterPath), source);

  const WeightFiles weights = openWeights(place);
  Checkpoint checkpoint = readWeights(weights, source, nullptr);
  if (std::ranges::any_of(place.names, isAdapterFile))
    checkpoint.notices.push_back(
        concat("not applying the adapter beside ", weights.entry.string()));
  attachText(checkpoint, {place.folder}, source.tokenizerPath);
  checkTokensOfTower(checkpoint);
  return checkpoint;
}

void readAssistant(Checkpoint &checkpoint, const WeightFiles &weights) {
  if (isGguf(weights.files.front()->bytes())) {
    attachAssistant(checkpoint, GgufFile(weights.files.front()));
    return;
  }
  std::vector<StoredArrays> shards;
  shards.reserve(weights.files.size());
  for (const SharedFile &file : weights.files)
    shards.push_back(readArrays(file).arrays);
  attachAssistant(checkpoint, mergeShards(std::move(shards)), weights.entry);
}

} // namespace

std::optional<fs::path> findNamedBase(const CheckpointSource &source) {
  const Place place(source.path);
  if (!place.bringsAdapter())
    return std::nullopt;
  // Weights beside an adapter may be its base, or the two merged, and nothing in them tells which.
  // So they count only if --adapter says so, or if the adapter names its own folder.
  const bool isAlone = isAdapterAlone(place.names);
  if (!source.adapterPath.empty() &&
      !(isAlone && equivalent(place.folder, Place(source.adapterPath).folder)))
    return std::nullopt;
  const AdapterConfig config(place.folder / "adapter_config.json");
  try {
    const std::string name = config.baseModel();
    const fs::path base = source.findBase ? source.findBase(name) : fs::path(name);
    return equivalent(Place(base).folder, place.folder) ? source.path : base;
  } catch (const Error &error) {
    fail("cannot find the base of the adapter in ", place.folder.string(), ": ", error.what(),
         "\nName the base as the model, and this folder with --adapter",
         isAlone ? ""
                 : ". The weights beside the adapter may be that base. If they have it merged in "
                   "already, name their file as the model");
  }
}

Checkpoint readCheckpoint(const CheckpointSource &source) {
  Checkpoint checkpoint = readModel(source);
  checkpoint.task.ngrams = checkpoint.config.ngrams;
  if (!source.assistantPath.empty())
    readAssistant(checkpoint, openWeights(Place(source.assistantPath)));
  return checkpoint;
}

} // namespace ingot
