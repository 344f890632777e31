#include "compiler/frontend/hub/ExportCache.h"

#include "compiler/frontend/hub/FileLock.h"
#include "compiler/frontend/hub/HubSettings.h"
#include "runtime/model/ModelFile.h"
#include "runtime/support/OutputFile.h"

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <nlohmann/json.hpp>

namespace ingot {
namespace {

namespace fs = std::filesystem;

fs::path rootFromEnvironment() {
  const char *given = std::getenv("INGOT_CACHE");
  return given != nullptr && *given != '\0' ? fs::path(given) : userCacheFolder() / "ingot";
}

/// The last part of a model's name, fit for a file and for a shell.
std::string shortNameOf(const std::string &model) {
  const fs::path path = absolute(fs::path(model)).lexically_normal();
  std::string name = (path.has_filename() ? path : path.parent_path()).filename().string();
  name.resize(std::min<size_t>(name.size(), 100));
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return name.empty() || name[0] == '.' || name[0] == '-' ? "model" + name : name;
}

/// A crash of the machine can leave a file that has its name and not its bytes.
bool isWhole(const fs::path &path) try {
  std::ignore = ModelFile(path);
  return true;
} catch (const Error &) {
  return false;
}

void removePartialFiles(const fs::path &folder) {
  for (const fs::path &path : std::vector<fs::path>(fs::recursive_directory_iterator(folder), {}))
    if (path.extension() == ".partial")
      fs::remove(path);
}

} // namespace

ExportCache::ExportCache() : root(rootFromEnvironment()) {}

fs::path ExportCache::obtain(const std::string &model, const std::string &recipe, uint64_t key,
                             const Build &build) const try {
  const std::string stem = shortNameOf(model);
  const std::string name = concat(stem, "-", std::hex, std::setfill('0'), std::setw(12), key >> 16);
  const fs::path folder = root / "models" / name;
  fs::path path = folder / (stem + ".so");
  if (isWhole(path))
    return path;
  const FileLock lock(root / "locks" / name, "exporting " + model);
  if (isWhole(path))
    return path;

  fs::remove(path);
  create_directories(folder);
  removePartialFiles(folder);
  OutputFile entry(folder / "entry.json");
  entry.append(nlohmann::json{{"model", model}, {"recipe", recipe}}.dump(
      -1, ' ', false, nlohmann::json::error_handler_t::replace));
  entry.commit();
  try {
    build(path);
  } catch (...) {
    // What a calibration has done is kept, for the next try.
    if (std::distance(fs::directory_iterator(folder), {}) == 1)
      remove_all(folder);
    throw;
  }
  return path;
} catch (const fs::filesystem_error &error) {
  fail("cannot use ", error.path1().string(), ": ", error.code().message(),
       "; INGOT_CACHE selects another place for exports");
}

std::vector<ExportCache::Entry> ExportCache::entries() const {
  std::vector<Entry> found;
  std::error_code ignored;
  for (const fs::path &folder : fs::directory_iterator(root / "models", ignored)) {
    const auto json = nlohmann::json::parse(std::ifstream(folder / "entry.json"), nullptr,
                                            /*allow_exceptions=*/false);
    if (!json.is_object() || !json.contains("model") || !json.contains("recipe"))
      continue;
    Entry &entry = found.emplace_back(
        Entry{.name = folder.filename(), .model = json["model"], .recipe = json["recipe"]});
    for (const fs::directory_entry &file : fs::recursive_directory_iterator(folder, ignored)) {
      if (const uintmax_t bytes = file.file_size(ignored); !ignored)
        entry.bytes += bytes;
      if (file.path().extension() == ".so")
        entry.path = file.path();
    }
  }
  std::ranges::sort(found, {}, &Entry::name);
  return found;
}

void ExportCache::remove(const Entry &entry) const {
  const FileLock lock(root / "locks" / entry.name, "exporting " + entry.model);
  // First, so that a kill leaves an entry that is listed and unfinished.
  if (!entry.path.empty())
    fs::remove(entry.path);
  remove_all(root / "models" / entry.name);
}

} // namespace ingot
