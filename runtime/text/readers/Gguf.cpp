// The tokenizer in a GGUF file, which names its pre-tokenizer instead of describing it.
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/text/readers/Readers.h"

namespace ingot {
namespace {

/// Each does what the tokenizer.json of the model that it is named after does.
void applyPreTokenizer(TokenizerSpec &spec, const std::string &name) {
  if (name == "llama-bpe" || name == "llama3" || name == "llama-v3") {
    spec.splits = {patterns::Llama3};
    spec.options = blob::WholeWords | blob::AddBos;
  } else if (name == "tekken") {
    spec.splits = {patterns::Tekken};
    spec.options = blob::WholeWords | blob::AddBos;
  } else if (name == "qwen2" || name == "deepseek-r1-qwen") {
    spec.splits = {patterns::Qwen2};
    spec.options = blob::Nfc;
  } else if (name == "smollm" || name == "starcoder" || name == "refact") {
    spec.splits = {patterns::Digit, patterns::Gpt2};
  } else if (name == "gpt-2") {
    spec.splits = {patterns::Gpt2};
  } else {
    fail("tokenizer.ggml.pre ", name.empty() ? "is missing" : "'" + name + "' is not supported",
         "; give the model's tokenizer.json with --tokenizer-path");
  }
}

TokenizerSpec readByteLevel(const GgufTokenizer &source) {
  TokenizerSpec spec;
  applyPreTokenizer(spec, source.preTokenizer);
  if (source.addSpacePrefix.value_or(false))
    fail("tokenizer.ggml.add_space_prefix is not supported with byte-level BPE");

  for (int32_t id = 0; id < std::ssize(source.tokens); ++id) {
    const auto type = source.types.empty() ? PieceType::Normal : PieceType{source.types[id]};
    TokenizerSpec::Token &token = spec.token(id);
    if (type == PieceType::Normal || type == PieceType::Byte)
      token = byteLevelToken(source.tokens[id]);
    else if (type != PieceType::Unused)
      spec.add({.content = source.tokens[id], .id = id, .special = type != PieceType::UserDefined});
  }

  if (source.merges.empty())
    fail("tokenizer.ggml.merges is missing");
  std::vector<std::pair<std::string_view, std::string_view>> merges;
  merges.reserve(source.merges.size());
  for (const std::string &merge : source.merges)
    merges.push_back(splitMerge(merge));
  addMerges(spec, std::vector<std::string_view>(source.tokens.begin(), source.tokens.end()),
            merges);
  return spec;
}

TokenizerSpec readScored(const GgufTokenizer &source) {
  if (source.scores.empty())
    fail("tokenizer.ggml.scores is missing");
  std::vector<Piece> pieces;
  pieces.reserve(source.tokens.size());
  for (size_t id = 0; id < source.tokens.size(); ++id) {
    const std::string &text = source.tokens[id];
    pieces.push_back({text, source.scores[id],
                      source.types.empty() ? guessPieceType(text) : PieceType{source.types[id]}});
  }
  TokenizerSpec spec = specFromPieces(pieces, source.addSpacePrefix.value_or(true));
  spec.bos = spec.find("<s>");
  spec.eos = spec.find("</s>");
  if (source.unknownId >= 0)
    spec.unknown = source.unknownId;
  return spec;
}

} // namespace

TokenizerSpec readGgufTokenizer(const GgufTokenizer &source) {
  const size_t count = source.tokens.size();
  if (count > limits::MaxTokenizerTokens)
    fail("it has more than ", limits::MaxTokenizerTokens, " tokens");
  for (const auto &[key, size] :
       {std::pair{"scores", source.scores.size()}, std::pair{"token_type", source.types.size()}})
    if (size != 0 && size != count)
      fail("tokenizer.ggml.", key, " has ", size, " entries for ", count, " tokens");
  if (source.model != "llama" && source.model != "gpt2")
    fail("tokenizer.ggml.model '", source.model, "' is not supported");

  TokenizerSpec spec = source.model == "llama" ? readScored(source) : readByteLevel(source);
  if (source.bosId >= 0)
    spec.bos = source.bosId;
  if (source.eosId >= 0)
    spec.eos = source.eosId;
  // Old converters gave BOS and EOS the type of any other token.
  for (const int32_t id : {spec.bos, spec.eos})
    if (id >= 0 && id < std::ssize(source.tokens))
      spec.add({.content = source.tokens[id], .id = id, .special = true});
  spec.apply({.addBos = source.addBos});
  return spec;
}

} // namespace ingot
