// The GGUF container: typed keys, then descriptions of tensors, then their data.
#pragma once

#include "compiler/frontend/files/Tensors.h"

#include <set>

namespace ingot {

bool isGguf(std::string_view bytes);

class GgufFile {
public:
  explicit GgufFile(SharedFile mapped);

  /// Each is empty for a key that the file lacks, and refuses a value of another type.
  std::optional<int64_t> integer(const std::string &key) const;
  std::optional<double> positive(const std::string &key) const;
  std::optional<bool> flag(const std::string &key) const;
  std::optional<std::string> string(const std::string &key) const;
  std::vector<std::string> strings(const std::string &key) const;
  std::vector<double> numbers(const std::string &key) const;

  /// Refuses anything but a list of so many integers of 64 bits.
  std::vector<int64_t> wideIntegers(const std::string &key, size_t count) const;
  bool isList(const std::string &key) const;

  /// The keys with this prefix that nothing has asked for so far.
  std::vector<std::string> unreadKeys(std::string_view prefix) const;

  std::string origin() const { return file->path().string(); }

  template <typename... Parts>
  [[noreturn]] void refuse(std::string_view key, const Parts &...parts) const {
    fail(origin(), ": ", quote(key), " ", parts...);
  }

  FoundTensors tensors;

private:
  /// A single value is held as a list of one.
  struct Value {
    uint32_t type = 0;
    bool isList = false;
    uint64_t count = 1;
    std::string_view bytes;
  };

  static Value readValue(ByteReader &reader);
  void readTensors(ByteReader &reader, uint64_t count);
  const Value *find(const std::string &key, bool wantsText) const;
  std::optional<double> number(const std::string &key) const;

  SharedFile file;
  std::map<std::string_view, Value> values;
  mutable std::set<std::string, std::less<>> readKeys;
};

} // namespace ingot
