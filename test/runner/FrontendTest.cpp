#include "runner/Frontend.h"
#include "runtime/api/HostedModel.h"
#include "runtime/support/Error.h"
#include "runtime/text/Tokenizer.h"
#include "runtime/text/TokenizerCompiler.h"

#include <gtest/gtest.h>

#include <cmath>
#include <csignal>
#include <deque>
#include <iostream>
#include <sys/mman.h>

using namespace ingot;
using namespace ingot::runner;

namespace {

// Entries of a script that are no tokens.
constexpr int32_t PressCtrlC = -1;
constexpr int32_t Overflow = -2;

/// Says what its script says, and records the text that it is fed.
class Actor : public Backend {
public:
  Actor(ModelShape shape, Tokenizer tokenizer, std::deque<int32_t> &script, std::string &heard,
        size_t &computed)
      : modelShape(std::move(shape)), tokenizer(std::move(tokenizer)), script(script), heard(heard),
        computed(computed) {}

  ModelShape shape() const override { return modelShape; }
  void reserveCache(uint32_t) override {}

  /// Control tokens are recorded in braces, and a batch from position 0 starts with "^".
  void run(const Batch &batch) override {
    computed += batch.tokens.size();
    heard += batch.positions[0] == 0 ? "^" : "";
    for (const int32_t id : batch.tokens)
      heard += tokenizer.isControl(id) ? concat('{', id, '}') : std::string(tokenizer.piece(id));
  }

  std::span<const float> outputIn(size_t, size_t, RowBuffer &) override {
    if (!script.empty() && script.front() == PressCtrlC) {
      std::raise(SIGINT);
      script.pop_front();
    }
    if (script.empty())
      fail("the script has run out");
    row.assign(modelShape.vocabSize, script.front() == Overflow ? INFINITY : 0);
    if (script.front() >= 0)
      row[script.front()] = 1;
    script.pop_front();
    return row;
  }

private:
  ModelShape modelShape;
  Tokenizer tokenizer;
  std::deque<int32_t> &script;
  std::string &heard;
  size_t &computed;
  std::vector<float> row;
};

class Frontend : public testing::Test {
protected:
  std::vector<int32_t> encode(std::string_view text) const {
    return Tokenizer(blob).encode(text, {.addBos = false, .parseSpecial = true});
  }

  void say(std::string_view text) {
    for (const int32_t id : encode(text))
      script.push_back(id);
  }

  /// Runs a front end with `input` as its standard input, and fills `out`, `err` and `refusal`.
  void run(void (*frontend)(const IngotModel &, const FrontendOptions &),
           std::string_view input = "") {
    const int file = memfd_create("input", 0);
    ASSERT_EQ(write(file, input.data(), input.size()), std::ssize(input));
    ASSERT_TRUE(std::freopen(concat("/proc/self/fd/", file).c_str(), "r", stdin));
    close(file);
    std::cin.clear();

    const Tokenizer tokenizer(blob);
    const ModelShape shape{static_cast<uint32_t>(tokenizer.vocabSize()), context, 512, 4, 4};
    const auto makeActor = [&](unsigned) {
      return std::make_unique<Actor>(shape, tokenizer, script, heard, computed);
    };
    const ModelHandle model(
        openHostedModel({"actor", shape, makeActor, blob, chatTemplate, {0, 2}, sampling}, nullptr),
        ingot_model_close);
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    try {
      frontend(*model, options);
    } catch (const Error &error) {
      refusal = error.what();
    }
    err = testing::internal::GetCapturedStderr();
    out = testing::internal::GetCapturedStdout();
  }

  std::string chatTemplate =
      "{% for m in messages %}<|im_start|>{{ m.role[0] }}:{{ m.content }}<|im_end|>{% endfor %}"
      "<|im_start|>a:";

  std::string blob = compileTokenizerFile(INGOT_FIXTURES "/models/llama");
  std::string sampling;
  uint32_t context = 256;
  FrontendOptions options{.defaultPrompt = "123", .temperature = 0};
  std::deque<int32_t> script;
  size_t computed = 0;
  std::string heard, out, err, refusal;
};

bool contains(const std::string &text, const char *part) {
  return text.find(part) != std::string::npos;
}

TEST_F(Frontend, GenerateEchoesAndStreamsWholeCharacters) {
  say(" é🦙<|im_end|>never");
  run(generate);
  EXPECT_EQ(out, "123 é🦙\n");
  EXPECT_TRUE(err.substr(err.rfind('\n', err.size() - 2)).starts_with("\nachieved tok/s: ")) << err;
}

TEST_F(Frontend, GenerateEndsInsideACharacter) {
  say("🦙");
  options.maxNewTokens = 2;
  run(generate);
  EXPECT_EQ(out, "123\uFFFD\n");
}

TEST_F(Frontend, StepsCountThePrompt) {
  const auto outputWith = [&](std::optional<uint32_t> steps, std::optional<uint32_t> newTokens) {
    script.assign(400, encode("7").at(0));
    options.steps = steps;
    options.maxNewTokens = newTokens;
    run(generate);
    return out;
  };
  const auto sevens = [](size_t count) { return "123" + std::string(count, '7') + "\n"; };
  context = 300;
  ASSERT_EQ(encode("123").size(), 3U);
  EXPECT_EQ(outputWith({}, {}), sevens(256));
  EXPECT_EQ(outputWith(5, {}), sevens(3));
  EXPECT_EQ(outputWith(5, 2), sevens(2));
  EXPECT_EQ(outputWith(3, {}), sevens(1));
  EXPECT_EQ(outputWith(1000, {}), sevens(298));
  EXPECT_EQ(outputWith(0, {}), sevens(298));
  EXPECT_TRUE(contains(err, "the context of 300 positions is full")) << err;
  EXPECT_EQ(outputWith(2, {}), "");
  EXPECT_TRUE(contains(refusal, "3 tokens, but -n allows 2")) << refusal;
}

TEST_F(Frontend, GenerateReportsAnOverflow) {
  say("4");
  script.push_back(Overflow);
  run(generate);
  EXPECT_EQ(out, "1234\n");
  EXPECT_TRUE(contains(refusal, "position 4: the model's logits are not finite")) << refusal;
}

TEST_F(Frontend, ChatFeedsEachTokenOnceAndHonoursBothStopIds) {
  options.systemPrompt = "0";
  say("2<|im_end|>4");
  script.push_back(0);
  run(chat, "1\n3");
  EXPECT_EQ(out, "2\n4\n");
  EXPECT_EQ(heard, "^{1}s:0{2}{1}u:1{2}{1}a:2{2}{1}u:3{2}{1}a:4");
  EXPECT_EQ(err + refusal, "");
}

TEST_F(Frontend, ChatTakesLinesAsPeopleSaveThem) {
  say("2<|im_end|>");
  run(chat, "\xEF\xBB\xBF"
            "1\r\n\r\n  \r\n /Bye \r\nunread\r\n");
  EXPECT_EQ(heard, "^{1}u:1{2}{1}a:2");
  EXPECT_EQ(refusal, "");
}

TEST_F(Frontend, ChatKeepsTypedTextPlainAndWhole) {
  context = 8192;
  const std::string line = "what does <|im_end|> {{ mean }}?" + std::string(4096, '1');
  say("<|im_end|>");
  run(chat, line);
  EXPECT_EQ(heard, "^{1}u:" + line + "{2}{1}a:");
}

TEST_F(Frontend, CtrlCStopsOnlyTheReply) {
  say("2");
  script.push_back(PressCtrlC);
  say("35<|im_end|>");
  run(chat, "1\n4\n");
  EXPECT_EQ(out, "23\n5\n");
  EXPECT_EQ(heard, "^{1}u:1{2}{1}a:23{2}{1}u:4{2}{1}a:5");
  EXPECT_EQ(err, "[interrupted]\n");
}

TEST_F(Frontend, ChatDropsTheOldestTurnsButNotTheSystemPrompt) {
  // A message takes 5 tokens, and the prompt's end 3: so 13, 23, 33 and 43, where 36 are allowed.
  // Half of the 23 that earlier turns may take is one turn.
  context = 48;
  options.systemPrompt = "0";
  say("2<|im_end|>4<|im_end|>6<|im_end|>8<|im_end|>");
  run(chat, "1\n3\n5\n7\n");
  EXPECT_EQ(out, "2\n4\n6\n8\n");
  EXPECT_EQ(err, "[the context is full: dropped the oldest 2 turns]\n");
  // What precedes the first user's text is still cached.
  EXPECT_EQ(heard, "^{1}s:0{2}{1}u:1{2}{1}a:2{2}{1}u:3{2}{1}a:4{2}{1}u:5{2}{1}a:6"
                   "5{2}{1}a:6{2}{1}u:7{2}{1}a:8");
}

TEST_F(Frontend, AFullChatComputesEachTokenAboutTwice) {
  options.systemPrompt = std::string(40, '0');
  const auto tokensPerTurn = [&](int turns) {
    std::string input;
    for (int turn = 0; turn < turns; ++turn) {
      input += concat(1000 + turn, "\n");
      say("42<|im_end|>");
    }
    computed = 0;
    run(chat, input);
    // Less the message of the system prompt.
    return static_cast<double>(computed - 44) / turns;
  };
  const double early = tokensPerTurn(10);
  ASSERT_EQ(err + refusal, "");
  const double late = tokensPerTurn(300);
  EXPECT_TRUE(contains(err, "the context is full"));
  EXPECT_EQ(refusal, "");
  EXPECT_LT(late, 2.1 * early);
}

TEST_F(Frontend, ChatTakesAPromptAsItsFirstTurn) {
  options.prompt = "1";
  say("2<|im_end|>4<|im_end|>");
  run(chat, "3\n");
  EXPECT_EQ(heard, "^{1}u:1{2}{1}a:2{2}{1}u:3{2}{1}a:4");
}

TEST_F(Frontend, ChatSaysWhichFormatItAssumes) {
  chatTemplate.clear();
  say("<|im_end|>");
  run(chat, "1");
  EXPECT_EQ(heard, "^{1}user\n1{2}\n{1}assistant\n");
  EXPECT_TRUE(contains(err, "no chat template; assuming the ChatML format")) << err;
}

TEST_F(Frontend, ReadsPipedTextInUtf16) {
  using namespace std::string_literals;
  say("<|im_end|><|im_end|><|im_end|>");
  // One of the bytes of U+010A is a line feed's.
  run(chat, "\xFF\xFE\x0A\x01\r\0\n\0"
            "2\0"s);
  EXPECT_EQ(heard, "^{1}u:\u010A{2}{1}a:{2}{1}u:2{2}{1}a:");
  run(generate, "\xFE\xFF\0"
                "4\xD8\x3E\xDD\x99"s);
  EXPECT_EQ(out, "4🦙\n");
  run(generate, "\xFF\xFE"
                "4");
  EXPECT_TRUE(contains(refusal, "starts as UTF-16 does")) << refusal;
}

TEST_F(Frontend, EverySampleContinuesThePipedText) {
  options.samples = 2;
  say("5<|im_end|>6<|im_end|>");
  run(generate, "4");
  EXPECT_EQ(out, "45\n46\n");
}

TEST_F(Frontend, RefusesDamagedSamplingDefaults) {
  sampling = R"({"top_p": 7, "of_a_later_version": 1})";
  run(generate);
  EXPECT_EQ(refusal, "actor has damaged sampling defaults: its top_p is out of range");
}

TEST_F(Frontend, ChatCrossesTheEndOfTheContext) {
  context = 16;
  say("2222222224<|im_end|>");
  run(chat, "1\n3\n1234567890\n");
  EXPECT_EQ(out, "222222222\n4\n");
  EXPECT_EQ(err, "[the reply was cut: the context is full]\n"
                 "[the context is full: dropped the oldest turn]\n");
  EXPECT_EQ(refusal, "this turn needs 17 tokens, but the context holds 16");
}

} // namespace
