#include "compiler/calibrate/SavedSteps.h"

#include "compiler/calibrate/Arrays.h"
#include "compiler/format/Digests.h"
#include "runtime/support/Bytes.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ingot::calibration {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view Stem = "step-";

/// A step ends with its digest, since a machine that loses power may have kept only its name.
bool isWhole(const fs::path &path) {
  // Not a MappedFile, which would make it an input that must never be written again.
  const auto file = llvm::MemoryBuffer::getFile(path.string(), false, false);
  if (path.has_extension() || !file || (*file)->getBufferSize() < sizeof(uint64_t))
    return false;
  const llvm::StringRef bytes = (*file)->getBuffer().drop_back(sizeof(uint64_t));
  return digestOf(bytes) == load<uint64_t>(bytes.end());
}

/// Removes all steps but the whole ones whose names start with `kept`. Returns how many those are.
int64_t removeSteps(const fs::path &folder, const std::optional<std::string> &kept) {
  int64_t left = 0;
  std::error_code ignored;
  for (const fs::path &path : fs::directory_iterator(folder, ignored)) {
    const std::string name = path.filename();
    if (kept && name.starts_with(*kept) && isWhole(path))
      ++left;
    else if (name.starts_with(Stem))
      remove(path, ignored);
  }
  return left;
}

} // namespace

SavedSteps::SavedSteps(fs::path given, uint64_t key)
    : folder(std::move(given)), prefix(concat(Stem, std::hex, key, "-")) {
  if (folder.empty())
    folder = temporary.emplace().path("");
  if (std::error_code error; !create_directory(folder, error) && error)
    fail("cannot keep calibration's progress in ", folder.string(), ": ", error.message());
  hasEarlier = removeSteps(folder, prefix) > 0;
}

void SavedSteps::discard(const fs::path &folder) {
  removeSteps(folder, std::nullopt);
  std::error_code ignored;
  remove(folder, ignored);
}

std::string_view SavedSteps::take(const std::string &name,
                                  const std::function<void(const OutputFile &)> &write) {
  const fs::path path = folder / concat(prefix, std::hex, digestOf(name));
  if (!exists(path)) {
    OutputFile file(path);
    write(file);
    const uint64_t digest = digestOf(file.read().bytes());
    file.append(bytesOf(std::array{digest}));
    file.commit();
  }
  const std::scoped_lock lock(mutex);
  const std::string_view bytes = mapped.emplace_back(path).bytes();
  // Without a name, it outlives no interruption.
  if (temporary)
    remove(path);
  return bytes.substr(0, bytes.size() - sizeof(uint64_t));
}

} // namespace ingot::calibration
