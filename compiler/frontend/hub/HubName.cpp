#include "compiler/frontend/hub/HubName.h"

#include "compiler/frontend/checkpoint/FileChoice.h"
#include "runtime/support/PercentEncoding.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <map>

namespace ingot {
namespace {

namespace fs = std::filesystem;

bool isNameOnHub(std::string_view name) {
  const auto isAllowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  return !name.empty() && name.size() <= 96 && name.front() != '.' && name.front() != '-' &&
         name.find("--") == std::string_view::npos && std::ranges::all_of(name, isAllowed);
}

/// Removes the first of these that the text starts with, in any letter case.
bool skipAny(std::string_view &text, std::initializer_list<std::string_view> starts) {
  const auto *found = std::ranges::find_if(
      starts, [&](std::string_view start) { return lowerCase(text).starts_with(start); });
  if (found != starts.end())
    text.remove_prefix(found->size());
  return found != starts.end();
}

/// A GGUF file's name, in lower case, without its ending and the number of its shard.
std::string stemOfGguf(const std::string &path) {
  constexpr std::string_view Shard = "-00001-of-00002";
  const std::string stem = lowerCase(fs::path(path).stem().string());
  const size_t start = stem.size() - std::min(stem.size(), Shard.size());
  return stem.rfind("-of-") == start + Shard.find("-of-") ? stem.substr(0, start) : stem;
}

} // namespace

std::string withoutHubAddress(std::string_view model) {
  std::string_view rest = model;
  skipAny(rest, {"https://", "http://"});
  if (!skipAny(rest, {"hf.co/", "huggingface.co/", "www.huggingface.co/", "hf://"}))
    return std::string(model);
  const fs::path path = percentDecoded(rest.substr(0, rest.find_first_of("?#")));
  std::vector<std::string> parts(path.begin(), path.end());
  std::erase(parts, "");
  if (parts.size() < 2)
    fail(quote(model), " names no model; that takes an owner and a name");
  const std::string repository = parts[0] + "/" + parts[1];
  const bool hasBranch = parts.size() > 3 && (parts[2] == "tree" || parts[2] == "blob" ||
                                              parts[2] == "resolve" || parts[2] == "raw");
  if (hasBranch && parts[3] != "main")
    fail(quote(model), " is of the revision ", quote(parts[3]),
         ", and Ingot downloads only 'main'");
  std::string within;
  for (size_t part = hasBranch ? 4 : 2; part < parts.size(); ++part)
    within += "/" + parts[part];
  if (mayHoldWeights(parts.back()) || isIndex(parts.back()))
    return repository + within;
  // The page of another file, such as a config, stands for its folder.
  if (hasBranch && parts[2] != "tree")
    within.erase(std::min(within.rfind('/'), within.size()));
  return within.empty() ? repository : repository + within + "/";
}

std::optional<HubName> parseHubName(std::string_view model) {
  std::string tag;
  if (const size_t colon = model.find(':');
      colon != std::string_view::npos && std::ranges::count(model, '/') == 1) {
    tag = model.substr(colon + 1);
    model = model.substr(0, colon);
    if (!isNameOnHub(tag))
      return std::nullopt;
  }
  const std::vector<std::string> parts = [path = fs::path(model)] {
    return std::vector<std::string>(path.begin(), path.end());
  }();
  if (parts.size() < 2 || !isNameOnHub(parts[0]) || !isNameOnHub(parts[1]))
    return std::nullopt;
  // After a final slash, the last part is empty.
  HubName name{.repository = parts[0] + "/" + parts[1],
               .file = parts.size() > 2 ? parts.back() : "",
               .tag = lowerCase(tag) == "latest" ? "" : tag};
  for (size_t part = 2; part + 1 < parts.size(); ++part) {
    if (!isPlainFileName(parts[part]))
      return std::nullopt;
    name.folder += parts[part] + "/";
  }
  if (!name.file.empty() &&
      !(isPlainFileName(name.file) && (mayHoldWeights(name.file) || isIndex(name.file))))
    return std::nullopt;
  // A checkpoint's name under a local folder is a mistyped path, which the hub need not hear of.
  const bool looksLocal = !name.folder.empty() || (name.file.empty() && mayHoldWeights(parts[1]));
  if (std::error_code ignored; fs::is_directory(looksLocal ? parts[0] : name.repository, ignored))
    return std::nullopt;
  return name;
}

HubName withFileOfTag(HubName name, std::span<const std::string> paths) {
  const std::string tag = lowerCase(name.tag);
  // The first shard of each file, by its stem.
  std::map<std::string, std::string> all;
  std::vector<std::string> matches;
  for (const std::string &path : paths) {
    const std::string stem = stemOfGguf(path);
    if (!lowerCase(path).ends_with(".gguf") || stem.find("mmproj") != std::string::npos ||
        !all.emplace(fs::path(path).parent_path() / stem, path).second)
      continue;
    if (("-" + stem).ends_with("-" + tag) || stem.ends_with("." + tag) ||
        stem.ends_with("_" + tag) || stem + ".gguf" == tag)
      matches.push_back(path);
  }
  // Beside "model-Q4_K_M" there may be "model-UD-Q4_K_M", which has a longer tag.
  std::ranges::sort(matches, {}, [](const std::string &path) { return stemOfGguf(path).size(); });
  const auto extendsFirst = [&](const std::string &path) {
    const std::string first = stemOfGguf(matches[0]);
    return stemOfGguf(path).size() > first.size() &&
           stemOfGguf(path).starts_with(
               first.substr(0, first.size() - std::min(first.size(), tag.size())));
  };
  if (matches.empty())
    fail(name.repository, " has no GGUF file of the type ", quote(name.tag),
         all.empty() ? ""
                     : "; it has " + listed(all, [](const auto &entry) { return entry.second; }));
  if (!std::all_of(matches.begin() + 1, matches.end(), extendsFirst))
    fail(name.repository, ":", name.tag, " may be ", listed(matches), "; name one as ",
         name.repository, "/FILE");
  const fs::path chosen = matches[0];
  name.folder = chosen.has_parent_path() ? chosen.parent_path().string() + "/" : "";
  name.file = chosen.filename();
  return name;
}

} // namespace ingot
