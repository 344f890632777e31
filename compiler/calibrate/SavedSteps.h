#pragma once

#include "compiler/codegen/object/TemporaryFolder.h"
#include "runtime/support/OutputFile.h"

#include <functional>
#include <list>
#include <mutex>
#include <optional>

namespace ingot::calibration {

/// The results of calibration's steps, each in a file that has its name only once it is whole. That
/// keeps them out of memory, and lets a later run go on from them.
class SavedSteps {
public:
  /// `key` stands for all that the results depend on; those of another key are removed. With an
  /// empty path, they go in a temporary folder.
  SavedSteps(std::filesystem::path given, uint64_t key);

  /// Removes the files of every key, and then the folder if nothing else is in it.
  static void discard(const std::filesystem::path &folder);

  /// Whether an earlier run has left any results.
  bool resumes() const { return hasEarlier; }

  /// The step's bytes, mapped for as long as this object lives. `write` is called unless they are
  /// saved already. It may write in any order, but ends with the last byte. Any number of threads
  /// may ask for different steps at once.
  std::string_view take(const std::string &name,
                        const std::function<void(const OutputFile &)> &write);

private:
  std::optional<TemporaryFolder> temporary;
  std::filesystem::path folder;
  std::string prefix;
  bool hasEarlier = false;
  std::mutex mutex;
  std::list<MappedFile> mapped;
};

} // namespace ingot::calibration
