#include "runtime/support/OutputFile.h"

#include "runtime/support/Error.h"
#include "runtime/support/FileGuard.h"

#include <cstring>
#include <fcntl.h>
#include <linux/limits.h>
#include <random>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace ingot {
namespace {

namespace fs = std::filesystem;

/// Unlike fs::weakly_canonical, it follows a link to a file that does not exist yet.
fs::path endOfLinks(const fs::path &path) {
  constexpr int MostLinks = 40; // As in Linux.
  fs::path end = path;
  std::error_code ignored;
  for (int links = 0; is_symlink(end, ignored); ++links) {
    if (links == MostLinks)
      fail("cannot write ", path.string(), ": ", std::strerror(ELOOP));
    end = end.parent_path() / read_symlink(end);
  }
  return end;
}

/// Lets the same people read the open file as could read the one at `path`, if there is one.
bool copyAccess(const fs::path &path, int descriptor) {
  struct stat old{};
  if (stat(path.c_str(), &old) != 0)
    return true;
  // Only root may give a file away, and others only to a group of their own.
  const bool keepsGroup = fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                          fchown(descriptor, static_cast<uid_t>(-1), old.st_gid) == 0;
  constexpr const char *Acl = "system.posix_acl_access";
  std::string acl(XATTR_SIZE_MAX, '\0');
  if (const ssize_t size = getxattr(path.c_str(), Acl, acl.data(), acl.size()); size <= 0)
    fremovexattr(descriptor, Acl); // It may have inherited one from its folder.
  else if (fsetxattr(descriptor, Acl, acl.data(), size, 0) != 0)
    return false;
  // A file system without modes, such as FAT, may refuse. The file then stays its owner's alone.
  fchmod(descriptor, old.st_mode & (keepsGroup ? 0777 : 0707));
  return true;
}

} // namespace

OutputFile::OutputFile(fs::path givenPath, Kind kind) : path(std::move(givenPath)) {
  const fs::path end = endOfLinks(path);
  if (std::error_code ignored; !exists(path, ignored) || is_regular_file(end, ignored)) {
    target = end;
    protectInputs();
    partial = concat(target.string(), ".", std::random_device()(), ".partial");
    removeOnSignal(partial);
    // What replaces a file is private until it has that file's permissions.
    const mode_t usualMode = kind == Code ? 0777 : 0666;
    descriptor = open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      exists(target, ignored) ? 0600 : usualMode);
  } else if (kind == Data) {
    descriptor = open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
  } else {
    fail("cannot write ", path.string(), ": it is not a regular file");
  }
  if (descriptor < 0)
    refuse();
}

OutputFile::~OutputFile() {
  close(descriptor);
  if (!partial.empty())
    unlink(partial.c_str());
}

void OutputFile::refuse() const {
  fail("cannot write ", path.string(), ": ", std::strerror(errno));
}

void OutputFile::protectInputs() const {
  if (const std::optional<fs::path> input = inputAt(target))
    fail("cannot write ", path.string(), ": that would overwrite the input ", input->string());
}

void OutputFile::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0)
      refuse();
    bytes.remove_prefix(written);
  }
}

void OutputFile::write(uint64_t offset, std::string_view bytes) const {
  if (lseek(descriptor, static_cast<off_t>(offset), SEEK_SET) < 0)
    refuse();
  append(bytes);
  // The disk starts on it now, so that `commit` has little left to wait for.
  sync_file_range(descriptor, static_cast<off_t>(offset), std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
}

void OutputFile::commit() {
  checkInputs();
  if (partial.empty())
    return;
  protectInputs(); // Those that were read since.
  // Without the sync, a crash of the machine can leave the name on a file that lacks its bytes. It
  // also reports a full disk, which a network file system may have kept to itself until now.
  if (!copyAccess(target, descriptor) || fsync(descriptor) != 0 ||
      rename(partial.c_str(), target.c_str()) != 0)
    refuse();
}

void syncFile(const fs::path &path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor < 0 || fsync(descriptor) != 0 ? errno : 0;
  close(descriptor);
  if (error != 0)
    fail("cannot write ", path.string(), ": ", std::strerror(error));
}

} // namespace ingot
