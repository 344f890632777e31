#include "runtime/text/TokenizerCompiler.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/support/MappedFile.h"
#include "runtime/support/Text.h"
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
  if (start != std::string_view::npos && text[start] == '{')
    return readTokenizerJson(text);
  if (isSentencePiece(bytes))
    return readSentencePiece(bytes);
  if (isTiktoken(text))
    return readTiktoken(text);
  fail("it is not a tokenizer.json, a SentencePiece or tiktoken tokenizer.model, or a "
       "tokenizer.bin");
}

template <typename Read>
std::string compile(std::string_view sourceName, Read read) {
  try {
    return read().serialize();
  } catch (const Error &error) {
    fail(sourceName, ": ", error.what());
  }
}

} // namespace

std::string compileTokenizer(std::string_view bytes, std::string_view sourceName,
                             const TokenizerOptions &options) {
  return compile(sourceName, [&] {
    TokenizerSpec spec = readByContent(bytes);
    spec.apply(options);
    return spec;
  });
}

std::string compileTokenizer(const GgufTokenizer &source, std::string_view sourceName) {
  return compile(sourceName, [&] { return readGgufTokenizer(source); });
}

std::optional<std::filesystem::path> findTokenizerFile(const std::filesystem::path &folder) {
  for (const char *name : {"tokenizer.json", "tokenizer.model", "tokenizer.bin"})
    if (std::filesystem::exists(folder / name))
      return folder / name;
  return std::nullopt;
}

std::string compileTokenizerFile(const std::filesystem::path &path) {
  const auto found = std::filesystem::is_directory(path) ? findTokenizerFile(path) : path;
  if (!found)
    fail(path.string(), " has no tokenizer.json, tokenizer.model or tokenizer.bin");
  const MappedFile file(*found);
  // A file under another name is a guest in its folder, whose configuration is not about it.
  const bool configured = found->stem() == "tokenizer" && found->extension() != ".bin";
  return compileTokenizer(file.bytes(), found->string(),
                          configured ? readTokenizerOptions(found->parent_path())
                                     : TokenizerOptions());
}

} // namespace ingot
