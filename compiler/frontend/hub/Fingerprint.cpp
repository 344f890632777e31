#include "compiler/frontend/hub/Fingerprint.h"

#include "compiler/frontend/checkpoint/FileChoice.h"
#include "compiler/frontend/hub/Download.h"

#include <set>
#include <sys/stat.h>

namespace ingot {

namespace fs = std::filesystem;

std::string fingerprintOfFile(const fs::path &path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0)
    return "";
  // Only the time of the last change of status is beyond the reach of `cp -p` and `touch`.
  return concat(canonical(path).string(), " ", status.st_size, " ", status.st_mtim.tv_sec, ".",
                status.st_mtim.tv_nsec, " ", status.st_ctim.tv_sec, ".", status.st_ctim.tv_nsec,
                "\n");
}

std::string fingerprintOfModel(const fs::path &path) {
  std::error_code ignored;
  const bool isFolder = is_directory(path, ignored);
  const fs::path folder = isFolder ? path : "." / path.parent_path();
  const std::string name = isFolder ? "" : path.filename().string();
  std::vector<std::string> names;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, ignored))
    names.push_back(entry.path().filename().string());

  const std::vector<std::string> companions = companionFiles();
  std::set<std::string> files(companions.begin(), companions.end());
  const bool isWhole = isFolder || name.ends_with(".json") || isAdapterFile(name);
  for (const std::string &each : isWhole ? names : withSiblingShards(name, names, folder.string()))
    if (!isWhole || mayHoldWeights(each) || isIndex(each) || isAdapterFile(each))
      files.insert(each);
  for (const std::string &each : projectorFiles(names))
    files.insert(each);
  for (const std::string &module : names)
    if (isModuleFolder(module))
      for (const fs::directory_entry &entry : fs::directory_iterator(folder / module, ignored))
        files.insert(module + "/" + entry.path().filename().string());

  std::string text = isFolder ? "" : fingerprintOfFile(path);
  for (const std::string &file : files)
    if (const std::string own = fingerprintOfFile(folder / file); !own.empty())
      text += file + " " + own;
  return text;
}

} // namespace ingot
