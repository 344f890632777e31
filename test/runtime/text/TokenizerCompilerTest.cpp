#include "runtime/support/Limits.h"
#include "test/runtime/text/Fixtures.h"

#include <random>

namespace ingot::testing {
namespace {

using namespace std::string_literals;

::testing::AssertionResult refusesFile(const std::string &bytes, std::string_view part) {
  return refuses([&] { compileTokenizer(bytes, "my file"); }, part);
}

TEST(TokenizerCompiler, ReadsTextFilesAsWindowsSavesThem) {
  for (const char *name : {"tiktoken.model", "qwen.json"}) {
    const std::string clean = tokenizerFile(name);
    const std::string saved = "\xEF\xBB\xBF" + replaced(clean + "\n", "\n", "\r\n");
    EXPECT_TRUE(compileTokenizer(saved, name) == compileTokenizer(clean, name)) << name;
  }
}

TEST(TokenizerCompiler, ReadsExecuTorchsPaddedFile) {
  std::string bytes = tokenizerFile("llama2.executorch.bin");
  bytes.insert(16, "\0\0\0\0\5\0\0\0<pad>"s);
  const Tokenizer tokenizer = open(compileTokenizer(bytes, "t"));
  EXPECT_EQ(tokenizer.vocabSize(), 560);
  EXPECT_EQ(tokenizer.encode("Once"), (Ids{2, load("llama2.bin").encode("Once")[1] + 1}));
}

TEST(TokenizerCompiler, RefusesByNameWhatItCannotReproduce) {
  const std::array<const char *, 4> edits[] = {
      {"qwen.json", R"("NFC")", R"("NFKC")", "normalizer 'NFKC'"},
      {"qwen.json", R"("BPE")", R"("WordLevel")", "'WordLevel'"},
      {"qwen.json", R"("Isolated")", R"("Removed")", "pre_tokenizer 'Split'"},
      {"qwen.json", R"("single_word":false)", R"("single_word":true)", "single_word"},
      {"qwen.json", R"("dropout":null)", R"("dropout":0.1)", "dropout"},
      {"qwen.json", R"("end_of_word_suffix":null)", R"("end_of_word_suffix":"</w>")",
       "end_of_word"},
      {"qwen.json", R"("add_prefix_space":false)", R"("add_prefix_space":true)", "'ByteLevel'"},
      {"qwen.json", R"(|\\s+")", R"(|\\w+")", "not supported at '\\w+'"},
      {"qwen.json", R"(|\\s+")", R"(|(")", "pattern is invalid"},
      {"qwen.json", R"("!":0)", R"("!":4000000000)", "id of '!'"},
      {"qwen.json", R"("!":0)", R"("!":1)", "have the id 1"},
      {"qwen.json", R"("merges":[)", R"("merges":["x y",)", "needs the token 'xy'"},
      {"qwen.json", R"("merges":[)", R"("merges":[7,)", "merge 0 is neither"},
      {"llama2.json", R"("Fuse")", R"("CTC")", "decoder 'CTC'"},
      {"llama2.json", R"("TemplateProcessing")", R"("BertProcessing")", "'BertProcessing'"},
      {"llama2.json", "<0xC3>", "<0xCG>", "1 of the 256 byte tokens"},
      {"llama2.model", "\x18\x02", "\x18\x01", "type"}};
  for (const auto &[name, from, to, message] : edits)
    EXPECT_TRUE(refusesFile(replaced(tokenizerFile(name), from, to), message));
  // A second normalizer_spec, named "n", with a character map.
  EXPECT_TRUE(
      refusesFile(tokenizerFile("llama2.model") + "\x1A\x06\x0A\x01n\x12\x01m", "rule 'n'"));
}

TEST(TokenizerCompiler, RefusesOtherFiles) {
  EXPECT_TRUE(refusesFile("", "my file: the file is empty"));
  EXPECT_TRUE(refusesFile("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"));
  EXPECT_TRUE(refusesFile("Once upon a time there was", "not a tokenizer.json"));
  EXPECT_TRUE(refusesFile(R"({"model_type": "llama"})", "JSON, but not a tokenizer.json"));
}

TEST(TokenizerCompiler, RefusesAbsurdSizes) {
  EXPECT_TRUE(refusesFile(R"({"a":)" + repeat("[", 100'000), "nested"));
  EXPECT_TRUE(refusesFile(std::string(limits::MaxTokenizerFileBytes + 1, '{'), "larger than"));
  EXPECT_TRUE(refusesFile("\n\x03\n\x01x\n\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F", "truncated"));
  EXPECT_TRUE(refusesFile("\5\0\0\0\0\0\0\0\xFF\xFF\xFF\xFF...."s, "truncated"));
  EXPECT_TRUE(
      refusesFile(replaced(tokenizerFile("qwen.json"), "<l>", repeat("l", 5000)), "5000 bytes"));
}

TEST(TokenizerCompiler, StopsASplitPatternThatExplodes) {
  const Tokenizer tokenizer = open(compileTokenizer(
      replaced(tokenizerFile("qwen.json"), R"("Regex":")", R"("Regex":"(a|aa)+(b|c)|)"), "t"));
  EXPECT_TRUE(refuses([&] { tokenizer.encode(repeat("a", 100)); }, "split pattern failed"));
}

TEST(TokenizerCompiler, RefusesAFileCutAnywhere) {
  for (const char *name : {"llama2.model", "llama2.executorch.bin", "llama1.json"}) {
    const std::string whole = tokenizerFile(name);
    const size_t stride = whole[0] == '{' ? 41 : 1;
    for (size_t size = 0; size < whole.size(); size += stride)
      ASSERT_TRUE(refusesFile(whole.substr(0, size), "my file: ")) << name << " at " << size;
  }
}

// These formats store no count, so a cut between two tokens leaves a valid, smaller tokenizer.
TEST(TokenizerCompiler, ACutFileDoesNotBelongToItsModel) {
  for (const char *name : {"llama2.bin", "tiktoken.model"}) {
    const std::string whole = tokenizerFile(name);
    const Tokenizer own = load(name);
    for (size_t size = 0; size + 1 < whole.size(); ++size) {
      const auto use = [&] {
        const std::string blob = compileTokenizer(whole.substr(0, size), "my file");
        Tokenizer(blob).checkBelongsTo(own.vocabSize(), &own, "my file");
      };
      ASSERT_TRUE(refuses(use, "my file")) << name << " at " << size;
    }
  }
}

TEST(TokenizerCompiler, KnowsTheSizeOfLlamasVocabularies) {
  const std::string ranks = tokenizerFile("tiktoken.model");
  EXPECT_TRUE(refusesFile(ranks.substr(0, ranks.find(" 255\n")) +
                              " 255\nICA= 256\nICAgIA== 257\n"
                              "aW4= 258\nIHQ= 259\nICAgICAgICA= 260\nZXI= 261\n",
                          "262 of its 128000"));
  std::string records = "\2\0\0\0"s + repeat("\0\0\0\0\1\0\0\0x"s, 259);
  for (const char *text : {"  ", " t", "er", "in", " a", "en"})
    records += "\0\0\0\0\2\0\0\0"s + text;
  EXPECT_TRUE(refusesFile(records, "265 of its 32000"));
}

TEST(TokenizerCompiler, DamageIsRefusedOrHarmless) {
  std::mt19937 random(3);
  for (const char *name :
       {"llama2.model", "llama2.executorch.bin", "tiktoken.model", "words.json"}) {
    const std::string good = tokenizerFile(name);
    for (int round = 0; round < 300; ++round) {
      std::string bytes = good;
      bytes[random() % (round % 2 == 0 ? 1200 : bytes.size())] = static_cast<char>(random());
      try {
        const std::string blob = compileTokenizer(bytes, "my file");
        ASSERT_FALSE(Tokenizer(blob).encode("Once upon a time 🦙").empty());
      } catch (const Error &error) {
        ASSERT_TRUE(std::string_view(error.what()).starts_with("my file: ")) << error.what();
      }
    }
  }
}

} // namespace
} // namespace ingot::testing
