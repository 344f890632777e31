// tokenizer.model as tiktoken writes it: lines of a token in base64 and its rank. The file has no
// split pattern and no special tokens; those of Llama 3 are supplied here.
#include "runtime/support/Base64.h"
#include "runtime/support/Error.h"
#include "runtime/text/readers/Readers.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr int32_t Llama3Ranks = 128'000;
constexpr int32_t Llama3SpecialTokens = 256;
constexpr std::array Llama3NamedTokens = {"begin_of_text",
                                          "end_of_text",
                                          "reserved_special_token_0",
                                          "reserved_special_token_1",
                                          "finetune_right_pad_id",
                                          "step_id",
                                          "start_header_id",
                                          "end_header_id",
                                          "eom_id",
                                          "eot_id",
                                          "python_tag",
                                          "image"};

/// The token on `line`, if it has that rank.
std::optional<std::string> parseLine(std::string_view line, int32_t rank) {
  const std::string ending = " " + std::to_string(rank);
  if (!line.ends_with(ending))
    return std::nullopt;
  return decodeBase64(line.substr(0, line.size() - ending.size()));
}

std::string_view firstLine(std::string_view text) {
  const auto isBreak = [](char byte) { return byte == '\r' || byte == '\n'; };
  return {text.begin(), std::ranges::find_if(text, isBreak)};
}

} // namespace

bool isTiktoken(std::string_view bytes) { return parseLine(firstLine(bytes), 0).has_value(); }

TokenizerSpec readTiktoken(std::string_view bytes) {
  TokenizerSpec spec;
  spec.options = blob::AddBos | blob::WholeWords;
  spec.splits = {patterns::Llama3};

  int32_t count = 0;
  while (!bytes.empty()) {
    const std::string_view line = firstLine(bytes);
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
    if (line.empty())
      continue;
    const auto text = parseLine(line, count);
    if (!text)
      fail("the tiktoken file is truncated or damaged at rank ", count);
    if (count == Llama3Ranks)
      fail("it has more tiktoken ranks than Llama 3, so its split pattern is unknown; "
           "use the model's tokenizer.json");
    spec.token(count) = {
        *text, blob::TokenKind::Normal, {{blob::AnyToken, static_cast<uint32_t>(count)}}};
    ++count;
  }
  if (std::ranges::count(spec.tokens, 1, [](const auto &token) { return token.text.size(); }) < 256)
    fail("the tiktoken file is truncated: it lacks a token for some bytes");
  if (count < Llama3Ranks && hasTokensAt(spec, 256, {"  ", "    ", "in", " t", "        ", "er"}))
    fail("the tiktoken file is truncated: it starts as Llama 3's does, but has ", count, " of its ",
         Llama3Ranks, " ranks");

  constexpr int32_t Named = Llama3NamedTokens.size();
  for (int32_t i = 0; i < Llama3SpecialTokens; ++i) {
    const std::string name =
        i < Named ? Llama3NamedTokens[i] : concat("reserved_special_token_", i - Named + 2);
    spec.add({.content = "<|" + name + "|>", .id = count + i, .special = true});
  }
  spec.bos = count;
  spec.eos = count + 1;
  return spec;
}

} // namespace ingot
