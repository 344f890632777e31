// The vocabularies of WordPiece and Unigram, whichever file they come from.
#include "runtime/support/Error.h"
#include "runtime/support/Text.h"
#include "runtime/text/encode/Unicode.h"
#include "runtime/text/readers/Readers.h"

#include <algorithm>
#include <unordered_map>

namespace ingot {
namespace {

/// Where two have the same text, the later id wins.
void setTokens(TokenizerSpec &spec, std::span<const std::string> texts) {
  std::unordered_map<std::string_view, int32_t> ids;
  for (int32_t id = 0; id < std::ssize(texts); ++id) {
    spec.token(id).text = texts[id];
    ids[texts[id]] = id;
  }
  for (const auto &[text, id] : ids)
    if (!text.empty())
      spec.token(id).kind = blob::TokenKind::Normal;
}

} // namespace

std::string wordPieceText(std::string_view spelling, std::string_view prefix) {
  if (spelling.starts_with(prefix) && spelling != prefix)
    return std::string(spelling.substr(prefix.size()));
  return spelling.empty() ? "" : concat(" ", spelling);
}

uint32_t bertNormalization(bool lowersCase, bool stripsAccents) {
  return blob::DropControls | blob::SpaceAroundHan | (lowersCase ? blob::LowerCase : 0U) |
         (stripsAccents ? blob::StripAccents : 0U);
}

void setWordPieces(TokenizerSpec &spec, std::span<const std::string> texts) {
  spec.options |= blob::WordPiece | blob::SplitAtWhiteSpace | blob::StripFirstSpace;
  spec.longestWord = 100;
  setTokens(spec, texts);
}

void setUnigrams(TokenizerSpec &spec, std::span<const std::pair<std::string_view, double>> pieces,
                 int32_t unknown) {
  if (unknown < 0 || unknown >= std::ssize(pieces))
    fail("it has no token for what is unknown");
  spec.options |= blob::Unigram | blob::Characters;
  std::vector<std::string> texts;
  for (const auto &[spelling, score] : pieces) {
    texts.push_back(unicode::marksToSpaces(spelling));
    spec.scores.push_back(score);
  }
  setTokens(spec, texts);
  constexpr double UnknownPenalty = 10;
  spec.unknown = unknown;
  spec.scores[unknown] = std::ranges::min(spec.scores) - UnknownPenalty;
}

TokenizerSpec readVocabText(std::string_view text, const TokenizerOptions &options) {
  const bool isMpNets = options.className == "MPNetTokenizer";
  if (!isMpNets && !options.className.empty() && options.className != "BertTokenizer" &&
      options.className != "DistilBertTokenizer")
    fail("how it splits text is unknown, as the tokenizer_class in tokenizer_config.json is ",
         quote(options.className),
         "; Ingot knows BertTokenizer, DistilBertTokenizer and MPNetTokenizer. Use the model's "
         "tokenizer.json");
  std::vector<std::string> texts;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r'))
      line.remove_suffix(1);
    texts.push_back(wordPieceText(line, "##"));
  }
  TokenizerSpec spec{.options = bertNormalization(true, true)};
  setWordPieces(spec, texts);

  const auto control = [&](const std::string &given, const char *usual) {
    const std::string name = given.empty() ? usual : given;
    const int32_t id = spec.find(name);
    if (id == blob::NoToken)
      fail("it lacks the token ", quote(name));
    spec.add({.content = name, .id = id, .special = true});
    return id;
  };
  spec.unknown = control(options.unknownToken, "[UNK]");
  spec.bos = control(options.openingToken, isMpNets ? "<s>" : "[CLS]");
  spec.options |= blob::AddBos;
  const int32_t separator = control(options.separatorToken, isMpNets ? "</s>" : "[SEP]");
  spec.frames =
      isMpNets ? Frames::ofRoberta(spec.bos, separator) : Frames::ofBert(spec.bos, separator);
  for (const char *name : {"[PAD]", "[MASK]", "<pad>", "<mask>"})
    if (isMpNets == (name[0] == '<') && spec.find(name) != blob::NoToken)
      control("", name);
  return spec;
}

} // namespace ingot
