#pragma once

#include "runtime/support/MappedFile.h"

#include <filesystem>
#include <string>
#include <string_view>

namespace ingot {

/// A file that takes its name only once it is whole. Until then a failure or a signal removes it.
class OutputFile {
public:
  /// Before the umask, as for any file.
  static constexpr unsigned Data = 0666;
  static constexpr unsigned Code = 0777;

  explicit OutputFile(std::filesystem::path path, unsigned permissions = Data);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  /// What is never written reads as zeros.
  void write(uint64_t offset, std::string_view bytes) const;
  /// Maps what has been written so far.
  MappedFile read() const { return MappedFile(partialPath); }
  void commit();

private:
  [[noreturn]] void refuse() const;

  std::filesystem::path path;
  std::string partialPath;
  int descriptor = -1;
};

} // namespace ingot
