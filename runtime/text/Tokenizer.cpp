#include "runtime/text/Tokenizer.h"

#include "runtime/text/StopTokens.h"
#include "runtime/text/encode/Encoder.h"
#include "runtime/text/encode/Unicode.h"

#include <algorithm>

namespace ingot {
namespace {

/// Embeddings are padded to a multiple of at most this many rows.
constexpr int64_t MaxPadding = 1024;

constexpr std::string_view Replacement = "\xEF\xBF\xBD";

bool isOrdinary(const TokenizerTables &tables, int32_t id) {
  return id < tables.size() &&
         (tables.kind(id) == blob::TokenKind::Normal || tables.kind(id) == blob::TokenKind::Byte);
}

/// How many bytes at the start of `bytes`, which is no valid character, could still begin one.
size_t unfinishedSize(std::string_view bytes) {
  const auto couldFinish = [](std::string_view start) {
    // The second byte of a character is in a range that has one of these as an end.
    return std::ranges::any_of(std::array{"\x80\x80\x80", "\xBF\x80\x80"}, [&](const char *rest) {
      return unicode::firstCharacter(std::string(start) + rest).size > start.size();
    });
  };
  size_t size = 0;
  while (size < bytes.size() && couldFinish(bytes.substr(0, size + 1)))
    ++size;
  return size;
}

} // namespace

Tokenizer::Tokenizer(std::string_view blob) : tables(std::make_shared<TokenizerTables>(blob)) {}

std::vector<int32_t> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  const Origin origin = options.parseSpecial ? Origin::Template : Origin::Message;
  std::vector<int32_t> ids = encodeText(*tables, MarkedText(text, origin));
  const int32_t opening = tables->header.opening;
  if (options.addBos && addsBos() && (ids.empty() || ids[0] != opening))
    ids.insert(ids.begin(), opening);
  return ids;
}

std::vector<int32_t> Tokenizer::encode(const MarkedText &text) const {
  return encodeText(*tables, text);
}

std::string Tokenizer::decode(std::span<const int32_t> ids) const {
  StreamDecoder decoder(*this);
  std::string text;
  for (const int32_t id : ids)
    text += decoder.push(id);
  return text + decoder.finish();
}

std::string_view Tokenizer::piece(int32_t id) const {
  return id >= 0 && id < vocabSize() ? tables->text(id) : std::string_view();
}

bool Tokenizer::isControl(int32_t id) const {
  return id >= 0 && id < vocabSize() && tables->kind(id) == blob::TokenKind::Control;
}

std::optional<int32_t> Tokenizer::findAddedToken(std::string_view spelling) const {
  for (const auto *set : {&tables->rawAdded, &tables->normalizedAdded})
    for (const TokenizerTables::Added &added : set->tokens)
      if (added.pattern == spelling || piece(added.id) == spelling)
        return added.id;
  return std::nullopt;
}

int32_t Tokenizer::vocabSize() const { return tables->size(); }
int32_t Tokenizer::bosId() const { return tables->header.bos; }
int32_t Tokenizer::eosId() const { return tables->header.eos; }
bool Tokenizer::addsBos() const { return tables->has(blob::AddBos); }
bool Tokenizer::lowersCase() const { return tables->has(blob::LowerCase); }

std::vector<int32_t> Tokenizer::stopIds() const { return findStopIds(*this); }

void Tokenizer::checkBelongsTo(int64_t modelVocabSize, const Tokenizer *embedded,
                               std::string_view sourceName) const {
  // Fine-tunes often add a padding token that the embedding has no row for.
  int64_t needed = vocabSize();
  while (needed > std::max(bosId(), eosId()) + 1 && !isOrdinary(*tables, needed - 1))
    --needed;
  const int64_t padding = modelVocabSize - vocabSize();
  const bool tooSmall = embedded == nullptr && padding > std::min<int64_t>(MaxPadding, vocabSize());
  if (needed > modelVocabSize || tooSmall)
    fail(sourceName, " does not belong to this model: it has ", vocabSize(),
         " tokens, and the model has ", modelVocabSize);
  if (const auto id = embedded ? firstDifference(*embedded) : std::nullopt)
    fail(sourceName, " does not belong to this model: its token ", *id,
         " differs from that of the model's own tokenizer");
}

std::optional<int32_t> Tokenizer::firstDifference(const Tokenizer &other) const {
  // Formats disagree on the names of added tokens, on which tokens those are, and on U+2581 in
  // them.
  for (int32_t id = 0; id < std::max(vocabSize(), other.vocabSize()); ++id)
    if ((isOrdinary(*tables, id) || isOrdinary(*other.tables, id)) &&
        unicode::marksToSpaces(piece(id)) != unicode::marksToSpaces(other.piece(id)))
      return id;
  return std::nullopt;
}

StreamDecoder::StreamDecoder(Tokenizer tokenizer) : tokenizer(std::move(tokenizer)) {}

std::string StreamDecoder::push(int32_t id) {
  std::string_view piece = tokenizer.piece(id);
  if (piece.empty() || tokenizer.isControl(id))
    return {};
  if (atStart && piece[0] == ' ' && tokenizer.tables->has(blob::StripFirstSpace))
    piece.remove_prefix(1);
  atStart = atStart && piece.empty() && tokenizer.tables->has(blob::SqueezeSpaces);

  pending += piece;
  std::string text;
  std::string_view rest = pending;
  while (true) {
    const size_t valid = unicode::validPrefixSize(rest);
    text += rest.substr(0, valid);
    rest.remove_prefix(valid);
    const size_t unfinished = unfinishedSize(rest);
    if (unfinished == rest.size())
      break;
    text += Replacement;
    rest.remove_prefix(std::max<size_t>(unfinished, 1));
  }
  pending.erase(0, pending.size() - rest.size());
  return text;
}

std::string StreamDecoder::flush() {
  std::string text(pending.empty() ? "" : Replacement);
  pending.clear();
  return text;
}

std::string StreamDecoder::finish() {
  atStart = true;
  return flush();
}

} // namespace ingot
