#pragma once

#include "runtime/model/Chunks.h"
#include "runtime/support/FileStamp.h"

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace ingot {

/// Only `ingot diff` takes a file as it is, so as to say where the damage lies.
enum class Digests : uint8_t { Check, Ignore };

/// An entry with its code.
struct LoadedEntry {
  LoadedEntry(const ModelFile &file, const Entry &entry, const void *weights, Digests digests)
      : entry(entry), weights(weights), chunks(file, entry, weights, digests == Digests::Check) {}

  /// Unmaps the embeddings that this stage reads, which a lookup maps again from the page cache.
  void releaseLookups(size_t stage) const;

  const Entry &entry;
  /// Where the code reads them.
  const void *weights;
  /// A back end must have these checked before it gives a result.
  WeightChunks chunks;
  std::vector<IngotStage> stages;
};

/// An exported model whose code is loaded.
class LoadedModel {
public:
  /// Gives the index of the variant to run, or fails if none can.
  using ChooseVariant = std::function<size_t(const ModelFile &)>;

  /// Whatever can be refused without the code is refused before any is loaded.
  LoadedModel(const std::filesystem::path &path, const ChooseVariant &chooseVariant,
              Digests digests);

  const ModelFile &file() const { return modelFile; }
  const IngotModelManifest &manifest() const { return modelFile.manifest(); }
  const Variant &variant() const { return modelFile.variants()[variantIndex]; }

  /// Fails if the file has been written to. Before its code runs, that averts a crash; after, a
  /// wrong result.
  void checkFile() const { stamp.check(); }

  /// The entry that requests go to.
  const LoadedEntry &main() const { return entries.front(); }
  const std::deque<LoadedEntry> &allEntries() const { return entries; }
  /// Null if there is none of that name.
  const LoadedEntry *findEntry(std::string_view name) const;
  const IngotKernel &kernel(const IngotStage &stage) const { return stage.kernels[variantIndex]; }

  bool isForGpu() const { return gpuImages != nullptr; }
  const void *gpuCode() const { return gpuImages[variantIndex]; }
  /// That of the last variant, from which the others were assembled.
  const char *ptx() const {
    return static_cast<const char *>(gpuImages[modelFile.variants().size() - 1]);
  }

protected:
  /// Moves on to the next variant in the file that `fits`, if there is one.
  bool takeNextVariant(const std::function<bool(const Variant &)> &fits);

private:
  void readStages(const IngotProgram &program, LoadedEntry &loaded) const;

  ModelFile modelFile;
  FileStamp stamp;
  size_t variantIndex;
  std::unique_ptr<void, int (*)(void *)> library;
  const void *const *gpuImages = nullptr;
  std::deque<LoadedEntry> entries;
};

} // namespace ingot
