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
       {std::pair{"bos_token", &options.bosToken}, std::pair{"eos_token", &options.eosToken}})
    if (name->empty())
      *name = tokenName(member(config, key));
  for (const char *key : {"bos_token", "eos_token", "unk_token", "pad_token"})
    names.insert(tokenName(member(config, key)));
  for (const char *key : {"additional_special_tokens", "extra_special_tokens"})
    for (const Json &value : member(config, key))
      names.insert(tokenName(value));
}

void readConfig(const Json &config, TokenizerOptions &options) {
  if (!member(config, "add_bos_token").is_null())
    options.addBos = flag(config, "add_bos_token");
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

} // namespace

TokenizerOptions readTokenizerOptions(const std::filesystem::path &folder) {
  TokenizerOptions options;
  std::set<std::string> specialNames;
  readIfPresent(folder / "tokenizer_config.json", [&](const Json &config) {
    readConfig(config, options);
    readSpecialNames(config, options, specialNames);
  });
  readIfPresent(folder / "special_tokens_map.json",
                [&](const Json &map) { readSpecialNames(map, options, specialNames); });
  // The oldest and poorest record of added tokens: it has only their ids.
  if (options.addedTokens.empty() && !std::filesystem::exists(folder / "tokenizer.json"))
    readIfPresent(folder / "added_tokens.json", [&](const Json &ids) {
      for (auto entry = ids.begin(); entry != ids.end(); ++entry)
        options.addedTokens.push_back({entry.key(), tokenId(entry.value(), entry.key())});
    });
  specialNames.erase("");
  for (const std::string &name : specialNames)
    options.addedTokens.push_back({.content = name, .special = true});
  return options;
}

} // namespace ingot
