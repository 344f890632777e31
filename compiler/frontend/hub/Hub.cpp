#include "compiler/frontend/hub/Hub.h"

#include "compiler/frontend/hub/Download.h"
#include "runtime/support/Spelling.h"
#include "runtime/support/Terminal.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

namespace fs = std::filesystem;

struct Alias {
  std::string_view name;
  std::string_view model;
  std::string_view tokenizerRepository; ///< For a model whose own repository has no tokenizer.
};

constexpr std::string_view ExampleModel = "HuggingFaceTB/SmolLM2-135M-Instruct";
constexpr std::string_view Llama2Tokenizer = "hf-internal-testing/llama-tokenizer";

/// They mean what they mean in torchchat.
constexpr auto Aliases = std::to_array<Alias>({
    {"stories15M", "karpathy/tinyllamas/stories15M.pt", Llama2Tokenizer},
    {"stories42M", "karpathy/tinyllamas/stories42M.pt", Llama2Tokenizer},
    {"stories110M", "karpathy/tinyllamas/stories110M.pt", Llama2Tokenizer},
    {"llama2", "meta-llama/Llama-2-7b-chat-hf"},
    {"llama2-base", "meta-llama/Llama-2-7b-hf"},
    {"llama3", "meta-llama/Meta-Llama-3-8B-Instruct"},
    {"llama3-base", "meta-llama/Meta-Llama-3-8B"},
    {"llama3.1", "meta-llama/Llama-3.1-8B-Instruct"},
    {"llama3.2-1b", "meta-llama/Llama-3.2-1B-Instruct"},
    {"llama3.2-3b", "meta-llama/Llama-3.2-3B-Instruct"},
    {"codellama", "meta-llama/CodeLlama-7b-Python-hf"},
    {"mistral", "mistralai/Mistral-7B-Instruct-v0.2"},
});

const Alias *findAlias(std::string_view model) {
  const auto *found = std::ranges::find(Aliases, lowerCase(model),
                                        [](const Alias &alias) { return lowerCase(alias.name); });
  return found == Aliases.end() ? nullptr : found;
}

/// A folder of links to files from several repositories.
fs::path gather(const fs::path &folder, const std::vector<fs::path> &files) {
  create_directories(folder);
  for (const fs::path &file : files) {
    const fs::path link = folder / file.filename();
    const fs::path target = file.lexically_relative(folder);
    std::error_code absent;
    if (read_symlink(link, absent) != target) {
      fs::remove(link);
      create_symlink(target, link);
    }
  }
  return folder;
}

fs::path download(HubName name, const Alias *alias, CachePolicy policy) {
  const HubSettings settings = HubSettings::fromEnvironment();
  const Repository repository(settings, name.repository, policy);
  if (!name.tag.empty())
    name = withFileOfTag(name, repository.paths());
  auto [files, hasTokenizer] = fetchCheckpoint(repository, name);
  if (name.file.empty())
    return (repository.snapshot() / name.folder).parent_path();
  if (alias == nullptr)
    return files.front();

  if (!hasTokenizer) {
    try {
      const Repository source(settings, std::string(alias->tokenizerRepository), policy);
      files.push_back(source.fetch("tokenizer.model"));
      source.remember();
    } catch (const Error &error) {
      if (policy != CachePolicy::CacheOnly)
        tell(concat("note: ", alias->name, " comes without its tokenizer: ", error.what()));
    }
  }
  return gather(repository.ownFolder() / alias->name, files);
}

/// Among the files beside it, the aliases, and the models that have been downloaded.
std::string modelSuggestion(std::string_view model) {
  if (std::string beside = pathSuggestion(model); !beside.empty())
    return beside;
  std::vector<std::string> known = {std::string(ExampleModel)};
  std::error_code ignored;
  for (const auto &entry : fs::directory_iterator(HubSettings::fromEnvironment().cache, ignored)) {
    constexpr std::string_view Prefix = "models--";
    std::string name = entry.path().filename().string();
    if (const size_t slash = name.find("--", Prefix.size()); name.starts_with(Prefix) &&
                                                             slash != std::string::npos &&
                                                             exists(entry.path() / "refs/main"))
      known.push_back(name.replace(slash, 2, "/").substr(Prefix.size()));
  }
  for (const std::string &id : known)
    if (lowerCase(id).ends_with("/" + lowerCase(model)))
      return concat("; did you mean '", id, "'?");
  for (const Alias &alias : Aliases)
    known.emplace_back(alias.name);
  return suggestion(model, known);
}

} // namespace

fs::path resolveModel(std::string_view model, CachePolicy policy) {
  // A path that cannot be examined is left to the reader, which says why.
  if (std::error_code error; fs::exists(model, error) || error)
    return model;
  const Alias *alias = findAlias(model);
  const std::optional<HubName> name =
      parseHubName(alias != nullptr ? std::string(alias->model) : withoutHubAddress(model));
  if (!name)
    fail(quote(model), ": no such file or folder. A model is a path, a Hugging Face id such as ",
         ExampleModel, ", perhaps with a file, a folder/ or a :TYPE after it, or one of ",
         listed(Aliases, &Alias::name), modelSuggestion(model));
  try {
    return download(*name, alias, policy);
  } catch (const fs::filesystem_error &error) {
    fail("cannot use the download cache at ", error.path1().string(), ": ", error.code().message());
  } catch (const UnknownModel &error) {
    fail(error.what(), alias != nullptr ? "" : modelSuggestion(model));
  }
}

bool isOnDisk(std::string_view model) try {
  resolveModel(model, CachePolicy::CacheOnly);
  return true;
} catch (const Error &) {
  return false;
}

bool isAlias(std::string_view model) { return findAlias(model) != nullptr; }

} // namespace ingot
