#include "compiler/frontend/hub/Download.h"

#include "compiler/frontend/checkpoint/FileChoice.h"
#include "compiler/frontend/files/JsonValue.h"
#include "compiler/frontend/hub/Preflight.h"
#include "runtime/support/Terminal.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>
#include <set>

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr std::array ConfigFiles = {"config.json",          "params.json",
                                    "quantize_config.json", "quant_config.json",
                                    "adapter_config.json",  "preprocessor_config.json",
                                    "processor_config.json"};
constexpr std::array TextFiles = {"generation_config.json",
                                  "tokenizer_config.json",
                                  "special_tokens_map.json",
                                  "added_tokens.json",
                                  "chat_template.jinja",
                                  "chat_template.json",
                                  "additional_chat_templates/tool_use.jinja"};
constexpr std::array EmbeddingFiles = {"modules.json", "sentence_bert_config.json",
                                       "config_sentence_transformers.json"};
/// The files of each form of tokenizer, in the order that the reader prefers them.
const std::vector<std::vector<std::string>> TokenizerForms = {
    {"tokenizer.json"},     {"tokenizer.model"},          {"tekken.json"}, {"tokenizer.model.v7"},
    {"tokenizer.model.v3"}, {"vocab.json", "merges.txt"}, {"vocab.txt"},   {"tokenizer.bin"}};

/// For a message: the folders below this one that hold checkpoints, as a user would name them.
std::string otherFolders(const Repository &repository, const HubName &name) {
  std::set<std::string> folders;
  for (const fs::path path : repository.paths())
    if (const std::string folder = (path.parent_path() / "").string();
        folder != name.folder && folder.starts_with(name.folder) &&
        mayHoldWeights(path.filename().string()))
      folders.insert(folder);
  std::string text = folders.empty() ? "" : "\nThese folders hold checkpoints:";
  for (const std::string &folder : folders)
    text += concat("\n  ", name.repository, "/", folder);
  return text;
}

std::vector<std::string> namesIn(const Repository &repository, const HubName &name) {
  std::vector<std::string> names;
  for (const std::string_view path : repository.paths())
    if (path.starts_with(name.folder) && isPlainFileName(path.substr(name.folder.size())))
      names.emplace_back(path.substr(name.folder.size()));
  return names;
}

/// Whether the adapter is for the weights beside it. Any others are of no use with it.
bool isOwnBase(const Repository &repository, const HubName &name) {
  const JsonValue config = JsonValue::read(repository.fetch(name.folder + "adapter_config.json"));
  const std::string base = config["base_model_name_or_path"].string("");
  if (name.folder.empty() && lowerCase(base) == lowerCase(name.repository))
    return true;
  const std::string folder = name.repository + "/" + name.folder;
  tell(concat("note: ", folder, " has both weights and an adapter; taking the adapter with its ",
              "base, as transformers does. ", folder,
              chooseWeights(namesIn(repository, name), folder).front(),
              " names those weights alone"));
  return false;
}

/// Their names within the folder.
std::vector<std::string> weightsOf(const Repository &repository, const HubName &name) {
  std::string origin = name.repository + "/" + name.folder;
  origin.pop_back();
  if (!repository.whyOffline().empty())
    origin = concat((repository.snapshot() / name.folder).string(), " (not updated, as ",
                    repository.whyOffline(), ")");
  const std::vector<std::string> names = namesIn(repository, name);
  try {
    if (const auto adapter = chooseAdapter(names);
        adapter && name.file.empty() && (isAdapterAlone(names) || !isOwnBase(repository, name)))
      return {*adapter};
    if (name.file.empty())
      return chooseWeights(names, origin);
    if (!repository.has(name.folder + name.file))
      fail(origin, " has no file ", quote(name.file));
    return withSiblingShards(name.file, names, origin);
  } catch (const Error &error) {
    fail(error.what(), otherFolders(repository, name));
  }
}

std::vector<std::string> filesOfModules(const Repository &repository, const HubName &name) {
  std::vector<std::string> files;
  for (const std::string_view path : repository.paths()) {
    if (!path.starts_with(name.folder))
      continue;
    const fs::path file = path.substr(name.folder.size());
    const std::string module = file.parent_path().string();
    if (!isModuleFolder(module))
      continue;
    if (file.filename() == "config.json" || file.filename() == "model.safetensors" ||
        (file.filename() == "pytorch_model.bin" &&
         !repository.has(name.folder + module + "/model.safetensors")))
      files.push_back(file.string());
  }
  return files;
}

void fetchCompanions(const Repository &repository, const HubName &name, const std::string &weights,
                     FetchedFiles &files) {
  const auto has = [&](const std::string &file) { return repository.has(name.folder + file); };
  const auto fetchPresent = [&](const auto &group) {
    for (const auto &file : group)
      if (has(file))
        files.paths.push_back(repository.fetch(name.folder + file));
  };
  fetchPresent(ConfigFiles);
  if (has("config.json"))
    checkRemoteConfig(repository, name.folder + "config.json", weights);
  fetchPresent(TextFiles);
  fetchPresent(EmbeddingFiles);
  if (has("modules.json"))
    fetchPresent(filesOfModules(repository, name));
  const auto form = std::ranges::find_if(
      TokenizerForms, [&](const auto &group) { return std::ranges::all_of(group, has); });
  files.hasTokenizer = form != TokenizerForms.end();
  if (files.hasTokenizer)
    fetchPresent(*form);
}

} // namespace

bool isModuleFolder(std::string_view name) {
  const size_t digits = name.find_first_not_of("0123456789");
  return digits != 0 && digits != std::string_view::npos && name[digits] == '_' &&
         isPlainFileName(name);
}

std::vector<std::string> companionFiles() {
  std::vector<std::string> names;
  const auto add = [&](const auto &group) {
    names.insert(names.end(), group.begin(), group.end());
  };
  add(ConfigFiles);
  add(TextFiles);
  add(EmbeddingFiles);
  std::ranges::for_each(TokenizerForms, add);
  return names;
}

FetchedFiles fetchCheckpoint(const Repository &repository, const HubName &name) {
  std::vector<std::string> weights = weightsOf(repository, name);
  const std::string first = name.folder + weights.front();
  FetchedFiles files{.paths = {repository.snapshot() / first}};
  if (lowerCase(first).ends_with(".gguf")) {
    checkRemoteGguf(repository, first);
    if (const auto towers = projectorFiles(namesIn(repository, name)); !towers.empty())
      weights.push_back(towers.front());
  } else {
    fetchCompanions(repository, name, first, files);
  }
  if (isIndex(first))
    weights = listedShards(repository.fetch(first));
  if (const auto adapter = chooseAdapter(namesIn(repository, name)); adapter && name.file.empty())
    weights.push_back(*adapter);
  for (const std::string &shard : weights)
    repository.fetch(name.folder + shard);
  repository.remember();
  return files;
}

} // namespace ingot
