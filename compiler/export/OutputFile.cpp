#include "compiler/export/OutputFile.h"

#include "runtime/support/Error.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Signals.h"

#include <cstring>
#include <fcntl.h>
#include <random>
#include <unistd.h>

namespace ingot {

OutputFile::OutputFile(std::filesystem::path path, unsigned permissions)
    : path(std::move(path)),
      partialPath(concat(this->path.string(), ".", std::random_device()(), ".partial")) {
  // Renaming would replace a device, such as /dev/null, or fail on a folder after all the work.
  if (std::error_code ignored; exists(this->path, ignored) && !is_regular_file(this->path, ignored))
    fail("cannot write ", this->path.string(), ": it is not a regular file");
  descriptor = open(partialPath.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  if (descriptor < 0)
    refuse();
  llvm::sys::RemoveFileOnSignal(partialPath);
}

OutputFile::~OutputFile() {
  close(descriptor);
  unlink(partialPath.c_str());
  llvm::sys::DontRemoveFileOnSignal(partialPath);
}

void OutputFile::refuse() const {
  fail("cannot write ", path.string(), ": ", std::strerror(errno));
}

void OutputFile::write(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0)
      refuse();
    bytes.remove_prefix(written);
    offset += written;
  }
}

void OutputFile::commit() {
  // A network file system may report a full disk only as a descriptor is closed.
  if (close(dup(descriptor)) != 0 || rename(partialPath.c_str(), path.c_str()) != 0)
    refuse();
}

} // namespace ingot
