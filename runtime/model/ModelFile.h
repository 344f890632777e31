#pragma once

#include "runtime/model/Entry.h"
#include "runtime/model/Task.h"
#include "runtime/support/MappedFile.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

constexpr std::string_view DependentLaunch = "dependent_launch";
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

  /// That of an older format has been converted.
  const IngotModelManifest &manifest() const { return header; }
  bool isShard() const { return header.ranks > 1; }
  /// Best first; never empty.
  const std::vector<Variant> &variants() const { return codeVariants; }
  /// Never empty.
  const std::vector<Entry> &entries() const { return functions; }
  /// The entry that requests go to.
  const Entry &main() const { return functions.front(); }
  /// Null if there is none of that name.
  const Entry *findEntry(std::string_view entry) const;
  /// The weights and the activations of all entries.
  uint64_t runningBytes() const;
  /// The part of those that may lie in the host's memory while a GPU runs the model.
  uint64_t expertBytes() const;
  /// Each is below the size of the main entry's vocabulary.
  const std::vector<int32_t> &stopIds() const { return stops; }
  const Task &task() const { return ownTask; }
  /// What the chunk had when it was exported. The manifest must have `digests`.
  uint64_t digest(uint64_t chunk) const;
  /// What a file without digests may have in their place: see OldFormats.h.
  IngotExtent checksum() const { return wholeChecksum; }

  // These live as long as this object, and are empty when the model has no such part.
  std::string_view tokenizer() const { return view(header.tokenizer); }
  std::string_view chatTemplate() const { return view(header.chat_template); }
  std::string_view toolTemplate() const { return view(header.tool_template); }
  std::string_view chatConventions() const { return view(header.chat_conventions); }
  std::string_view sampling() const { return view(header.sampling); }

  const MappedFile &file() const { return *mapped; }
  std::string name() const { return mapped->path().string(); }

private:
  /// Weights that several entries share count once.
  uint64_t sumOverWeights(uint64_t (*bytesOf)(const Entry &)) const;
  std::string_view view(IngotExtent extent) const;

  std::shared_ptr<const MappedFile> mapped;
  IngotModelManifest header{};
  std::vector<Variant> codeVariants;
  std::vector<Entry> functions;
  std::vector<int32_t> stops;
  Task ownTask;
  IngotExtent wholeChecksum{};
};

/// Such as "x86-64", for an ELF e_machine.
std::string machineName(uint32_t machine);

} // namespace ingot
