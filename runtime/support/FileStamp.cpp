#include "runtime/support/FileStamp.h"

#include "runtime/support/Error.h"

namespace ingot {

FileStamp::FileStamp(int descriptor, const std::string &name)
    : descriptor(descriptor),
      complaint(name + " changed while it was in use; start again, and replace such a file by "
                       "renaming a new one over it") {
  fstat(descriptor, &original);
}

bool FileStamp::isStale() const {
  struct stat now{};
  return fstat(descriptor, &now) != 0 || now.st_size != original.st_size ||
         now.st_mtim.tv_sec != original.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != original.st_mtim.tv_nsec;
}

void FileStamp::check() const {
  if (isStale())
    fail(complaint);
}

bool isOpenAs(const std::string &path, int descriptor) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

} // namespace ingot
