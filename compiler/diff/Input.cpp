#include "compiler/diff/Input.h"

#include "runtime/support/Error.h"
#include "runtime/support/TokenIds.h"
#include "runtime/text/Tokenizer.h"

#include <random>

namespace ingot::diff {
namespace {

constexpr std::string_view Passage =
    "The foundry stood where the river left the hills, because the wheel that worked its bellows "
    "needed a fall of water. Every morning the first person to arrive opened the sluice, raked out "
    "the furnace and laid a new fire. By noon the metal was ready to pour. The moulds were made of "
    "damp sand, pressed around a wooden pattern, and each could be used only once: to get the "
    "casting out, one had to break the mould.\n\n"
    "An apprentice asked why the pattern was always a little larger than the part. \"Iron shrinks "
    "as it cools,\" the moulder said, \"by about one part in a hundred. If you want a bar of 200 "
    "millimetres, you must carve one of 202.\" The apprentice wrote this down, and that evening "
    "she "
    "measured every casting in the yard. Most agreed with the rule. The thick ones did not, and it "
    "took her three more years to understand why.\n\n"
    "Much later, when the works belonged to her, she used to tell visitors that";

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

std::vector<int32_t> tokensOf(const Input &input, const ModelFile &model,
                              const Checkpoint &checkpoint) {
  const IngotManifest &manifest = model.manifest();
  const std::string_view tokenizer = tokenizerOf(model, checkpoint);
  std::string origin = "the tokenizer";
  std::vector<int32_t> ids;
  if (!input.tokensPath.empty()) {
    origin = input.tokensPath;
    ids = readIds(origin);
  } else if (!input.prompt && input.textPath.empty()) {
    ids = defaultTokens(tokenizer, manifest.vocab_size, manifest.context_length);
  } else if (tokenizer.empty()) {
    fail("the model has no tokenizer to read text with; give --tokenizer-path or --tokens");
  } else {
    origin = input.prompt ? "--prompt" : input.textPath;
    ids = encode(tokenizer, input.prompt ? *input.prompt : readTextFile(origin));
  }

  if (ids.empty())
    fail(origin, " gives no tokens");
  if (ids.size() > manifest.context_length)
    fail(origin, " gives ", ids.size(), " tokens, but the context of ", model.name(), " is ",
         manifest.context_length);
  for (const int32_t id : ids)
    if (id < 0 || static_cast<uint32_t>(id) >= manifest.vocab_size)
      fail(origin, " gives the token ", id, ", but the vocabulary has ", manifest.vocab_size);
  return ids;
}

} // namespace ingot::diff
