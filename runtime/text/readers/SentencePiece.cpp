// tokenizer.model as SentencePiece writes it: a protocol buffer, of which few fields matter here.
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/text/readers/Readers.h"

#include <algorithm>
#include <bit>

namespace ingot {
namespace {

/// Walks the fields of one message.
class Fields {
public:
  explicit Fields(std::string_view message) : rest(message) {}

  bool next() {
    if (rest.empty())
      return false;
    const uint64_t key = varint();
    number = key >> 3;
    integer = 0;
    bytes = {};
    switch (key & 7) {
    case 0:
      integer = varint();
      break;
    case 1:
      take(8);
      break;
    case 2:
      bytes = take(varint());
      break;
    case 5:
      for (int shift = 0; shift < 32; shift += 8)
        integer |= uint64_t{static_cast<uint8_t>(take(1)[0])} << shift;
      break;
    default:
      damaged();
    }
    return true;
  }

  uint64_t number = 0;
  uint64_t integer = 0;
  std::string_view bytes;

private:
  [[noreturn]] static void damaged() { fail("the SentencePiece model is truncated or damaged"); }

  std::string_view take(uint64_t size) {
    if (size > rest.size())
      damaged();
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1)[0]);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80)
        return value;
    }
    damaged();
  }

  std::string_view rest;
};

// Field numbers, from sentencepiece_model.proto.
enum ModelField { Pieces = 1, Trainer = 2, Normalizer = 3, Denormalizer = 5 };
enum PieceField { Text = 1, Score = 2, Type = 3 };
enum TrainerField { ModelType = 3, SpaceAsSuffix = 24, BosPiece = 46, EosPiece = 47 };
enum NormalizerField { Name = 1, CharacterMap, DummyPrefix, RemoveExtraSpaces, EscapeSpaces };

constexpr uint64_t BpeModel = 2;

std::optional<Fields> findField(std::string_view message, uint64_t number) {
  std::optional<Fields> last;
  for (Fields field(message); field.next();)
    if (field.number == number)
      last = field;
  return last;
}

uint64_t integerField(std::string_view message, uint64_t number, uint64_t absent) {
  const auto field = findField(message, number);
  return field ? field->integer : absent;
}

std::string_view bytesField(std::string_view message, uint64_t number,
                            std::string_view absent = {}) {
  const auto field = findField(message, number);
  return field ? field->bytes : absent;
}

std::vector<Piece> readPieces(std::string_view model) {
  std::vector<Piece> pieces;
  for (Fields field(model); field.next();) {
    if (field.number != Pieces)
      continue;
    if (pieces.size() == limits::MaxTokenizerTokens)
      fail("it has more than ", limits::MaxTokenizerTokens, " tokens");
    const auto score = static_cast<uint32_t>(integerField(field.bytes, Score, 0));
    const auto type = static_cast<PieceType>(integerField(field.bytes, Type, 1));
    if (type == PieceType::Unused)
      fail("SentencePiece's UNUSED pieces are not supported");
    pieces.push_back({bytesField(field.bytes, Text), std::bit_cast<float>(score), type});
  }
  return pieces;
}

} // namespace

bool isSentencePiece(std::string_view bytes) {
  // The first field is a piece, whose first field is its text.
  return bytes.size() > 2 && bytes[0] == '\n' && bytes[2] == '\n';
}

TokenizerSpec readSentencePiece(std::string_view bytes) {
  const std::string_view trainer = bytesField(bytes, Trainer);
  const auto normalizerField = findField(bytes, Normalizer);
  if (!normalizerField)
    fail("the SentencePiece model is truncated: it has no normalizer_spec");
  const std::string_view normalizer = normalizerField->bytes;

  if (integerField(trainer, ModelType, 1) != BpeModel)
    fail("the SentencePiece model_type is not BPE, the only one supported");
  if (integerField(trainer, SpaceAsSuffix, 0) != 0)
    fail("SentencePiece's treat_whitespace_as_suffix is not supported");
  if (!bytesField(normalizer, CharacterMap).empty())
    fail("SentencePiece's normalization rule '", bytesField(normalizer, Name).substr(0, 80),
         "' is not supported");
  if (!bytesField(bytesField(bytes, Denormalizer), CharacterMap).empty())
    fail("SentencePiece's denormalizer_spec is not supported");
  if (integerField(normalizer, EscapeSpaces, 1) == 0)
    fail("SentencePiece's escape_whitespaces=false is not supported");

  TokenizerSpec spec =
      specFromPieces(readPieces(bytes), integerField(normalizer, DummyPrefix, 1) != 0);
  if (integerField(normalizer, RemoveExtraSpaces, 1) != 0)
    spec.options |= blob::SqueezeSpaces | blob::StripFirstSpace;
  spec.bos = spec.find(bytesField(trainer, BosPiece, "<s>"));
  spec.eos = spec.find(bytesField(trainer, EosPiece, "</s>"));
  return spec;
}

} // namespace ingot
