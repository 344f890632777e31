// Turns a tokenizer of any format into the blob that `Tokenizer` reads: flat, versioned and free of
// pointers. Every function here fails with the source's name on what it cannot reproduce exactly.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// A token that is cut out of the text before the rest is split and merged.
struct AddedToken {
  std::string content;
  int32_t id = -1;         ///< -1 only marks the token with this content, if any, as special.
  bool special = false;    ///< A control token: never printed, and never made from a message.
  bool stripLeft = false;  ///< Swallows the white space before it.
  bool stripRight = false; ///< Swallows the white space after it.
  bool normalized = false; ///< Matched after normalization rather than before.
};

/// What tokenizer_config.json adds to a tokenizer. Empty fields leave the tokenizer's own choice.
struct TokenizerOptions {
  std::string bosToken;
  std::string eosToken;
  std::optional<bool> addBos;
  std::vector<AddedToken> addedTokens;
};

/// From tokenizer_config.json, special_tokens_map.json and added_tokens.json, where they exist.
TokenizerOptions readTokenizerOptions(const std::filesystem::path &folder);

/// Recognises by content: tokenizer.json, SentencePiece, tiktoken, and both kinds of tokenizer.bin.
std::string compileTokenizer(std::string_view bytes, std::string_view sourceName,
                             const TokenizerOptions &options = {});

/// The same for a file, or for the tokenizer in a folder. A file named tokenizer.json or
/// tokenizer.model takes the options that lie beside it.
std::string compileTokenizerFile(const std::filesystem::path &path);

/// The tokenizer.json, tokenizer.model or tokenizer.bin in `folder`, in that order of preference.
std::optional<std::filesystem::path> findTokenizerFile(const std::filesystem::path &folder);

/// The values of GGUF's tokenizer.ggml.* keys, as they are stored.
struct GgufTokenizer {
  std::string model;               ///< "llama" or "gpt2"
  std::string preTokenizer;        ///< `pre`; may be empty
  std::vector<std::string> tokens; ///< `tokens`
  std::vector<float> scores;       ///< `scores`; may be empty
  std::vector<int32_t> types;      ///< `token_type`; may be empty
  std::vector<std::string> merges; ///< `merges`, each "left right"
  int32_t bosId = -1;
  int32_t eosId = -1;
  int32_t unknownId = -1;
  std::optional<bool> addBos;         ///< `add_bos_token`
  std::optional<bool> addSpacePrefix; ///< `add_space_prefix`
};

std::string compileTokenizer(const GgufTokenizer &source, std::string_view sourceName);

} // namespace ingot
