#pragma once

#include "runtime/support/MappedFile.h"

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace ingot {

/// A file that takes its name only once it is whole. Until then a failure or a signal removes it.
/// It replaces the target of a symbolic link, and never one of the program's inputs (FileGuard.h).
/// It keeps the permissions of the file that it replaces.
class OutputFile {
public:
  enum Kind : uint8_t {
    Data, ///< Only appended to, so it may be a pipe or a device, which is written directly.
    Code, ///< Executable, and written in any order.
  };

  explicit OutputFile(std::filesystem::path path, Kind kind = Data);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  void append(std::string_view bytes) const;
  /// What is never written reads as zeros.
  void write(uint64_t offset, std::string_view bytes) const;
  /// Maps what has been written so far.
  MappedFile read() const { return MappedFile(partial); }
  /// Fails if an input has changed under the program.
  void commit();

private:
  [[noreturn]] void refuse() const;
  void protectInputs() const;

  std::filesystem::path path;
  /// Both are empty if `path` is written directly.
  std::filesystem::path target;
  std::filesystem::path partial;
  int descriptor = -1;
};

/// Waits until the bytes of a file that was written in another way are on the disk.
void syncFile(const std::filesystem::path &path);

} // namespace ingot
