// The tokenizer in a GGUF file, which names its pre-tokenizer instead of describing it.
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"
#include "runtime/text/encode/TurnMarkers.h"
#include "runtime/text/encode/Unicode.h"
#include "runtime/text/readers/Readers.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr const char *WayOut = "; give the model's tokenizer.json with --tokenizer-path";

std::string_view preTokenizerOf(const GgufTokenizer &source) {
  if (source.model == "gemma4")
    return source.model;
  // Granite has Refact's vocabulary, by which the converter knows it, but leaves digits together.
  if (source.architecture.starts_with("granite") && source.preTokenizer == "refact")
    return "gpt-2";
  const std::string_view inferred = inferPreTokenizer(source);
  return inferred.empty() ? source.preTokenizer : inferred;
}

void mergeAsListed(TokenizerSpec &spec, const GgufTokenizer &source) {
  for (TokenizerSpec::Token &token : spec.tokens)
    token.rules.clear();
  std::vector<std::pair<std::string_view, std::string_view>> merges;
  merges.reserve(source.merges.size());
  for (const std::string &merge : source.merges)
    merges.push_back(splitMerge(merge));
  addMerges(spec, std::vector<std::string_view>(source.tokens.begin(), source.tokens.end()),
            merges);
}

PieceType typeOf(const GgufTokenizer &source, size_t id) {
  return id < source.types.size() ? PieceType{source.types[id]} : guessPieceType(source.tokens[id]);
}

/// A converter that had only a tokenizer.json gives every piece the same score. Added tokens may
/// have another, so only pieces that merging can make count.
bool hasFlatScores(const GgufTokenizer &source) {
  std::vector<float> scores;
  for (size_t id = 0; id < std::min(source.scores.size(), source.tokens.size()); ++id)
    if (typeOf(source, id) == PieceType::Normal)
      scores.push_back(source.scores[id]);
  return std::ranges::adjacent_find(scores, std::not_equal_to()) == scores.end();
}

TokenizerSpec readMerged(const GgufTokenizer &source) {
  TokenizerSpec spec;
  if (const std::string_view name = preTokenizerOf(source); name.empty())
    fail("tokenizer.ggml.pre is missing, and the tokens do not show how to split text", WayOut);
  else if (!applyPreTokenizer(spec, name))
    fail("tokenizer.ggml.pre ", quote(name), " is not supported", WayOut);
  if (source.nfc)
    spec.options = *source.nfc ? spec.options | blob::Nfc : spec.options & ~blob::Nfc;
  if (source.addSpacePrefix.value_or(false))
    fail("tokenizer.ggml.add_space_prefix is not supported with merges", WayOut);

  for (int32_t id = 0; id < std::ssize(source.tokens); ++id) {
    const auto type = source.types.empty() ? PieceType::Normal : PieceType{source.types[id]};
    TokenizerSpec::Token &token = spec.token(id);
    if (type == PieceType::Normal || type == PieceType::Byte)
      token = (spec.options & blob::Characters) != 0
                  ? characterToken(source.tokens[id], /*byteFallback=*/true)
                  : byteLevelToken(source.tokens[id]);
    else if (type != PieceType::Unused)
      spec.add({.content = source.tokens[id], .id = id, .special = type != PieceType::UserDefined});
  }

  if (source.merges.empty())
    fail("tokenizer.ggml.merges is missing", WayOut);
  mergeAsListed(spec, source);
  return spec;
}

TokenizerSpec readScored(const GgufTokenizer &source) {
  if (source.scores.empty() && source.merges.empty())
    fail("tokenizer.ggml.scores is missing", WayOut);
  const bool isFlat = hasFlatScores(source);
  std::vector<int32_t> userDefined;
  std::vector<Piece> pieces;
  pieces.reserve(source.tokens.size());
  for (size_t id = 0; id < source.tokens.size(); ++id) {
    const std::string &text = source.tokens[id];
    PieceType type = typeOf(source, id);
    // Unlike SentencePiece, llama.cpp cuts these out before it touches the spaces. Those that are
    // spelled with U+2581 are then reached by merging.
    if (type == PieceType::UserDefined) {
      userDefined.push_back(static_cast<int32_t>(id));
      type = text.find(unicode::SpaceMark) == std::string::npos ? PieceType::Unused
                                                                : PieceType::Normal;
    }
    // Trainers number the pieces in the order in which they merge.
    pieces.push_back({text, isFlat ? -static_cast<float>(id) : source.scores[id], type});
  }
  TokenizerSpec spec = specFromPieces(pieces, source.addSpacePrefix.value_or(true));
  if (isFlat && !source.merges.empty())
    mergeAsListed(spec, source);
  for (const int32_t id : userDefined)
    spec.add({.content = source.tokens[id], .id = id});
  spec.bos = spec.find("<s>");
  spec.eos = spec.find("</s>");
  if (source.unknownId >= 0)
    spec.unknown = source.unknownId;
  return spec;
}

/// Cuts out the tokens that are not of the vocabulary proper.
void addMarkedTokens(TokenizerSpec &spec, const GgufTokenizer &source) {
  for (int32_t id = 0; id < std::ssize(source.tokens); ++id) {
    const PieceType type = typeOf(source, id);
    if (type == PieceType::Normal)
      continue;
    spec.token(id) = {};
    std::string content = source.tokens[id];
    if (source.model == "bert" && content.starts_with(unicode::SpaceMark))
      content.erase(0, unicode::SpaceMark.size());
    if (type != PieceType::Unused)
      spec.add({.content = content,
                .id = id,
                .special = type != PieceType::UserDefined,
                .normalized = type == PieceType::UserDefined});
  }
}

/// The converter writes U+2581 before the tokens that start a word, and drops "##" from the others.
TokenizerSpec readWordPieces(const GgufTokenizer &source) {
  std::vector<std::string> texts;
  std::ranges::transform(source.tokens, std::back_inserter(texts), unicode::marksToSpaces);
  // Older files do not say, but only a vocabulary that keeps capitals has a token for one.
  const bool lowers = source.lowersCase.value_or(std::ranges::count(texts, " A") == 0);
  TokenizerSpec spec{.options = bertNormalization(lowers, source.stripsAccents.value_or(lowers)) |
                                blob::AddBos};
  setWordPieces(spec, texts);
  addMarkedTokens(spec, source);
  spec.unknown = source.unknownId;
  return spec;
}

TokenizerSpec readUnigrams(const GgufTokenizer &source) {
  if (source.scores.empty())
    fail("tokenizer.ggml.scores is missing", WayOut);
  if (!source.addSpacePrefix.value_or(true))
    fail("Unigram without tokenizer.ggml.add_space_prefix is not supported", WayOut);
  std::vector<std::pair<std::string_view, double>> pieces;
  pieces.reserve(source.tokens.size());
  for (size_t id = 0; id < source.tokens.size(); ++id)
    pieces.emplace_back(source.tokens[id],
                        typeOf(source, id) == PieceType::Normal ? source.scores[id] : 0);
  TokenizerSpec spec{.options = blob::SpaceAtStart | blob::SpaceAfterAdded | blob::StripFirstSpace,
                     .splits = {" [^ ]*"},
                     .characterMap = source.characterMap};
  spec.setOption(blob::SplitAtWhiteSpace, source.squeezesSpaces.value_or(true));
  setUnigrams(spec, pieces, source.unknownId);
  addMarkedTokens(spec, source);
  return spec;
}

TokenizerSpec readByModel(const GgufTokenizer &source) {
  if (source.model == "llama")
    return readScored(source);
  if (source.model == "gpt2" || source.model == "gemma4")
    return readMerged(source);
  if (source.model == "bert")
    return readWordPieces(source);
  if (source.model == "t5")
    return readUnigrams(source);
  fail("tokenizer.ggml.model ", quote(source.model),
       " is not supported; only llama, gpt2, gemma4, bert and t5 are. To run the model on token "
       "ids, remove the key");
}

/// Phi-3's added tokens swallow the white space after them, which GGUF has no field for.
void restorePhi3Stripping(TokenizerSpec &spec, const GgufTokenizer &source) {
  const std::string name = lowerCase(source.modelName);
  const bool isPhi3 = source.architecture == "phi3" || name.find("phi-3") != std::string::npos ||
                      name.find("phi3") != std::string::npos;
  if (!isPhi3 || source.model != "llama")
    return;
  for (auto &[id, added] : spec.added)
    if (added.content != "<unk>" && added.content != "<s>" && added.content != "<|endoftext|>")
      added.options |= blob::StripRight;
}

} // namespace

bool lacksMergeOrder(const GgufTokenizer &source) {
  return source.model == "llama" && source.merges.empty() && hasFlatScores(source);
}

TokenizerSpec readGgufTokenizer(const GgufTokenizer &source) {
  const size_t count = source.tokens.size();
  if (count > limits::MaxTokenizerTokens)
    fail("it has more than ", limits::MaxTokenizerTokens, " tokens");
  for (const auto &[key, size] :
       {std::pair{"scores", source.scores.size()}, std::pair{"token_type", source.types.size()}})
    if (size != 0 && size != count)
      fail("tokenizer.ggml.", key, " has ", size, " entries for ", count, " tokens");
  TokenizerSpec spec = readByModel(source);
  if (source.bosId >= 0)
    spec.bos = source.bosId;
  if (source.eosId >= 0)
    spec.eos = source.eosId;
  // Old converters gave these the type of any other token.
  for (int32_t id = 0; id < std::ssize(source.tokens); ++id)
    if ((id == spec.bos || id == spec.eos || isTurnMarker(source.tokens[id])) &&
        spec.tokens[id].kind != blob::TokenKind::Control)
      spec.add({.content = source.tokens[id], .id = id, .special = true});
  restorePhi3Stripping(spec, source);
  return spec;
}

} // namespace ingot
