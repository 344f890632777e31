// A tokenizer as every reader delivers it, before it is laid out as a blob.
#pragma once

#include "runtime/text/encode/BlobFormat.h"
#include "runtime/text/readers/Sources.h"

#include "runtime/text/encode/Frame.h"
#include <map>

namespace ingot {

struct TokenizerSpec {
  struct Token {
    std::string text; ///< The bytes that it stands for; a control token's spelling.
    blob::TokenKind kind = blob::TokenKind::Literal;
    std::vector<blob::Rule> rules;
  };

  struct Added {
    std::string content;
    uint32_t options = 0; ///< blob::AddedOption
    /// One of SentencePiece's user-defined pieces, whose content is normalized as it stands.
    bool isPiece = false;
  };

  void setOption(blob::Option option, bool isOn) {
    options = isOn ? options | option : options & ~option;
  }
  /// Grows the vocabulary to hold `id`.
  Token &token(int64_t id);
  /// Set `options` first: how a token prints depends on them.
  void add(const AddedToken &source);
  /// The token that is spelled `content`, or NoToken.
  int32_t find(std::string_view content) const;
  void apply(const TokenizerOptions &overrides);
  /// Makes control tokens of the added ones that frame turns, so that no message can spell them.
  void protectTurnMarkers();
  std::string serialize() const;

  uint32_t options = 0; ///< blob::Option
  std::vector<Token> tokens;
  std::map<int32_t, Added> added;
  std::vector<std::string> splits; ///< In Oniguruma's syntax.
  int32_t bos = blob::NoToken;
  int32_t eos = blob::NoToken;
  int32_t unknown = blob::NoToken;
  int32_t opening = blob::NoToken; ///< What AddBos adds, if the format says so apart from BOS.
  std::string characterMap;
  std::vector<double> scores; ///< By id, for Unigram.
  uint32_t longestWord = 0;
  /// What the tokenizer puts around a text. It would end a prompt, so the blob leaves it out.
  Frames frames;
};

} // namespace ingot
