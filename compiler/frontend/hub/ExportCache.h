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
  struct Entry {
    std::string name;
    /// As they were typed. Both are empty if entry.json is lost.
    std::string model;
    std::string recipe;
    /// Where the checkpoint was, from the root. Empty for a model of the hub.
    std::string source;
    uint64_t bytes = 0;
    /// Empty if the export has not finished.
    std::filesystem::path path;
  };
  using Build = std::function<void(const std::filesystem::path &output)>;

  /// At `INGOT_CACHE`, or else in the user's cache.
  ExportCache();

  /// The export with this key, which `build` writes unless it is there. Processes that ask at once
  /// take turns, so only the first builds it.
  std::filesystem::path obtain(const std::string &model, const std::string &recipe, uint64_t key,
                               const Build &build) const;
  /// Reads all of an export that `obtain` gave. If it is damaged, removes it and returns true.
  static bool discardIfDamaged(const std::filesystem::path &path);
  /// By name.
  std::vector<Entry> entries() const;
  void remove(const Entry &entry) const;

  const std::filesystem::path root;
};

} // namespace ingot
