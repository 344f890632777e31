// Mistral's tekken.json: tiktoken's ranks, with the special tokens before them.
#include "runtime/support/Base64.h"
#include "runtime/support/Error.h"
#include "runtime/text/readers/JsonFields.h"
#include "runtime/text/readers/Readers.h"

#include <utility>

namespace ingot {
namespace {

using namespace tokenizer_json;

/// Files up to version 7 may leave these out. The last three came with that version.
constexpr std::array ImpliedSpecialTokens = {"<unk>",
                                             "<s>",
                                             "</s>",
                                             "[INST]",
                                             "[/INST]",
                                             "[AVAILABLE_TOOLS]",
                                             "[/AVAILABLE_TOOLS]",
                                             "[TOOL_RESULTS]",
                                             "[/TOOL_RESULTS]",
                                             "[TOOL_CALLS]",
                                             "[IMG]",
                                             "<pad>",
                                             "[IMG_BREAK]",
                                             "[IMG_END]",
                                             "[PREFIX]",
                                             "[MIDDLE]",
                                             "[SUFFIX]",
                                             "[SYSTEM_PROMPT]",
                                             "[/SYSTEM_PROMPT]",
                                             "[TOOL_CONTENT]"};

std::vector<std::string> specialNames(const Json &root, int32_t count) {
  std::vector<std::string> names;
  for (const Json &entry : list(root, "special_tokens")) {
    if (member(entry, "rank") != names.size())
      fail("special token ", names.size(), " has another rank");
    names.emplace_back(text(entry, "token_str"));
  }
  if (names.empty()) {
    const std::string_view version = text(member(root, "config"), "version");
    if (version != "v3" && version != "v7")
      fail("it has no special_tokens, which only versions v3 and v7 may leave out");
    names.assign(ImpliedSpecialTokens.begin(),
                 ImpliedSpecialTokens.end() - (version == "v3" ? 3 : 0));
  }
  if (std::ssize(names) > count)
    fail("it has ", names.size(), " special tokens, but room for ", count);
  while (std::ssize(names) < count)
    names.push_back(concat("<SPECIAL_", names.size(), ">"));
  return names;
}

} // namespace

bool isTekken(const Json &root) {
  return root.contains("config") && member(root, "vocab").is_array();
}

TokenizerSpec readTekken(const Json &root) {
  const Json &config = member(root, "config");
  const auto count = [&](const char *key) { return tokenId(member(config, key), key); };
  const int32_t specials = count("default_num_special_tokens");
  const int32_t ranks = count("default_vocab_size") - specials;
  const Json &vocab = list(root, "vocab");
  if (ranks < 256 || std::cmp_greater(ranks, vocab.size()))
    fail("its default_vocab_size asks for ", ranks, " of its ", vocab.size(), " ranks");
  if (text(config, "pattern").empty())
    fail("its config has no pattern");

  TokenizerSpec spec;
  spec.options = blob::AddBos | blob::WholeWords;
  spec.splits.emplace_back(text(config, "pattern"));
  for (const std::string &name : specialNames(root, specials))
    spec.add({.content = name, .id = static_cast<int32_t>(spec.tokens.size()), .special = true});
  spec.bos = spec.find("<s>");
  spec.eos = spec.find("</s>");
  for (int32_t rank = 0; rank < ranks; ++rank) {
    const auto bytes = decodeBase64(text(vocab[rank], "token_bytes"));
    if (!bytes || member(vocab[rank], "rank") != rank)
      fail("its vocab is damaged at rank ", rank);
    spec.token(specials + rank) = {
        *bytes, blob::TokenKind::Normal, {{blob::AnyToken, static_cast<uint32_t>(rank)}}};
  }
  return spec;
}

} // namespace ingot
