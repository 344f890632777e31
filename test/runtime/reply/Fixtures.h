#pragma once

#include "runtime/reply/Conversation.h"
#include "test/runtime/text/Fixtures.h"

namespace ingot::testing {

constexpr const char *TwoTools = R"([
  {"type": "function", "function": {"name": "f", "parameters": {"properties": {
    "s": {"type": "string"}, "n": {"type": "integer"}, "maybe": {"type": ["string", "null"]}}}}},
  {"type": "function", "function": {"name": "g"}}])";

/// Byte-level, with a token for each marker, and for each of these texts.
inline Tokenizer vocabularyWith(std::initializer_list<const char *> texts) {
  TokenizerOptions options;
  int32_t id = load("nemo.json").vocabSize();
  for (const char *text : texts)
    options.addedTokens.push_back({text, id++, false});
  for (const char *tag : {"<think>", "</think>", "<tool_call>", "</tool_call>", "</tool_response>"})
    options.addedTokens.push_back({tag, id++, false});
  for (const char *control :
       {"[TOOL_CALLS]", "[CALL_ID]", "[ARGS]", "<|python_tag|>", "<|tool_call|>", "<|/tool_call|>",
        "<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>", "<|tool_call>",
        "<tool_call|>", R"(<|"|>)", "<|tool_call_start|>", "<|tool_call_end|>", "<|eom|>"})
    options.addedTokens.push_back({control, id++, true});
  return load("nemo.json", options);
}

/// With a token for each marker, or for none.
inline Tokenizer vocabulary(bool hasMarkers) {
  static const Tokenizer Plain = load("nemo.json");
  static const Tokenizer Marked = vocabularyWith({});
  return hasMarkers ? Marked : Plain;
}

inline std::string toolTemplate(const std::string &name) {
  return readTextFile(INGOT_FIXTURES "/templates/tools/" + name + ".jinja");
}

} // namespace ingot::testing
