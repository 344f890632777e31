// The layout of a compiled tokenizer. Exported models hold it, so it only grows: by fields at the
// end of the header, which old readers skip, and by option bits, which old readers refuse.
//
// A word becomes tokens as WordPiece or Unigram has it, if an option says so. Every other format
// becomes the same byte-pair encoding. Two adjacent symbols merge if their joined
// bytes are a token with a rule for the left one; the lowest rank goes first, then the leftmost.
// tokenizer.json has a rule for each merge that it lists. SentencePiece and tiktoken rank whole
// tokens, which is one rule for any left symbol.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ingot::blob {

constexpr std::array<char, 8> Magic = {'I', 'n', 'g', 'o', 't', 'T', 'o', 'k'};
constexpr uint32_t Version = 1;

enum Option : uint32_t {
  AddBos = 1U << 0,
  // Normalization, in this order.
  Nfc = 1U << 1,
  SqueezeSpaces = 1U << 2, ///< Drops leading, trailing and repeated spaces.
  PrependMark = 1U << 3,
  MarkSpaces = 1U << 4,
  // Before splitting: a space, unless there is one, at the start of the text or after added tokens.
  SpaceAtStart = 1U << 5,
  SpaceAfterAdded = 1U << 6,
  // Merging.
  Characters = 1U << 7, ///< Starts from characters rather than bytes, and reads U+2581 as a space.
  WholeWords = 1U << 8, ///< A word that is a token skips the merges.
  FuseUnknown = 1U << 9,
  // Decoding.
  StripFirstSpace = 1U << 10,
  // Splitting.
  DropGaps = 1U << 11, ///< What the first pattern does not match is left out.
  /// Words end at white space, which is dropped, and each starts as a text does.
  SplitAtWhiteSpace = 1U << 12,
  // BERT's normalization, in this order and before the rest.
  DropControls = 1U << 13, ///< And makes all white space plain.
  SpaceAroundHan = 1U << 14,
  StripAccents = 1U << 15,
  LowerCase = 1U << 16,
  // After that, and after Header::characterMap.
  TrimStart = 1U << 17,
  TrimEnd = 1U << 18,
  JoinSpaces = 1U << 19, ///< One stands for several in a row.
  /// Splits at white space and around punctuation, and takes the longest token that fits, again and
  /// again. The text of a token that starts a word starts with a space.
  WordPiece = 1U << 20,
  /// Takes the tokens whose scores have the highest sum.
  Unigram = 1U << 21,
};
constexpr uint32_t KnownOptions = (1U << 22) - 1;

enum class TokenKind : uint32_t {
  Literal, ///< Printed, but never the result of merging: an added token, or a gap in the ids.
  Normal,
  Byte, ///< Spells out a character that has no token.
  Control,
};

/// Of bytes for a section of the blob, and of elements for a part of a section.
struct Range {
  uint32_t begin = 0;
  uint32_t size = 0;
};

struct Token {
  Range text;
  Range rules;
  TokenKind kind;
};

constexpr int32_t NoToken = -1;
constexpr int32_t AnyToken = -2;

struct Rule {
  int32_t left;
  uint32_t rank;
};

enum AddedOption : uint32_t { StripLeft = 1U << 0, StripRight = 1U << 1, Normalized = 1U << 2 };

struct Added {
  Range pattern;
  int32_t id;
  uint32_t options;
};

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t headerSize;
  uint32_t blobSize;
  uint32_t options;
  int32_t bos;
  int32_t eos;
  int32_t unknown;
  Range strings;    ///< Bytes; all text is here.
  Range tokens;     ///< Token, by id.
  Range rules;      ///< Rule
  Range lookup;     ///< The int32_t ids of Normal tokens, by `hash`, probed linearly. A power of 2.
  Range byteTokens; ///< 256 int32_t: the Byte token for each byte, or NoToken.
  Range added;      ///< Added, sorted by pattern.
  Range splits;     ///< Range: regular expressions in PCRE2's syntax, applied in turn.
  int32_t opening;  ///< What AddBos puts before a text, if that is not `bos`; otherwise NoToken.
  Range characterMap; ///< Bytes: SentencePiece's compiled normalization; may be empty.
  Range scores; ///< For Unigram, a double for each token. That of `unknown` is for each character.
  uint32_t longestToken; ///< In bytes, among the Normal ones.
  uint32_t longestWord;  ///< For WordPiece: a word of more characters is unknown.
};

/// Of the first release, which ended before `opening`.
constexpr uint32_t SmallestHeader = 92;

static_assert(sizeof(Header) == 120 && sizeof(Token) == 20 && sizeof(Added) == 16);

/// FNV-1a, folded so that the low bits depend on the high ones.
constexpr uint32_t hash(std::string_view text) {
  uint64_t state = 0xcbf29ce484222325;
  for (const char byte : text)
    state = (state ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return static_cast<uint32_t>(state ^ (state >> 32));
}

} // namespace ingot::blob
