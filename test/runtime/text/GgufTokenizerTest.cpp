// What a GGUF file leaves unsaid about its tokenizer. The expectations are llama.cpp's rules.
#include "runtime/text/ChatFormats.h"
#include "runtime/text/StopTokens.h"
#include "test/runtime/text/Fixtures.h"

#include <algorithm>

namespace ingot::testing {
namespace {

enum Type : uint8_t { Normal = 1, Control = 3, UserDefined = 4 };
using Extras = std::vector<std::pair<std::string, Type>>;

void append(GgufTokenizer &gguf, const Extras &extras) {
  for (const auto &[text, type] : extras) {
    gguf.tokens.push_back(text);
    gguf.types.push_back(type);
  }
}

/// The extras have the ids from 6 on.
GgufTokenizer scored(const Extras &extras) {
  GgufTokenizer gguf{.model = "llama",
                     .tokens = {"<unk>", "<s>", "</s>", "▁", "a", "b"},
                     .types = {2, 3, 3, 1, 1, 1}};
  append(gguf, extras);
  gguf.scores.assign(gguf.tokens.size(), 0);
  return gguf;
}

/// The extras have the ids from 6 on.
GgufTokenizer merged(const char *pre, const Extras &extras = {}) {
  GgufTokenizer gguf{.model = "gpt2",
                     .preTokenizer = pre,
                     .tokens = {"Ġ", "1", "a", "11", "1111", "ĠĠ"},
                     .types = {1, 1, 1, 1, 1, 1},
                     .merges = {"1 1", "11 11", "Ġ Ġ"}};
  append(gguf, extras);
  return gguf;
}

Tokenizer compiled(const GgufTokenizer &gguf) { return open(compileTokenizer(gguf, "g")); }

Ids encode(const GgufTokenizer &gguf, std::string_view text) {
  return compiled(gguf).encode(text, {.addBos = false, .parseSpecial = true});
}

TEST(GgufTokenizer, ScoresDecideTheMerges) {
  GgufTokenizer gguf{.model = "llama",
                     .tokens = {"<unk>", "<s>", "</s>", "▁", "a", "b", "▁a", "ab"},
                     .scores = {0, 0, 0, -9, -9, -9, -2, -1},
                     .types = {2, 3, 3, 1, 1, 1, 1, 1}};
  EXPECT_EQ(open(compileTokenizer(gguf, "g")).encode("ab??"), (Ids{1, 3, 7, 0}));
  gguf.scores[6] = -1;
  EXPECT_EQ(open(compileTokenizer(gguf, "g")).encode("ab"), (Ids{1, 6, 5})) << "a tie goes left";
  gguf.addSpacePrefix = gguf.addBos = false;
  EXPECT_EQ(open(compileTokenizer(gguf, "g")).encode("ab"), Ids{7});

  const auto compile = [&] { compileTokenizer(gguf, "g"); };
  gguf.eosId = 8;
  EXPECT_TRUE(refuses(compile, "g: the special token id 8"));
  gguf.model = "gpt2";
  EXPECT_TRUE(refuses(compile, "tokenizer.ggml.pre is missing"));
  gguf.preTokenizer = "mmbert";
  EXPECT_TRUE(refuses(compile, "'mmbert' is not supported; give the model's tokenizer.json"));
  gguf.model = "rwkv";
  EXPECT_TRUE(refuses(compile, "'rwkv' is not supported"));
  gguf.types.pop_back();
  EXPECT_TRUE(refuses(compile, "token_type has 7 entries for 8 tokens"));
}

TEST(GgufTokenizer, WithFlatScoresTheMergesOrElseTheIdsGiveTheOrder) {
  GgufTokenizer gguf = scored({{"ba", Normal}, {"ab", Normal}, {"<x>", UserDefined}});
  gguf.scores.back() = -1000;
  EXPECT_TRUE(lacksMergeOrder(gguf));
  EXPECT_EQ(encode(gguf, "aba"), (Ids{3, 4, 6}));
  gguf.merges = {"a b", "b a"};
  EXPECT_FALSE(lacksMergeOrder(gguf));
  EXPECT_EQ(encode(gguf, "bab"), (Ids{3, 5, 7}));
  gguf.scores[6] = 1;
  EXPECT_EQ(encode(gguf, "bab"), (Ids{3, 6, 5})) << "scores that differ beat the merges";
}

TEST(GgufTokenizer, UserDefinedTokensAreCutOutBeforeSpacesAreAdded) {
  GgufTokenizer gguf = scored({{"<x>", UserDefined}, {"  ", UserDefined}, {"b▁", UserDefined}});
  EXPECT_EQ(encode(gguf, "<x>a"), (Ids{6, 3, 4}));
  gguf.addSpacePrefix = false;
  EXPECT_EQ(encode(gguf, "a  b a"), (Ids{4, 7, 8, 4}));
}

TEST(GgufTokenizer, Phi3sTokensSwallowTheSpaceAfterThem) {
  GgufTokenizer gguf = scored({{"<|user|>", Control}, {"<|endoftext|>", Control}});
  EXPECT_EQ(encode(gguf, "<|user|>\na"), (Ids{6, 3, 0, 4}));
  gguf.architecture = "phi3";
  EXPECT_EQ(encode(gguf, "<|user|>\na"), (Ids{6, 3, 4}));
  EXPECT_EQ(encode(gguf, "<|endoftext|>\na"), (Ids{7, 3, 0, 4}));
}

TEST(GgufTokenizer, TheEndOfATurnStopsAndIsNoText) {
  for (const Type type : {Normal, Control, UserDefined}) {
    GgufTokenizer gguf = scored({{"<|im_end|>", type}});
    EXPECT_EQ(compiled(gguf).stopIds(), (Ids{2, 6}));
    EXPECT_EQ(std::ranges::count(compiled(gguf).encode("<|im_end|>"), 6), 0);
    gguf.eosId = 6;
    EXPECT_EQ(compiled(gguf).stopIds(), (Ids{6, 2})) << "the base model's EOS still stops";
  }
}

TEST(GgufTokenizer, ALookAlikeDoesNotStop) {
  EXPECT_EQ(compiled(merged("qwen2", {{"</s>", Normal}})).stopIds(), Ids{});
  const Extras messages = {{"<|end|>", Control}, {"<|return|>", Control}, {"<|call|>", Control}};
  EXPECT_EQ(compiled(merged("gpt-4o", messages)).stopIds(), (Ids{7, 8}));
  const Tokenizer coder = compiled(merged("qwen2", {{"<|file_sep|>", UserDefined}}));
  EXPECT_EQ(coder.stopIds(), Ids{});
  EXPECT_EQ(findFileBreakIds(coder), Ids{6});
}

TEST(GgufTokenizer, EachPreTokenizerGroupsDigitsInItsOwnWay) {
  const std::pair<Ids, std::vector<const char *>> groups[] = {
      {{4, 1}, {"gpt-2", "olmo", "deepseek-llm", "bloom"}},
      {{3, 1, 3},
       {"llama-bpe", "smaug-bpe", "dbrx", "gpt-4o", "deepseek-v3", "falcon", "default", "jais-2",
        "minicpm5", "k2-horizon", "flint", "zonos3", "inkling2"}},
      {{3, 3, 1}, {"tekken-num3", "afmoe", "superbpe", "tiny_aya"}},
      {{1, 1, 1, 1, 1},
       {"qwen2", "qwen35", "smollm", "command-r", "tekken", "deepseek-coder", "chameleon",
        "stablelm2", "laguna", "seed-coder", "ufakzeka", "exaone-moe", "youtu", "spark2_5",
        "viking"}}};
  for (const auto &[ids, names] : groups)
    for (const char *name : names)
      EXPECT_EQ(encode(merged(name), "11111"), ids) << name;
}

TEST(GgufTokenizer, GraniteSplitsAsItsOwnFilesDo) {
  GgufTokenizer gguf = merged("refact");
  EXPECT_EQ(encode(gguf, "a  1"), (Ids{2, 5, 1}));
  for (const char *architecture : {"granite", "granitemoe"}) {
    gguf.architecture = architecture;
    EXPECT_EQ(encode(gguf, "a  1"), (Ids{2, 0, 0, 1})) << architecture;
  }
}

TEST(GgufTokenizer, TokensGiveAMissingPreTokenizerAway) {
  const Extras llama3 = {{"<|begin_of_text|>", Control}, {"<|start_header_id|>", Control}};
  EXPECT_EQ(inferPreTokenizer(merged("", llama3)), "llama-bpe");
  EXPECT_EQ(encode(merged("", llama3), "11111"), (Ids{3, 1, 3}));
  EXPECT_EQ(inferPreTokenizer(merged("gpt-2", llama3)), "");
}

TEST(GgufTokenizer, TokensGiveTheChatFormatAway) {
  const auto formatOf = [](std::initializer_list<const char *> spellings) -> std::string {
    Extras extras;
    for (const char *spelling : spellings)
      extras.emplace_back(spelling, Control);
    return findChatFormat(compiled(scored(extras))).name;
  };
  EXPECT_EQ(formatOf({}), "Llama 2");
  EXPECT_EQ(formatOf({"[INST]", "[/INST]"}), "Mistral");
  EXPECT_EQ(formatOf({"[INST]", "[/INST]", "<|im_start|>", "<|im_end|>"}), "ChatML");
  EXPECT_EQ(formatOf({"<|im_start|>", "<|im_end|>", "<|im_sep|>", "<|dummy_0|>"}), "Phi-4");
  EXPECT_EQ(formatOf({"<|user|>", "<|assistant|>", "<|end|>"}), "Phi-3");
  EXPECT_EQ(formatOf({"<|start_of_role|>", "<|end_of_role|>"}), "Granite");

  GgufTokenizer base = merged("gpt-2", {{"<|endoftext|>", Control}});
  base.bosId = base.eosId = 6;
  EXPECT_STREQ(findChatFormat(compiled(base)).name, "Llama 2");
}

} // namespace
} // namespace ingot::testing
