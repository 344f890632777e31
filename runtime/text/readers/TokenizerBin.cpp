// tokenizer.bin: a SentencePiece vocabulary as records of f32 score, u32 size and bytes. Before
// them, llama2.c writes the longest size; ExecuTorch writes the count, BOS, EOS and that size.
#include "runtime/support/Bytes.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/text/readers/Readers.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr size_t Llama2Tokens = 32'000;

template <typename T>
T wordAt(std::string_view bytes, size_t index) {
  return load<T>(&bytes[4 * index]);
}

/// Nothing unless the records end with the file, and the longest is as the header says.
std::optional<std::vector<Piece>> readRecords(std::string_view bytes, size_t headerWords) {
  const auto statedLongest = wordAt<uint32_t>(bytes, headerWords - 1);
  bytes.remove_prefix(4 * headerWords);
  std::vector<Piece> pieces;
  size_t longest = 0;
  while (bytes.size() >= 8 && pieces.size() < limits::MaxTokenizerTokens) {
    const size_t size = wordAt<uint32_t>(bytes, 1);
    if (size == 0 || size > bytes.size() - 8)
      return std::nullopt;
    std::string_view text = bytes.substr(8, size);
    if (text == "\n<s>\n" || text == "\n</s>\n")
      text = text.substr(1, size - 2);
    pieces.push_back({text, wordAt<float>(bytes, 0), guessPieceType(text)});
    longest = std::max(longest, size);
    bytes.remove_prefix(8 + size);
  }
  if (!bytes.empty() || longest != statedLongest)
    return std::nullopt;
  return pieces;
}

} // namespace

bool isTokenizerBin(std::string_view bytes) {
  return bytes.size() >= 16 && wordAt<uint32_t>(bytes, 0) <= limits::MaxTokenizerTokens;
}

TokenizerSpec readTokenizerBin(std::string_view bytes) {
  if (const auto pieces = readRecords(bytes, 1)) {
    TokenizerSpec spec = specFromPieces(*pieces, true);
    if (pieces->size() < Llama2Tokens &&
        hasTokensAt(spec, 259, {"  ", " t", "er", "in", " a", "en"}))
      fail("it is truncated: it starts as Llama 2's tokenizer does, but has ", pieces->size(),
           " of its ", Llama2Tokens, " tokens");
    spec.bos = spec.find("<s>");
    spec.eos = spec.find("</s>");
    return spec;
  }

  auto pieces = readRecords(bytes, 4);
  const size_t count = wordAt<uint32_t>(bytes, 0);
  // ExecuTorch can put a <pad> first, leaving the header as it was; the last record is then unread.
  const bool padded = pieces && pieces->size() == count + 1 && pieces->front().text == "<pad>";
  if (!pieces || (pieces->size() != count && !padded))
    fail("it is truncated, or is neither llama2.c's tokenizer.bin nor ExecuTorch's");
  if (padded)
    pieces->front().type = PieceType::Control;
  pieces->resize(count);
  TokenizerSpec spec = specFromPieces(*pieces, true);
  spec.bos = padded ? spec.find("<s>") : wordAt<int32_t>(bytes, 1);
  spec.eos = padded ? spec.find("</s>") : wordAt<int32_t>(bytes, 2);
  return spec;
}

} // namespace ingot
