// Against what tokenizers, sentencepiece, tiktoken and transformers gave; see scripts/fixtures.
#include "runtime/text/ChatTemplate.h"
#include "test/runtime/text/Fixtures.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace ingot::testing {
namespace {

using Json = nlohmann::json;

std::vector<Json> readLines(const std::string &name) {
  std::ifstream file(INGOT_FIXTURES "/" + name);
  std::vector<Json> lines;
  for (std::string line; std::getline(file, line);)
    lines.push_back(Json::parse(line));
  return lines;
}

void expectAsReference(const Tokenizer &tokenizer, const std::string &name) {
  static const std::vector<Json> Cases = readLines("tokenizers/expected.jsonl");
  int count = 0;
  for (const Json &each : Cases) {
    if (each[0] != name)
      continue;
    SCOPED_TRACE(each.dump());
    const Ids ids = each[3];
    EXPECT_EQ(tokenizer.encode(each[1].get<std::string>(), {.parseSpecial = each[2]}), ids);
    EXPECT_EQ(tokenizer.decode(ids), each[4].get<std::string>());
    ++count;
  }
  EXPECT_GT(count, 20) << name;
}

/// The fields that llama.cpp's converter writes for a byte-level tokenizer.json.
GgufTokenizer asGguf(const std::string &name, const std::string &pre) {
  const Json root = Json::parse(tokenizerFile(name));
  GgufTokenizer gguf{.model = "gpt2", .preTokenizer = pre};
  gguf.tokens.resize(root["model"]["vocab"].size());
  gguf.types.assign(gguf.tokens.size(), 1);
  for (const auto &entry : root["model"]["vocab"].items())
    gguf.tokens[entry.value().get<size_t>()] = entry.key();
  gguf.bosId = static_cast<int32_t>(gguf.tokens.size());
  for (const Json &added : root["added_tokens"]) {
    gguf.tokens.push_back(added["content"]);
    gguf.types.push_back(3);
  }
  for (const Json &merge : root["model"]["merges"])
    gguf.merges.push_back(merge.is_string()
                              ? merge.get<std::string>()
                              : merge[0].get<std::string>() + " " + merge[1].get<std::string>());
  return gguf;
}

TEST(TextReference, EveryKindOfTokenizerFile) {
  for (const char *name :
       {"smollm.json", "llama3.json", "qwen.json", "nemo.json", "llama1.json", "llama2.json",
        "mistral.json", "words.json", "llama2.model", "squeezing.model", "tiktoken.model",
        "llama2.bin", "llama2.executorch.bin"})
    expectAsReference(load(name), name);
}

TEST(TextReference, GgufPreTokenizers) {
  for (const auto &[name, pre] :
       {std::pair{"smollm.json", "smollm"}, std::pair{"llama3.json", "llama-bpe"},
        std::pair{"nemo.json", "tekken"}})
    expectAsReference(open(compileTokenizer(asGguf(name, pre), "m.gguf")), name);
}

TEST(TextReference, Templates) {
  const std::vector<Json> lines = readLines("templates/expected.jsonl");
  ASSERT_GT(lines.size(), 100);
  std::vector<ChatMessage> messages;
  for (const Json &message : lines[0])
    messages.push_back({message["role"], message["content"]});
  const Tokenizer tokenizer = load("nemo.json");
  for (const Json &each : std::span(lines).subspan(1)) {
    SCOPED_TRACE(each.dump());
    EXPECT_NO_THROW(EXPECT_EQ(ChatTemplate(each[0].get<std::string>(), tokenizer).render(messages),
                              each[1].get<std::string>()));
  }
}

} // namespace
} // namespace ingot::testing
