#include "compiler/diff/Input.h"

#include "runtime/support/Error.h"
#include "runtime/support/TokenIds.h"
#include "runtime/text/Tokenizer.h"

#include "compiler/format/Passage.h"
#include "llvm/ADT/StringExtras.h"
#include <random>

namespace ingot::diff {
namespace {

constexpr size_t RandomTokens = 256;

std::vector<int32_t> encode(std::string_view tokenizer, std::string_view text) {
  return Tokenizer(tokenizer).encode(text, {.parseSpecial = true});
}

std::vector<int32_t> defaultTokens(std::string_view tokenizer, uint32_t vocabSize, size_t context) {
  std::vector<int32_t> ids;
  if (tokenizer.empty())
    for (std::mt19937 random; ids.size() < RandomTokens;)
      ids.push_back(static_cast<int32_t>(random() % vocabSize));
  else
    ids = encode(tokenizer, Passage);
  ids.resize(std::min(ids.size(), context - context / 4)); // The rest is for the greedy text.
  return ids;
}

} // namespace

std::string_view tokenizerOf(const ModelFile &model, const Checkpoint &checkpoint) {
  return checkpoint.tokenizer.empty() ? model.tokenizer() : checkpoint.tokenizer;
}

std::vector<std::string> textsOf(const Input &input) {
  if (input.prompt)
    return {*input.prompt};
  const bool isGiven = !input.textPath.empty();
  const std::string whole = isGiven ? readTextFile(input.textPath) : std::string(Passage);
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::SplitString(whole, parts, isGiven ? "\r\n" : ".\n");
  std::vector<std::string> texts(parts.begin(), parts.end());
  if (!isGiven)
    texts.push_back(whole);
  return texts;
}

std::vector<int32_t> tokensOf(const Input &input, const ModelFile &model,
                              const Checkpoint &checkpoint) {
  const IngotEntry &entry = model.main().header;
  const std::string_view tokenizer = tokenizerOf(model, checkpoint);
  std::string origin = "the tokenizer";
  std::vector<int32_t> ids;
  if (!input.tokensPath.empty()) {
    origin = input.tokensPath;
    ids = readIds(origin);
  } else if (!input.prompt && input.textPath.empty()) {
    ids = defaultTokens(tokenizer, entry.vocab_size, entry.context_length);
  } else if (tokenizer.empty()) {
    fail("the model has no tokenizer to read text with; give --tokenizer-path or --tokens");
  } else {
    origin = input.prompt ? "--prompt" : input.textPath;
    ids = encode(tokenizer, input.prompt ? *input.prompt : readTextFile(origin));
  }

  if (ids.empty())
    fail(origin, " gives no tokens");
  // Its lines are texts of their own, and the stages need only some of their tokens.
  if (!checkpoint.config.hasLogits() && !input.textPath.empty())
    ids.resize(std::min<size_t>(ids.size(), entry.context_length));
  if (ids.size() > entry.context_length)
    fail(origin, " gives ", ids.size(), " tokens, but the context of ", model.name(), " is ",
         entry.context_length);
  for (const int32_t id : ids)
    if (id < 0 || static_cast<uint32_t>(id) >= entry.vocab_size)
      fail(origin, " gives the token ", id, ", but the vocabulary has ", entry.vocab_size);
  return ids;
}

} // namespace ingot::diff
