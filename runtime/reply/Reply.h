// Turns the tokens of a reply into its parts, as they arrive.
#pragma once

#include "runtime/reply/Parser.h"

namespace ingot::reply {

struct ReplyOptions {
  /// Of a chat's reply. Without one, all is text.
  std::shared_ptr<const Syntax> syntax;
  /// The text continues this, which decides about its leading space and may end in mid-character.
  std::span<const int32_t> prompt;
  std::vector<std::string> stops;
  bool showsControlTokens = false;
  /// It is the text between a prefix and a suffix.
  bool fillsGap = false;
};

class Reply {
public:
  Reply(const Tokenizer &tokenizer, ReplyOptions options);
  Reply(const Reply &) = delete;
  Reply &operator=(const Reply &) = delete;

  void push(int32_t token);
  /// Releases what was held back. Nothing may be pushed after that.
  void finish();

  std::optional<Part> take() { return found.take(); }
  const Parts &parts() const { return found; }
  size_t reasoningTokens() const { return reasoningCount; }

private:
  void scan(std::string_view text, bool isLast);

  Tokenizer tokenizer;
  std::shared_ptr<const Syntax> syntax;
  bool showsControlTokens;
  /// If it fills a gap: the tokens that end that, beside the control tokens.
  std::optional<std::vector<int32_t>> gapEnds;
  StreamDecoder decoder;
  Parts found;
  std::unique_ptr<Parser> parser;
  /// What may be the start of a marker that has no token.
  std::string unscanned;
  size_t reasoningCount = 0;
  bool isFinished = false;
};

} // namespace ingot::reply
