#pragma once

#include "runtime/model/ModelFile.h"

#include <memory>
#include <vector>

namespace ingot {

/// An exported model whose code is loaded and can run on this CPU.
class LoadedModel {
public:
  /// Takes the variant called `variantName` or, if that is empty, the best that the CPU supports.
  /// Whatever can be refused without the code is refused before any is loaded.
  explicit LoadedModel(const std::filesystem::path &path, std::string_view variantName = {});

  const ModelFile &file() const { return modelFile; }
  const IngotManifest &manifest() const { return modelFile.manifest(); }
  const Variant &variant() const { return modelFile.variants()[variantIndex]; }

  const std::vector<IngotStage> &stages() const { return stageTable; }
  const IngotKernel &kernel(const IngotStage &stage) const { return stage.kernels[variantIndex]; }
  /// The weights where the code reads them.
  const void *weights() const { return weightBase; }

private:
  ModelFile modelFile;
  size_t variantIndex;
  std::unique_ptr<void, int (*)(void *)> library;
  std::vector<IngotStage> stageTable;
  const void *weightBase = nullptr;
};

} // namespace ingot
