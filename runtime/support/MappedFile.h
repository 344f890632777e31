#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ingot {

/// A regular file, mapped read-only. Fails with the file's name when it cannot be read.
class MappedFile {
public:
  explicit MappedFile(std::filesystem::path path);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  std::string_view bytes() const { return contents; }
  const std::filesystem::path &path() const { return location; }
  /// Open for as long as this object lives.
  int descriptor() const { return fd; }

private:
  std::filesystem::path location;
  std::string_view contents;
  int fd;
};

/// A text file or pipe, byte for byte, less a leading byte-order mark.
std::string readTextFile(const std::filesystem::path &path);
/// A file or pipe, which is refused if it is too large for an image.
std::string readImageFile(const std::filesystem::path &path);

} // namespace ingot
