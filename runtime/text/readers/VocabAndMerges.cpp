// vocab.json and merges.txt, which transformers' slow tokenizers save. How text is split is not in
// them, but follows from the tokenizer's class.
#include "runtime/support/Text.h"
#include "runtime/text/readers/JsonFields.h"
#include "runtime/text/readers/Readers.h"

namespace ingot {
namespace {

std::string_view preTokenizerOf(const std::string &className) {
  if (className == "GPT2Tokenizer" || className == "CodeGenTokenizer" ||
      className == "RobertaTokenizer")
    return "gpt-2";
  if (className == "GPTNeoXTokenizer")
    return "olmo";
  if (className == "Qwen2Tokenizer")
    return "qwen2";
  fail("how it splits text is unknown, as the tokenizer_class in tokenizer_config.json is ",
       className.empty() ? "missing" : quote(className),
       "; Ingot knows GPT2Tokenizer, CodeGenTokenizer, GPTNeoXTokenizer, Qwen2Tokenizer and "
       "RobertaTokenizer. Use "
       "the model's tokenizer.json");
}

std::vector<std::pair<std::string_view, std::string_view>> readMerges(std::string_view text) {
  std::vector<std::pair<std::string_view, std::string_view>> merges;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r'))
      line.remove_suffix(1);
    if (!line.empty() && !line.starts_with("#version"))
      merges.push_back(splitMerge(line));
  }
  return merges;
}

/// merges.txt states no length, so a cut shows only as tokens that nothing leads to.
void checkComplete(const TokenizerSpec &spec, size_t merges) {
  // Real vocabularies have up to a few hundred such tokens, beside those for bytes.
  const size_t expected = spec.tokens.size() - std::min<size_t>(spec.tokens.size(), 256 + 1024);
  if (merges == 0 || merges < expected)
    fail("merges.txt is truncated: it has ", merges, " merges for ", spec.tokens.size(), " tokens");
}

void addRobertaTokens(TokenizerSpec &spec) {
  for (const std::string name : {"<s>", "</s>", "<pad>", "<unk>", "<mask>"}) {
    if (spec.find(name) == blob::NoToken)
      fail("it lacks the token ", quote(name));
    spec.add(
        {.content = name, .id = spec.find(name), .special = true, .stripLeft = name == "<mask>"});
  }
  spec.bos = spec.find("<s>");
  spec.eos = spec.find("</s>");
  spec.options |= blob::AddBos;
  spec.frames = Frames::ofRoberta(spec.bos, spec.eos);
}

} // namespace

TokenizerSpec readVocabAndMerges(const nlohmann::json &vocab, std::string_view merges,
                                 const TokenizerOptions &options) {
  if (!vocab.is_object())
    fail("the vocabulary is not a JSON object");
  if (options.addPrefixSpace)
    fail("add_prefix_space is not supported with byte-level BPE");
  TokenizerSpec spec;
  applyPreTokenizer(spec, preTokenizerOf(options.className));
  const auto pairs = readMerges(merges);
  readVocab(spec, vocab, /*byteFallback=*/false, pairs);
  checkComplete(spec, pairs.size());
  if (options.className == "RobertaTokenizer") {
    addRobertaTokens(spec);
    return spec;
  }
  // All the other classes default to it.
  spec.eos = spec.find("<|endoftext|>");
  if (spec.eos != blob::NoToken)
    spec.add({.content = "<|endoftext|>", .id = spec.eos, .special = true});
  return spec;
}

} // namespace ingot
