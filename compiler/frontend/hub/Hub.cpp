#include "compiler/frontend/hub/Hub.h"

#include "compiler/frontend/checkpoint/FileChoice.h"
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

bool isNameOnHub(std::string_view name) {
  const auto isAllowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  return !name.empty() && name.size() <= 96 && name.front() != '.' && name.front() != '-' &&
         name.find("--") == std::string_view::npos && std::ranges::all_of(name, isAllowed);
}

std::optional<HubName> parseHubName(std::string_view model) {
  const std::vector<std::string> parts = [path = fs::path(model)] {
    return std::vector<std::string>(path.begin(), path.end());
  }();
  if (parts.size() < 2 || !isNameOnHub(parts[0]) || !isNameOnHub(parts[1]))
    return std::nullopt;
  // After a final slash, the last part is empty.
  HubName name{.repository = parts[0] + "/" + parts[1],
               .file = parts.size() > 2 ? parts.back() : ""};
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

fs::path download(const HubName &name, const Alias *alias, CachePolicy policy) {
  const HubSettings settings = HubSettings::fromEnvironment();
  const Repository repository(settings, name.repository, policy);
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
  const Alias *alias = nullptr;
  for (const Alias &candidate : Aliases)
    if (lowerCase(candidate.name) == lowerCase(model))
      alias = &candidate;
  const std::optional<HubName> name = parseHubName(alias != nullptr ? alias->model : model);
  if (!name)
    fail(quote(model), ": no such file or folder. A model is a path, a Hugging Face id such as ",
         ExampleModel, ", perhaps with a file or a folder/ after it, or one of ",
         listed(Aliases, &Alias::name), modelSuggestion(model));
  try {
    return download(*name, alias, policy);
  } catch (const fs::filesystem_error &error) {
    fail("cannot use the download cache at ", error.path1().string(), ": ", error.code().message());
  } catch (const UnknownModel &error) {
    fail(error.what(), alias != nullptr ? "" : modelSuggestion(model));
  }
}

} // namespace ingot
