// Finds a checkpoint's files and hands them to the reader that their content calls for.
#include "compiler/checkpoint/Checkpoint.h"

#include "compiler/checkpoint/FileChoice.h"
#include "compiler/checkpoint/HuggingFace.h"
#include "compiler/checkpoint/Safetensors.h"
#include "compiler/checkpoint/TextAssets.h"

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

WeightFiles openWeights(const fs::path &path) {
  std::error_code error;
  const bool isFolder = is_directory(path, error);
  if (error)
    fail("cannot read ", path.string(), ": ", error.message());
  fs::path folder = isFolder ? path : path.parent_path();
  if (folder.empty())
    folder = ".";
  const std::string name = path.filename().string();
  std::vector<std::string> names =
      isFolder || name == "config.json" || name == "params.json"
          ? chooseWeights(fileNamesIn(folder), folder.string())
          : withSiblingShards(name, fileNamesIn(folder), folder.string());

  WeightFiles weights{.entry = folder / names.front()};
  if (isIndex(names.front()))
    names = listedShards(weights.entry);
  for (const std::string &shard : names)
    weights.files.push_back(openModelFile(folder / shard));
  return weights;
}

Checkpoint readWeights(const WeightFiles &weights, const fs::path &paramsPath) {
  StoredArrays arrays;
  for (const SharedFile &file : weights.files) {
    if (!isSafetensors(file->bytes()))
      fail(file->path().string(), ": not a safetensors file");
    StoredArrays shard = readSafetensors(file);
    arrays.merge(shard);
    if (!shard.empty())
      shard.begin()->second.refuse("is also in another shard");
  }
  return readHuggingFace(std::move(arrays), weights.entry,
                         paramsPath.empty() ? weights.entry.parent_path() / "config.json"
                                            : paramsPath);
}

} // namespace

Checkpoint readCheckpoint(const CheckpointSource &source) {
  const WeightFiles weights = openWeights(source.path);
  Checkpoint checkpoint = readWeights(weights, source.paramsPath);
  attachText(checkpoint, weights.entry.parent_path(), source.tokenizerPath);
  return checkpoint;
}

} // namespace ingot
