// The exports that `ingot run` and `ingot serve` keep:
//
//     models/NAME/entry.json    what it is an export of
//                /MODEL.so      there only once it is whole
//     locks/NAME                held by the process that builds or removes it
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace ingot {

class ExportCache {
public:
  /// What an export is of.
  struct Origin {
    /// As they were typed. Both are empty if entry.json is lost.
    std::string model;
    std::string recipe;
    /// A digest of all the flags of the export but the model.
    std::string settings;
    /// Whether it is known to be the model alone, with no adapter and with its own config and
    /// tokenizer.
    bool isPlain = false;
  };
  struct Entry : Origin {
    std::string name;
    /// Where the checkpoint was, from the root. Empty for a model of the hub.
    std::string source;
    uint64_t bytes = 0;
    /// Empty if the export has not finished.
    std::filesystem::path path;
    std::filesystem::file_time_type written;

    /// The same for all entries of one model, and different for two folders that were typed alike.
    const std::string &checkpoint() const { return source.empty() ? model : source; }
    /// The last part of the model's name.
    std::string shortName() const { return name.substr(0, name.rfind('-')); }
  };
  using Build = std::function<void(const std::filesystem::path &output)>;

  /// At `INGOT_CACHE`, or else in the user's cache.
  ExportCache();

  /// The export with this key, which `build` writes unless it is there. Processes that ask at once
  /// take turns, so only the first builds it.
  std::filesystem::path obtain(const Origin &origin, uint64_t key, const Build &build) const;
  /// Reads all of an export that `obtain` gave. If it is damaged, removes it and returns true.
  static bool discardIfDamaged(const std::filesystem::path &path);
  /// By name.
  std::vector<Entry> entries() const;
  /// By the first of these that fits any: an entry's name, a path, a name on the hub, or the last
  /// part of a model's name. Fails if that may be either of two models.
  std::vector<Entry> entriesNamed(const std::string &name) const;
  void remove(const Entry &entry) const;

  const std::filesystem::path root;
};

} // namespace ingot
