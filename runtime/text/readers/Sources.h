// What a tokenizer is compiled from, besides the bytes of a file.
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

/// Which stretches of text between added tokens get a space before them, unless they have one.
enum class SpacePrefix : uint8_t { Never, First, Always };

/// What tokenizer_config.json adds to a tokenizer. Empty fields leave the tokenizer's own choice.
struct TokenizerOptions {
  std::string bosToken;
  std::string eosToken;
  std::optional<bool> addBos;
  bool addEos = false;
  std::vector<AddedToken> addedTokens;
  bool hasNoBos = false;                  ///< `bos_token` is null.
  std::optional<SpacePrefix> spacePrefix; ///< For a vocabulary in SentencePiece's style.
  std::string className;                  ///< transformers' class, such as "GPT2Tokenizer".
  bool addPrefixSpace = false;
  // For WordPiece: `do_lower_case`, `strip_accents` and `tokenize_chinese_chars`.
  std::optional<bool> lowersCase;
  std::optional<bool> stripsAccents;
  std::optional<bool> splitsHan;
  /// `unk_token`, `cls_token` and `sep_token`, for a vocab.txt.
  std::string unknownToken;
  std::string openingToken;
  std::string separatorToken;
};

/// From the tokenizer_config.json, special_tokens_map.json, added_tokens.json and config.json
/// beside `tokenizerFile`, where they exist.
TokenizerOptions readTokenizerOptions(const std::filesystem::path &tokenizerFile);

/// The values of GGUF's tokenizer.ggml.* keys, as they are stored.
struct GgufTokenizer {
  std::string model;               ///< "llama", "gpt2", "gemma4", "bert" or "t5"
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
  std::optional<bool> nfc;            ///< `normalizer.nfc`
  std::optional<bool> lowersCase;     ///< `normalizer.lowercase`
  std::optional<bool> stripsAccents;  ///< `normalizer.strip_accents`
  std::optional<bool> squeezesSpaces; ///< `remove_extra_whitespaces`
  std::string characterMap;           ///< `precompiled_charsmap`
  std::string architecture;           ///< `general.architecture`
  std::string modelName;              ///< `general.name`
};

/// For a byte-level vocabulary whose file names no pre-tokenizer: the one that its tokens give
/// away. Otherwise empty.
std::string_view inferPreTokenizer(const GgufTokenizer &source);

/// Whether a SentencePiece vocabulary has neither merges nor scores that differ. Its pieces then
/// merge in the order of their ids.
bool lacksMergeOrder(const GgufTokenizer &source);

} // namespace ingot
