// Feeds written replies to a parser, and sums up the parts.
#pragma once

#include "runtime/reply/Reply.h"
#include "runtime/text/encode/Unicode.h"
#include "runtime/text/jinja/Json.h"
#include "test/runtime/reply/Fixtures.h"

namespace ingot::testing {

using namespace reply;

struct Setting {
  std::string format;
  const char *tools = TwoTools;
  const char *variables = "{}";
  std::vector<std::string> stops;
  bool allowsOneCall = false;
  bool showsControlTokens = false;
};

inline ReplyOptions optionsFor(const Setting &setting, const Tokenizer &tokenizer) {
  Conversation conversation(toolTemplate(setting.format), tokenizer);
  conversation.configure(
      {.tools = parseTools(setting.tools),
       .allowsOneCall = setting.allowsOneCall,
       .variables = jinja::parseVariables(setting.variables, Origin::Outsider, "")});
  conversation.add({.role = "user", .content = "Hi"});
  return {.syntax = conversation.syntax(),
          .stops = setting.stops,
          .showsControlTokens = setting.showsControlTokens};
}

/// Such as "«reasoning»text⟦f:{}⟧", with ✗ for a broken call. Without `finishes`, only what has
/// been released so far.
inline std::string partsOf(const ReplyOptions &options, const Tokenizer &tokenizer,
                           const Ids &tokens, bool finishes = true) {
  Reply reply(tokenizer, options);
  std::string summary;
  const auto collect = [&] {
    while (const std::optional<Part> part = reply.take()) {
      EXPECT_EQ(unicode::validPrefixSize(part->text), part->text.size());
      summary += std::array{part->text, "«" + part->text + "»", "⟦" + part->text + ":⟧",
                            "⟦" + part->text + "⟧", "✗" + part->text}[part->kind];
      if (part->kind == Part::Arguments)
        summary.erase(summary.rfind("⟧⟦"), std::string_view("⟧⟦").size());
    }
  };
  for (const int32_t token : tokens) {
    reply.push(token);
    collect();
  }
  if (finishes)
    reply.finish();
  collect();
  return replaced(summary, "»«", "");
}

/// Markers stay whole, and the text between them is tokenized in stretches of `size` bytes.
inline Ids inChunks(const Tokenizer &tokenizer, std::string_view text, size_t size) {
  Ids ids;
  std::string stretch;
  const auto flush = [&] {
    for (size_t at = 0; at < stretch.size(); at += size)
      std::ranges::copy(tokenizer.encode(MarkedText(stretch.substr(at, size), Origin::Outsider)),
                        std::back_inserter(ids));
    stretch.clear();
  };
  for (const int32_t id : tokenizer.encode(text, {.addBos = false, .parseSpecial = true})) {
    if (tokenizer.findAddedToken(tokenizer.piece(id))) {
      flush();
      ids.push_back(id);
    } else {
      stretch += tokenizer.piece(id);
    }
  }
  flush();
  return ids;
}

/// However it is cut into tokens, and whether or not its markers are tokens.
inline void expectParts(const Setting &setting, std::string_view written,
                        std::string_view expected) {
  for (const bool hasMarkers : {true, false}) {
    const Tokenizer tokenizer = vocabulary(hasMarkers);
    const ReplyOptions options = optionsFor(setting, tokenizer);
    for (const size_t size : {1, 2, 3, 5, 7, 1000})
      ASSERT_EQ(partsOf(options, tokenizer, inChunks(tokenizer, written, size)), expected)
          << written << "\nin chunks of " << size << (hasMarkers ? "" : ", without tokens");
  }
}

inline std::string withTokens(const Setting &setting, std::string_view written,
                              bool finishes = true) {
  const Tokenizer tokenizer = vocabulary(true);
  return partsOf(optionsFor(setting, tokenizer), tokenizer, inChunks(tokenizer, written, 1),
                 finishes);
}

inline std::string tagged(std::string_view json) {
  return concat("<tool_call>\n", json, "\n</tool_call>");
}

} // namespace ingot::testing
