#pragma once

#include "runtime/model/EmbeddingSettings.h"
#include "runtime/support/MappedFile.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

bool isGpuFeature(std::string_view feature);

/// One version of a model's code, and the features that it needs of the CPU or the GPU.
struct Variant {
  bool needsGpu() const;

  std::string name;
  std::vector<std::string> features;
};

/// An exported model, read as data. None of its code runs, so it may be for any machine.
class ModelFile {
public:
  /// Fails, naming the file, unless it is a whole model in a format that this version reads.
  explicit ModelFile(const std::filesystem::path &path);

  /// Fields that the file is too old to have are zero.
  const IngotManifest &manifest() const { return header; }
  bool isShard() const { return header.ranks > 1; }
  /// Best first; never empty.
  const std::vector<Variant> &variants() const { return codeVariants; }
  /// Never empty, and all of kinds that this version knows.
  const std::vector<IngotPool> &pools() const { return statePools; }
  /// Each is below the vocabulary's size.
  const std::vector<int32_t> &stopIds() const { return stops; }
  const EmbeddingSettings &embedding() const { return embeddingSettings; }
  /// Empty if every token has a logit. Each is below the vocabulary's size.
  const std::vector<int32_t> &logitIds() const { return scoredIds; }
  /// Each lies within the weights, and has at least one part.
  const std::vector<IngotSparseRead> &sparseReads() const { return sparse; }
  /// What the chunk had when it was exported. The manifest must have `digests`.
  uint64_t digest(uint64_t chunk) const;
  /// The draft model within this file, or null.
  const ModelFile *draft() const { return draftFile.get(); }

  // These live as long as this object, and are empty when the model has no such part.
  std::string_view weights() const { return view(header.weights); }
  std::string_view tokenizer() const { return view(header.tokenizer); }
  std::string_view chatTemplate() const { return view(header.chat_template); }
  std::string_view toolTemplate() const { return view(header.tool_template); }
  std::string_view chatConventions() const { return view(header.chat_conventions); }
  std::string_view sampling() const { return view(header.sampling); }
  std::string_view description() const { return view(header.description); }

  const MappedFile &file() const { return *mapped; }
  std::string name() const { return mapped->path().string(); }

private:
  explicit ModelFile(const std::shared_ptr<const MappedFile> &file);
  ModelFile(std::shared_ptr<const MappedFile> file, const IngotManifest &manifest);

  std::string_view view(IngotExtent extent) const;

  std::shared_ptr<const MappedFile> mapped;
  IngotManifest header;
  std::vector<Variant> codeVariants;
  std::vector<IngotPool> statePools;
  std::vector<int32_t> stops;
  EmbeddingSettings embeddingSettings;
  std::vector<int32_t> scoredIds;
  std::vector<IngotSparseRead> sparse;
  std::shared_ptr<const ModelFile> draftFile;
};

/// Such as "x86-64", for an ELF e_machine.
std::string machineName(uint32_t machine);

} // namespace ingot
