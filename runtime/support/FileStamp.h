#pragma once

#include <string>
#include <sys/stat.h>

namespace ingot {

/// Tells whether an open file has been written to since. A mapping shows such writes, and faults
/// where the file has shrunk. Renaming, replacing or deleting the file is no change.
class FileStamp {
public:
  /// The descriptor stays the caller's, and must be open whenever the stamp is asked.
  FileStamp(int descriptor, const std::string &name);

  /// One system call, which a signal handler may make. Linux dates a write before it changes any
  /// byte, so what was read before this returns false was read from the original.
  bool isStale() const;
  /// Fails with `complaint` if it is stale.
  void check() const;

  const int descriptor;
  const std::string complaint;

private:
  struct stat original{};
};

/// Whether the path leads to the very file that is open.
bool isOpenAs(const std::string &path, int descriptor);

} // namespace ingot
