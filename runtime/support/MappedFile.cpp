#include "runtime/support/MappedFile.h"

#include "runtime/support/Encoding.h"
#include "runtime/support/Error.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Limits.h"
#include "runtime/support/MemoryLimits.h"
#include "runtime/support/Text.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ingot {
namespace {

std::ifstream openStream(const std::filesystem::path &path) {
  if (std::filesystem::is_directory(path))
    fail("cannot read ", path.string(), ": it is a folder");
  noteInput(path);
  std::ifstream file(path, std::ios::binary);
  if (!file)
    fail("cannot read ", path.string(), ": ", std::strerror(errno));
  return file;
}

} // namespace

MappedFile::MappedFile(std::filesystem::path path)
    : location(std::move(path)), fd(open(location.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  const auto refuse = [&](const char *reason) {
    unwatchInput(fd);
    if (fd >= 0)
      close(fd);
    fail("cannot read ", location.string(), ": ", reason);
  };
  if (fd >= 0)
    watchInput(location, fd);
  struct stat status{};
  if (fd < 0 || fstat(fd, &status) != 0)
    refuse(std::strerror(errno));
  if (!S_ISREG(status.st_mode))
    refuse("it is not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0)
    return;
  void *address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (address == MAP_FAILED)
    refuse(describeErrno(errno).c_str());
  contents = {static_cast<const char *>(address), size};
}

MappedFile::~MappedFile() {
  if (!contents.empty())
    munmap(const_cast<char *>(contents.data()), contents.size());
  unwatchInput(fd);
  close(fd);
}

std::string readTextFile(const std::filesystem::path &path) {
  std::ifstream file = openStream(path);
  return decodeText({std::istreambuf_iterator<char>(file), {}}, path.string());
}

std::string readImageFile(const std::filesystem::path &path) {
  std::ifstream file = openStream(path);
  std::string bytes;
  for (std::istreambuf_iterator<char> next(file), end; next != end; ++next) {
    if (bytes.size() == limits::MaxImageBytes)
      fail(path.string(), " has more than the ", limits::MaxImageBytes, " bytes that an image may");
    bytes += *next;
  }
  return bytes;
}

} // namespace ingot
