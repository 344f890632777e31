#include "compiler/frontend/hub/ExportCache.h"

#include "compiler/frontend/hub/FileLock.h"
#include "compiler/frontend/hub/HubName.h"
#include "compiler/frontend/hub/HubSettings.h"
#include "runtime/model/FileCheck.h"
#include "runtime/support/OutputFile.h"
#include "runtime/support/Text.h"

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

bool passes(void (*check)(const ModelFile &), const fs::path &path) try {
  check(ModelFile(path));
  return true;
} catch (const Error &) {
  return false;
}

/// The name ends with the key in so many hexadecimal digits.
constexpr int KeyDigits = 12;

/// INGOT_CACHE may name a place that holds other things, which are never to be removed.
bool isNameOfEntry(const std::string &name) {
  const size_t last = name.find_last_not_of("0123456789abcdef");
  return last != std::string::npos && name[last] == '-' && name.size() - last == KeyDigits + 1;
}

void removePartialFiles(const fs::path &folder) {
  for (const fs::path &path : std::vector<fs::path>(fs::recursive_directory_iterator(folder), {}))
    if (path.extension() == ".partial")
      fs::remove(path);
}

} // namespace

ExportCache::ExportCache() : root(rootFromEnvironment()) {}

fs::path ExportCache::obtain(const Origin &origin, uint64_t key, const Build &build) const try {
  const std::string &model = origin.model;
  const std::string stem = shortNameOf(model);
  const std::string name =
      concat(stem, "-", std::hex, std::setfill('0'), std::setw(KeyDigits), key >> 16);
  const fs::path folder = root / "models" / name;
  fs::path path = folder / (stem + ".so");
  if (passes(checkCodeAndTables, path))
    return path;
  const FileLock lock(root / "locks" / name, "exporting " + model);
  if (passes(checkCodeAndTables, path))
    return path;

  fs::remove(path);
  create_directories(folder);
  removePartialFiles(folder);
  OutputFile entry(folder / "entry.json");
  std::error_code ignored;
  const std::string source = fs::canonical(model, ignored);
  entry.append(nlohmann::json{{"model", model},
                              {"recipe", origin.recipe},
                              {"source", source},
                              {"settings", origin.settings},
                              {"plain", origin.isPlain}}
                   .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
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

bool ExportCache::discardIfDamaged(const fs::path &path) {
  std::error_code ignored;
  return !passes(checkWholeFile, path) && fs::remove(path, ignored);
}

std::vector<ExportCache::Entry> ExportCache::entries() const {
  std::vector<Entry> found;
  std::error_code ignored;
  for (const fs::path &folder : fs::directory_iterator(root / "models", ignored)) {
    if (!is_directory(folder, ignored) || !isNameOfEntry(folder.filename()))
      continue;
    const auto json = nlohmann::json::parse(std::ifstream(folder / "entry.json"), nullptr,
                                            /*allow_exceptions=*/false);
    const auto text = [&](const char *key) {
      return json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "";
    };
    const Origin origin{text("model"), text("recipe"), text("settings"),
                        json.contains("plain") && json["plain"] == true};
    Entry &entry = found.emplace_back(Entry{origin, folder.filename(), text("source")});
    for (const fs::directory_entry &file : fs::recursive_directory_iterator(folder, ignored)) {
      if (const uintmax_t bytes = file.file_size(ignored); !ignored)
        entry.bytes += bytes;
      if (file.path().extension() == ".so" && file.path().parent_path() == folder) {
        entry.path = file.path();
        entry.written = file.last_write_time(ignored);
      }
    }
  }
  std::ranges::sort(found, {}, &Entry::name);
  return found;
}

std::vector<ExportCache::Entry> ExportCache::entriesNamed(const std::string &name) const {
  const std::vector<Entry> all = entries();
  std::error_code ignored;
  const std::string word = lowerCase(withoutHubAddress(name));
  // With a slash at the end of both, it does not matter whether one was typed.
  const fs::path place = weakly_canonical(fs::absolute(name, ignored), ignored) / "";
  const std::array<std::function<bool(const Entry &)>, 4> readings = {
      [&](const Entry &entry) { return lowerCase(entry.name) == word; },
      [&](const Entry &entry) {
        return !entry.source.empty() && fs::path(entry.source) / "" == place;
      },
      [&](const Entry &entry) { return entry.source.empty() && lowerCase(entry.model) == word; },
      [&](const Entry &entry) {
        return !fs::exists(name, ignored) && lowerCase(entry.shortName()) == word;
      }};
  std::vector<Entry> found;
  for (const auto &fits : readings)
    if (found.empty() && !name.empty())
      std::ranges::copy_if(all, std::back_inserter(found), fits);
  for (const Entry &entry : found)
    if (!entry.model.empty() && !found[0].model.empty() &&
        lowerCase(entry.checkpoint()) != lowerCase(found[0].checkpoint()))
      fail(quote(name), " may be ", found[0].checkpoint(), " or ", entry.checkpoint(),
           "; give one of those, or the name of an entry");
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
