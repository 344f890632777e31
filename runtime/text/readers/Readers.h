// The readers of tokenizer formats, and what they share. Their messages leave out the source's
// name, which TokenizerCompiler.cpp puts in front.
#pragma once

#include "runtime/text/readers/TokenizerSpec.h"

#include <nlohmann/json_fwd.hpp>
#include <span>

namespace ingot {

TokenizerSpec readTokenizerJson(const nlohmann::json &root);
/// `vocab` maps spellings to ids. Set the options of `spec` first.
void readVocab(TokenizerSpec &spec, const nlohmann::json &vocab, bool byteFallback,
               std::span<const std::pair<std::string_view, std::string_view>> merges);

TokenizerSpec readVocabAndMerges(const nlohmann::json &vocab, std::string_view merges,
                                 const TokenizerOptions &options);

/// BERT's vocab.txt, which has a token on each line.
TokenizerSpec readVocabText(std::string_view text, const TokenizerOptions &options);

/// Makes `spec` a WordPiece tokenizer with these tokens, by id. One that starts a word starts with
/// a space, and an empty one is a gap.
void setWordPieces(TokenizerSpec &spec, std::span<const std::string> texts);
/// That text, for a vocabulary that instead has a `prefix` before the tokens within a word.
std::string wordPieceText(std::string_view spelling, std::string_view prefix);
/// The options of BERT's normalizer.
uint32_t bertNormalization(bool lowersCase, bool stripsAccents);

/// Makes `spec` a Unigram tokenizer with these spellings and scores, by id.
void setUnigrams(TokenizerSpec &spec, std::span<const std::pair<std::string_view, double>> pieces,
                 int32_t unknown);

bool isTekken(const nlohmann::json &root);
TokenizerSpec readTekken(const nlohmann::json &root);

bool isSentencePiece(std::string_view bytes);
TokenizerSpec readSentencePiece(std::string_view bytes);

bool isTiktoken(std::string_view bytes);
TokenizerSpec readTiktoken(std::string_view bytes);

bool isTokenizerBin(std::string_view bytes);
TokenizerSpec readTokenizerBin(std::string_view bytes);

TokenizerSpec readGgufTokenizer(const GgufTokenizer &source);
/// Sets the splits and options that a value of GGUF's `tokenizer.ggml.pre` stands for. Returns
/// false for one that is not supported.
bool applyPreTokenizer(TokenizerSpec &spec, std::string_view name);

/// The values are those of SentencePiece's model file, which GGUF also uses.
enum class PieceType : int32_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

struct Piece {
  std::string_view text; ///< A space may be itself or U+2581.
  float score = 0;
  PieceType type = PieceType::Normal;
};

/// A tokenizer that encodes as SentencePiece's BPE does. The caller sets BOS and EOS.
TokenizerSpec specFromPieces(std::span<const Piece> pieces, bool addSpacePrefix);

/// For formats that store no types: goes by the spellings "<0xNN>", "<unk>", "<s>" and "</s>".
PieceType guessPieceType(std::string_view text);

/// The byte that "<0xNN>" stands for.
std::optional<char> parseBytePiece(std::string_view text);

/// A token of a byte-level vocabulary, which spells each byte as a printable character.
TokenizerSpec::Token byteLevelToken(std::string_view spelling);

/// A token of a vocabulary that spells characters as themselves, and a space as U+2581.
TokenizerSpec::Token characterToken(std::string_view spelling, bool byteFallback);

/// Adds a rule for each pair of spellings; earlier pairs merge first.
void addMerges(TokenizerSpec &spec, std::span<const std::string_view> spellingsById,
               std::span<const std::pair<std::string_view, std::string_view>> merges);

/// Whether `texts` are the tokens from `first` on. It recognises a well-known vocabulary in formats
/// that store no count, where a cut between two tokens would otherwise pass unseen.
bool hasTokensAt(const TokenizerSpec &spec, size_t first,
                 std::initializer_list<std::string_view> texts);

/// The two halves of "left right".
std::pair<std::string_view, std::string_view> splitMerge(std::string_view merge);

namespace patterns {
constexpr const char *Digit = R"(\p{N})";
constexpr const char *Gpt2 =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr const char *Llama3 = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                               R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
} // namespace patterns

} // namespace ingot
