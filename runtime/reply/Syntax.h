// What the reply to one prompt may hold beside text, and how that is marked.
#pragma once

#include "runtime/reply/CallFormats.h"
#include "runtime/reply/Tools.h"
#include "runtime/text/ChatTemplate.h"

namespace ingot::reply {

struct Marker {
  Mark mark;
  std::string_view spelling;
  /// If the vocabulary has a token for it, only that token counts, and not the same letters.
  std::optional<int32_t> token;
};

struct Syntax {
  /// Null if there is none. Of several, the first.
  const Marker *find(Mark mark) const;
  /// Just this text, with its markers as their tokens.
  Form spell(std::string_view text) const;

  std::vector<Marker> markers;
  /// The format whose headers frame the reply, whether or not there are tools. Null if none do.
  const CallFormat *framing = nullptr;
  /// The prompt has opened the reasoning.
  bool startsInReasoning = false;
  /// The prompt ends with some text of the reply, in its reasoning or in its answer.
  bool hasBegun = false;
  /// The prompt has closed the reasoning, or that is switched off.
  bool skipsReasoning = false;
  /// Its first line only names it.
  bool labelsReasoning = false;
  /// Null unless the model may call these tools.
  const CallFormat *format = nullptr;
  std::vector<Tool> tools;
  bool allowsOneCall = false;
};

/// Without calls, which `allowCalls` adds. If the prompt ends within a message, `begun` is that.
Syntax findSyntax(const ChatTemplate &chatTemplate, const Tokenizer &tokenizer,
                  const MarkedText &prompt, std::optional<std::string_view> begun = {});
void allowCalls(Syntax &syntax, const Tokenizer &tokenizer, const CallFormat &format,
                std::vector<Tool> tools);

} // namespace ingot::reply
