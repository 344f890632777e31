// The configuration files that lie beside a Hugging Face tokenizer.
#include "runtime/support/Error.h"
#include "runtime/support/MappedFile.h"
#include "runtime/text/readers/JsonFields.h"

#include <set>

namespace ingot {
namespace {

using namespace tokenizer_json;

/// A token is named by a string, or by an object with a "content".
std::string tokenName(const Json &value) {
  return value.is_string() ? value.get<std::string>() : std::string(text(value, "content"));
}

void readSpecialNames(const Json &config, TokenizerOptions &options, std::set<std::string> &names) {
  for (const auto &[key, name] :
       {std::pair{"bos_token", &options.bosToken}, std::pair{"eos_token", &options.eosToken},
        std::pair{"unk_token", &options.unknownToken},
        std::pair{"cls_token", &options.openingToken},
        std::pair{"sep_token", &options.separatorToken}})
    if (name->empty())
      *name = tokenName(member(config, key));
  for (const char *key : {"bos_token", "eos_token", "unk_token", "pad_token"})
    names.insert(tokenName(member(config, key)));
  for (const char *key : {"additional_special_tokens", "extra_special_tokens"})
    for (const Json &value : member(config, key))
      names.insert(tokenName(value));
}

/// The class that transformers gives a model whose tokenizer names none.
std::string_view classOf(std::string_view modelType) {
  if (modelType == "gpt2" || modelType == "gpt_bigcode")
    return "GPT2Tokenizer";
  if (modelType == "roberta")
    return "RobertaTokenizer";
  if (modelType == "mpnet")
    return "MPNetTokenizer";
  return modelType.starts_with("qwen") ? "Qwen2Tokenizer" : "";
}

/// LlamaTokenizer takes only the vocabulary from a tokenizer.json, and sets the spaces by its
/// configuration. For these models, transformers uses that file as it is, whatever class is named.
bool ignoresClass(std::string_view modelType) {
  return modelType == "mistral" || modelType == "phi3" || modelType == "granite";
}

SpacePrefix llamaSpacePrefix(const Json &config) {
  if (!flag(config, "add_prefix_space", true))
    return SpacePrefix::Never;
  return flag(config, "legacy") ? SpacePrefix::Always : SpacePrefix::First;
}

void readConfig(const Json &config, bool isJson, std::string_view modelType,
                TokenizerOptions &options) {
  // A tokenizer.json says in its post_processor whether there is a BOS or an EOS.
  if (const bool addBos = flag(config, "add_bos_token");
      !isJson && !member(config, "add_bos_token").is_null())
    options.addBos = addBos;
  options.addEos = !isJson && flag(config, "add_eos_token");
  options.addPrefixSpace = flag(config, "add_prefix_space");
  if (const std::string_view name = text(config, "tokenizer_class"); !name.empty())
    options.className = name.substr(0, name.rfind("Fast"));
  // The general class takes a tokenizer.json as it is.
  if (!options.className.starts_with("PreTrained") && options.className != "TokenizersBackend")
    for (const auto &[key, option] : {std::pair{"do_lower_case", &options.lowersCase},
                                      {"strip_accents", &options.stripsAccents},
                                      {"tokenize_chinese_chars", &options.splitsHan}})
      if (!member(config, key).is_null())
        *option = flag(config, key);
  if (!isJson && (!flag(config, "do_basic_tokenize", true) || !list(config, "never_split").empty()))
    fail("do_basic_tokenize and never_split are not supported");
  const bool isLlamas = options.className == "LlamaTokenizer";
  if (isJson ? isLlamas && !ignoresClass(modelType) : isLlamas || member(config, "legacy") == false)
    options.spacePrefix = llamaSpacePrefix(config);

  const Json &added = member(config, "added_tokens_decoder", Json::value_t::object);
  for (auto entry = added.begin(); entry != added.end(); ++entry)
    options.addedTokens.push_back(
        readAddedToken(entry.value(), Json::parse(entry.key(), nullptr, false)));
}

template <typename Read>
void readIfPresent(const std::filesystem::path &path, Read read) {
  if (!std::filesystem::exists(path))
    return;
  const MappedFile file(path);
  try {
    const Json object = parse(file.bytes());
    if (!object.is_object())
      fail("it is not a JSON object");
    read(object);
  } catch (const Error &error) {
    fail(path.string(), ": ", error.what());
  }
}

/// What is wrong with a config.json is for the reader of the model to say.
std::string readModelType(const std::filesystem::path &path) {
  std::string type;
  try {
    readIfPresent(path, [&](const Json &config) { type = text(config, "model_type"); });
  } catch (const Error &) {
    return "";
  }
  return type;
}

} // namespace

TokenizerOptions readTokenizerOptions(const std::filesystem::path &tokenizerFile) {
  const std::filesystem::path folder = tokenizerFile.parent_path();
  const bool isJson = tokenizerFile.filename() == "tokenizer.json";
  const std::string modelType = readModelType(folder / "config.json");
  TokenizerOptions options{.className = std::string(classOf(modelType))};
  std::set<std::string> specialNames;
  readIfPresent(folder / "tokenizer_config.json", [&](const Json &config) {
    readConfig(config, isJson, modelType, options);
    options.hasNoBos = config.contains("bos_token") && config["bos_token"].is_null();
    readSpecialNames(config, options, specialNames);
  });
  readIfPresent(folder / "special_tokens_map.json",
                [&](const Json &map) { readSpecialNames(map, options, specialNames); });
  // The oldest and poorest record of added tokens: it has only their ids.
  if (options.addedTokens.empty() && !isJson)
    readIfPresent(folder / "added_tokens.json", [&](const Json &ids) {
      for (auto entry = ids.begin(); entry != ids.end(); ++entry)
        options.addedTokens.push_back({entry.key(), tokenId(entry.value(), entry.key())});
    });
  options.hasNoBos = options.hasNoBos && options.bosToken.empty();
  specialNames.erase("");
  for (const std::string &name : specialNames)
    options.addedTokens.push_back({.content = name, .special = true});
  return options;
}

} // namespace ingot
