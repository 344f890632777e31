#pragma once

#include "runtime/model/Chunks.h"
#include "runtime/support/FileStamp.h"

#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace ingot {

/// Only `ingot diff` takes a file as it is, so as to say where the damage lies.
enum class Digests : uint8_t { Check, Ignore };

/// An exported model whose code is loaded.
class LoadedModel {
public:
  /// Gives the index of the variant to run, or fails if none can.
  using ChooseVariant = std::function<size_t(const ModelFile &)>;

  /// Whatever can be refused without the code is refused before any is loaded.
  LoadedModel(const std::filesystem::path &path, const ChooseVariant &chooseVariant,
              Digests digests);

  const ModelFile &file() const { return modelFile; }
  const IngotManifest &manifest() const { return modelFile.manifest(); }
  const Variant &variant() const { return modelFile.variants()[variantIndex]; }

  /// Fails if the file has been written to. Before its code runs, that averts a crash; after, a
  /// wrong result.
  void checkFile() const { stamp.check(); }

  const std::vector<IngotStage> &stages() const { return stageTable; }
  const IngotKernel &kernel(const IngotStage &stage) const { return stage.kernels[variantIndex]; }
  /// The weights where the code reads them.
  const void *weights() const { return weightBase; }

  /// A back end must have these checked before it gives a result.
  const WeightChunks &chunks() const { return *weightChunks; }

  /// Unmaps the table of embeddings, which a lookup maps again from the page cache.
  void releaseLookups() const;

  bool isForGpu() const { return gpuImages != nullptr; }
  const void *gpuCode() const { return gpuImages[variantIndex]; }

  /// The draft model within this file, or null. It lives as long as this one.
  const LoadedModel *draft() const { return draftModel.get(); }

protected:
  /// Moves on to the next variant in the file that `fits`, if there is one.
  bool takeNextVariant(const std::function<bool(const Variant &)> &fits);

private:
  /// The draft model of `owner`.
  LoadedModel(const LoadedModel &owner, const IngotProgram &program, Digests digests);

  void readStages(const IngotProgram &program);

  ModelFile modelFile;
  FileStamp stamp;
  size_t variantIndex;
  std::unique_ptr<void, int (*)(void *)> library;
  std::vector<IngotStage> stageTable;
  const void *weightBase = nullptr;
  const void *const *gpuImages = nullptr;
  std::optional<WeightChunks> weightChunks;
  std::unique_ptr<const LoadedModel> draftModel;
};

} // namespace ingot
