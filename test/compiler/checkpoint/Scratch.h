#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "runtime/support/Error.h"
#include "runtime/support/MappedFile.h"

#include <fstream>
#include <gmock/gmock.h>

namespace ingot::testing {

namespace fs = std::filesystem;

inline fs::path fixture(const std::string &name) {
  return fs::path(INGOT_FIXTURES) / "models" / name;
}

inline Checkpoint readFixture(const std::string &name) { return readCheckpoint({fixture(name)}); }

void expectSameWeights(const Checkpoint &actual, const Checkpoint &expected);

/// Compares each tensor with the fixture's checksums.txt.
void expectChecksums(const std::string &name);

/// The message with which a checkpoint is refused; empty if it is not.
inline std::string refusal(const CheckpointSource &source) {
  try {
    readCheckpoint(source);
    return {};
  } catch (const Error &error) {
    return error.what();
  }
}

/// A copy of a fixture to alter, in a folder with a space in its name.
class Scratch {
public:
  explicit Scratch(const std::string &name) {
    std::string pattern = (fs::temp_directory_path() / "ingot test XXXXXX").string();
    folder = mkdtemp(pattern.data());
    fs::copy(fixture(name), folder, fs::copy_options::recursive);
  }
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;
  ~Scratch() { fs::remove_all(folder); }

  std::string bytes(const std::string &file) const {
    return std::string(MappedFile(folder / file).bytes());
  }

  Scratch &write(const std::string &file, std::string_view contents) {
    std::ofstream(folder / file, std::ios::binary) << contents;
    return *this;
  }

  /// Replaces the first occurrence, which must exist.
  Scratch &replace(const std::string &file, std::string_view from, std::string_view to) {
    std::string contents = bytes(file);
    return write(file, contents.replace(contents.find(from), from.size(), to));
  }

  /// Of two equal keys the later one counts, so this also overrides.
  Scratch &set(std::string_view members, const std::string &file = "config.json") {
    const std::string json = bytes(file);
    return write(file, concat(json.substr(0, json.rfind('}')), ",", members, "}"));
  }

  /// These rewrite model.safetensors. By default a new tensor has four bytes, all of them ones.
  Scratch &renameTensors(std::string_view prefix, std::string_view replacement);
  Scratch &addTensor(const std::string &name, const char *type, const std::vector<int> &shape,
                     std::string_view contents = "\1\1\1\1");
  Scratch &overwrite(const std::string &tensor, std::string_view start);
  Scratch &addGgufKey(std::string_view key, float value);

  Checkpoint read() const { return readCheckpoint({folder}); }
  std::string refusal() const { return testing::refusal({folder}); }

  fs::path folder;
};

} // namespace ingot::testing
