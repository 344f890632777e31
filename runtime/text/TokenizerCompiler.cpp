#include "runtime/text/TokenizerCompiler.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/support/MappedFile.h"
#include "runtime/support/Text.h"
#include "runtime/text/readers/JsonFields.h"
#include "runtime/text/readers/Readers.h"

namespace ingot {
namespace {

TokenizerSpec readByContent(std::string_view bytes) {
  if (bytes.size() > limits::MaxTokenizerFileBytes)
    fail("it is larger than the limit for a tokenizer, ", limits::MaxTokenizerFileBytes >> 20,
         " MiB");
  if (bytes.empty())
    fail("the file is empty");
  if (isLfsPointer(bytes))
    fail("it is a Git LFS pointer, not the tokenizer; run 'git lfs pull'");
  if (isTokenizerBin(bytes))
    return readTokenizerBin(bytes);

  const std::string_view text = withoutByteOrderMark(bytes);
  const size_t start = text.find_first_not_of(" \t\r\n");
  if (start != std::string_view::npos && text[start] == '{') {
    const tokenizer_json::Json root = tokenizer_json::parse(text);
    return isTekken(root) ? readTekken(root) : readTokenizerJson(root);
  }
  if (isSentencePiece(bytes))
    return readSentencePiece(bytes);
  if (isTiktoken(text))
    return readTiktoken(text);
  fail("it is not a tokenizer.json, a tekken.json, a SentencePiece or tiktoken tokenizer.model, or "
       "a "
       "tokenizer.bin");
}

template <typename Read>
std::string compile(std::string_view sourceName, const TokenizerOptions &options, Frames *frames,
                    Read read) {
  try {
    TokenizerSpec spec = read();
    spec.apply(options);
    if (frames != nullptr)
      *frames = spec.frames;
    spec.protectTurnMarkers();
    return spec.serialize();
  } catch (const Error &error) {
    fail(sourceName, ": ", error.what());
  }
}

std::string compileVocabAndMerges(const std::filesystem::path &vocab, Frames *frames) {
  const MappedFile file(vocab);
  const std::string merges = readTextFile(vocab.parent_path() / "merges.txt");
  const TokenizerOptions options = readTokenizerOptions(vocab);
  return compile(concat(vocab.string(), " with merges.txt"), options, frames, [&] {
    return readVocabAndMerges(tokenizer_json::parse(file.bytes()), merges, options);
  });
}

} // namespace

std::string compileTokenizer(std::string_view bytes, std::string_view sourceName,
                             const TokenizerOptions &options) {
  return compile(sourceName, options, nullptr, [&] { return readByContent(bytes); });
}

std::string compileTokenizer(const GgufTokenizer &source, std::string_view sourceName) {
  return compile(sourceName, {.addBos = source.addBos}, nullptr,
                 [&] { return readGgufTokenizer(source); });
}

std::optional<std::filesystem::path> findTokenizerFile(const std::filesystem::path &folder) {
  for (const char *name : {"tokenizer.json", "tokenizer.model", "tekken.json", "tokenizer.model.v7",
                           "tokenizer.model.v3", "vocab.json", "vocab.txt", "tokenizer.bin"})
    if (std::filesystem::path file = folder / name;
        exists(file) && (file.filename() != "vocab.json" || exists(folder / "merges.txt")))
      return file;
  return std::nullopt;
}

std::string compileTokenizerFile(const std::filesystem::path &path, Frames *frames) {
  const auto found = std::filesystem::is_directory(path) ? findTokenizerFile(path) : path;
  if (!found)
    fail(path.string(),
         " has no tokenizer.json, tokenizer.model, tekken.json, tokenizer.bin, vocab.txt, or "
         "vocab.json with merges.txt");
  if (found->filename() == "vocab.json" || found->filename() == "merges.txt")
    return compileVocabAndMerges(found->parent_path() / "vocab.json", frames);
  if (found->filename() == "vocab.txt") {
    const TokenizerOptions options = readTokenizerOptions(*found);
    return compile(found->string(), options, frames,
                   [&] { return readVocabText(readTextFile(*found), options); });
  }
  const MappedFile file(*found);
  // A file under another name is a guest in its folder, whose configuration is not about it.
  const bool configured = found->stem() == "tokenizer" && found->extension() != ".bin";
  return compile(found->string(), configured ? readTokenizerOptions(*found) : TokenizerOptions(),
                 frames, [&] { return readByContent(file.bytes()); });
}

} // namespace ingot
