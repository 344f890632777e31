#pragma once

#include "runtime/support/Error.h"
#include "runtime/support/Terminal.h"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <unistd.h>

namespace ingot {

/// Keeps other processes out for as long as it lives, or until this one is killed.
class FileLock {
public:
  /// `activity` says what the process that has the lock is doing.
  FileLock(const std::filesystem::path &path, std::string_view activity) {
    create_directories(path.parent_path());
    descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664);
    if (descriptor < 0)
      fail("cannot write ", path.string(), ": ", std::strerror(errno));
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      tell(concat("Waiting for another process that is ", activity));
      flock(descriptor, LOCK_EX);
    }
  }
  FileLock(const FileLock &) = delete;
  FileLock &operator=(const FileLock &) = delete;
  ~FileLock() { close(descriptor); }

private:
  int descriptor;
};

} // namespace ingot
