#include "test/runtime/reply/Replies.h"

#include <random>

namespace ingot::testing {
namespace {

TEST(Reply, ArgumentsAreWholeHoweverTheyEnd) {
  for (const std::string arguments :
       {R"({"n":7})", R"({"o":{"k":[1]}})", "{}", R"({"s": "é🦙\"}\\"})",
        R"({"s": "</tool_call><tool_call><think>"})"})
    expectParts({"hermes"}, tagged(R"({"name": "f", "arguments": )" + arguments + "}"),
                "⟦f:" + arguments + "⟧");
}

TEST(Reply, ArgumentsAreStreamed) {
  EXPECT_EQ(withTokens({"hermes"}, R"(<tool_call>{"name": "f", "arguments": {"s": "ab)", false),
            R"(⟦f:{"s": "ab⟧)");
  EXPECT_EQ(withTokens({"qwen-xml"}, "</think><tool_call><function=f><parameter=s>\nab\n", false),
            R"(⟦f:{"s": "ab⟧)");
  EXPECT_EQ(withTokens({"llama3"}, R"({"answer": 4)", false), R"({"answer": 4)");
}

TEST(Reply, HermesCallsBesideReasoningAndText) {
  const std::string f = tagged(R"({"name": "f", "arguments": {"n": 1}})");
  expectParts({"hermes"},
              "<think>\nHm.\n\nYes.\n</think>\n\nLet me see.\n\n" + f + "\n" +
                  tagged(R"({"name": "g"})") + "\n",
              R"(«Hm.

Yes.»Let me see.⟦f:{"n": 1}⟧⟦g:{}⟧)");
  expectParts({"smollm3"}, "A\n" + f + "\nB\n", "A⟦f:{\"n\": 1}⟧\nB\n");
}

TEST(Reply, SloppyCallsAreStillCalls) {
  for (const char *json :
       {R"({"arguments": {"k":1}, "name": "f"})", R"({"name": "f", "arguments": "{\"k\":1}"})",
        R"({"name": "f", "id": 7, "parameters": {"k":1}}})",
        R"({"name": "f", "arguments": {"k":1})"})
    expectParts({"hermes"}, tagged(json), R"(⟦f:{"k":1}⟧)");
  expectParts({"hermes"}, R"(<tool_call>{"name": "other", "arguments": null})", "⟦other:{}⟧");
}

TEST(Reply, WhatIsNoCallStaysText) {
  for (const std::string &text :
       {std::string("```json\n{\"name\":\"f\",\"arguments\":{}}\n```"),
        std::string(R"({"name":"f","arguments":{}})"), tagged("{'name': 'f'}"),
        tagged(R"({"name": "f", 'arguments': {}})"), tagged(R"({"name": 1, "arguments": {}})"),
        std::string("Use <tool_call> and </think> so. \n")})
    expectParts({"hermes"}, text, text);
  const std::string call = tagged(R"({"name": "f"})");
  expectParts({"hermes", "[]"}, call, call);
  for (const char *text : {R"({"name": "Ann", "parameters": {}})", R"({"name": "f"})",
                           " {\"a\": 1}", R"(So: {"name": "f", "parameters": {}})"})
    expectParts({"llama3"}, text, text);
}

TEST(Reply, SeveralCallsInEachFormat) {
  const std::string list =
      R"([{"name": "f", "arguments": {"s": "a;b"}, "id": "abcdefghi"}, {"name": "g", "arguments": {}}])";
  const std::pair<const char *, std::string> cases[] = {
      {"llama3",
       R"({"name": "f", "parameters": {"s": "a;b"}}; {"type": "function", "name": "g", "parameters": {}})"},
      {"llama3", R"(<|python_tag|>{"name": "f", "parameters": {"s": "a;b"}};{"name": "g"};)"},
      {"mistral-v3", "[TOOL_CALLS] " + list},
      {"mistral-v11",
       R"([TOOL_CALLS]f[CALL_ID]abc123XYZ[ARGS]{"s": "a;b"}[TOOL_CALLS]g[CALL_ID]000000000[ARGS]{})"},
      {"mistral-v13", R"([TOOL_CALLS]f[ARGS]{"s": "a;b"}[TOOL_CALLS]g{})"},
      {"granite", "<|tool_call|>" + list},
      {"phi4", "<|tool_call|>" + list + "<|/tool_call|>"},
      {"phi4", "functools" + list},
      {"lfm2", R"(<|tool_call_start|>[f(s="a;b"), g()]<|tool_call_end|>)"},
      {"gemma4",
       R"(<|tool_call>call:f{s:<|"|>a;b<|"|>}<tool_call|><|tool_call>call:g{}<tool_call|>)"},
      {"qwen-xml", "</think>" +
                       tagged("<function=f>\n<parameter=s>\na;b\n</parameter>\n</function>") +
                       "\n" + tagged("<function=g>\n</function>")}};
  for (const auto &[format, written] : cases) {
    expectParts({format}, written, R"(⟦f:{"s": "a;b"}⟧⟦g:{}⟧)");
    expectParts({.format = format, .allowsOneCall = true}, written, R"(⟦f:{"s": "a;b"}⟧)");
  }
  expectParts({"mistral-v13"}, "[TOOL_CALLS]g[ARGS]{} [1] is next", "⟦g:{}⟧[1] is next");
}

TEST(Reply, XmlValuesGetTheTypesOfTheSchema) {
  const auto expectValue = [](const std::string &key, const std::string &text, const char *json) {
    expectParts({"qwen-xml"},
                "</think>" + tagged(concat("<function=f>\n<parameter=", key, ">\n", text,
                                           "\n</parameter>\n</function>")),
                concat("⟦f:{\"", key, "\": ", json, "}⟧"));
  };
  expectValue("s", "7", R"("7")");
  expectValue("s", "\n é\"</p\n</tool_call>\n", R"("\n é\"</p\n</tool_call>\n")");
  expectValue("s", "", R"("")");
  expectValue("n", "7", "7");
  expectValue("maybe", "None", "null");
  expectValue("maybe", "7", R"("7")");
  expectValue("unknown", R"({"k": [1]})", R"({"k": [1]})");
}

TEST(Reply, LiteralsBecomeJson) {
  expectParts({"lfm2"},
              R"(<|tool_call_start|>[f(s='it's "so"', l=[1, (2.5, None)], o={'k': True})])"
              "<|tool_call_end|>Wait",
              R"(⟦f:{"s": "it's \"so\"", "l": [1, [2.5, null]], "o": {"k": true}}⟧Wait)");
  expectParts({"gemma4"}, R"(<|tool_call>call:f{s:<|"|>a"},\<|"|>,o:{k:[1,false]}}<tool_call|>)",
              R"(⟦f:{"s": "a\"},\\", "o": {"k": [1, false]}}⟧)");
  EXPECT_EQ(withTokens({"lfm2"}, "<|tool_call_start|>[f(1 + 1)]<|tool_call_end|>"), "[f(1 + 1)]");
}

TEST(Reply, HarmonyMessages) {
  const std::string thought = "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant";
  expectParts({"gpt-oss", "[]"}, thought + "<|channel|>final<|message|>Yes", "«Hm»Yes");
  for (const char *header :
       {"<|channel|>commentary to=functions.f <|constrain|>json",
        " to=functions.f<|channel|>commentary json",
        "<|channel|>commentary to=functions.f<|channel|>commentary<|constrain|>json"})
    expectParts({"gpt-oss"}, thought + header + R"(<|message|>{"n":7})", R"(«Hm»⟦f:{"n":7}⟧)");
  expectParts(
      {"gpt-oss"},
      "<|channel|>commentary?<|message|>Eh<|end|><|start|>assistant<|channel|>final<|message|>Yes",
      "«Eh»Yes");
  expectParts(
      {"gpt-oss"},
      "<|channel|>commentary<|message|>Wait<|end|><|start|>assistant to=functions.g<|message|>{}",
      "Wait⟦g:{}⟧");
  expectParts({"gpt-oss"}, "No header", "No header");
}

TEST(Reply, ReasoningEndsAtTheRealTokenOnly) {
  const Tokenizer tokenizer = vocabulary(true);
  Ids ids = {*tokenizer.findAddedToken("<think>")};
  std::ranges::copy(tokenizer.encode(MarkedText("a</think>b", Origin::Outsider)),
                    std::back_inserter(ids));
  std::ranges::copy(tokenizer.encode("</think>c", {.addBos = false}), std::back_inserter(ids));
  EXPECT_EQ(partsOf(optionsFor({"hermes"}, tokenizer), tokenizer, ids), "«a</think>b»c");
}

TEST(Reply, ABrokenCharacterStaysInItsPart) {
  EXPECT_EQ(withTokens({"hermes"}, "<think>a\xE2</think>b"), "«a\uFFFD»b");
}

TEST(Reply, ReasoningAsEachTemplateOpensIt) {
  expectParts({"qwen-xml"}, "Hm\n</think>\n\nYes", "«Hm»Yes");
  expectParts({"qwen-xml"}, "Never closed", "«Never closed»");
  expectParts({"qwen-xml", "[]", R"({"enable_thinking": false})"}, " Yes ", " Yes ");
  expectParts({"hermes", "[]"}, "\n<think>\n\n</think>\n\nA <think> tag", "A <think> tag");
  expectParts({"granite", "[]", R"({"thinking": true})"},
              "<think>Hm</think><response>Yes</response>", "«Hm»Yes");
}

TEST(Reply, StopStringsEndOnlyTheAnswer) {
  const Setting setting{.format = "hermes", .stops = {"END", "\n\n"}};
  expectParts(setting, "<think>END</think>\n\nA EN D END more", "«END»A EN D ");
  expectParts(setting, "EN" + tagged(R"({"name": "f", "arguments": {"s": "END"}})"),
              R"(EN⟦f:{"s": "END"}⟧)");
  expectParts(setting, "A\n\nB" + tagged(R"({"name": "f"})"), "A");
  expectParts(setting, "AEN", "AEN");
}

TEST(Reply, ControlTokensAreShownOnRequest) {
  EXPECT_EQ(withTokens({"hermes"}, "<think>a</think>b<|start|>c"), "«a»bc");
  EXPECT_EQ(
      withTokens({.format = "hermes", .showsControlTokens = true}, "<think>a</think>b<|start|>c"),
      "«a»b<|start|>c");
}

TEST(Reply, AnyStreamGivesTheSamePartsHoweverItIsCut) {
  const char *pieces[] = {"<think>",
                          "</think>",
                          "<tool_call>",
                          "</tool_call>",
                          "[TOOL_CALLS]",
                          "[ARGS]",
                          "<|channel|>",
                          "<|message|>",
                          "<|end|>",
                          "final",
                          " to=functions.f",
                          R"({"name": "f")",
                          R"(, "arguments": )",
                          "<function=f>",
                          "<parameter=s>",
                          "<parameter=n>",
                          "</parameter>",
                          "</function>",
                          "{",
                          "}",
                          "[",
                          "]",
                          "\"",
                          "\\",
                          "\n",
                          " ",
                          "é",
                          "f",
                          "<",
                          "END"};
  std::mt19937 random(1);
  for (const char *format : {"hermes", "llama3", "mistral-v13", "qwen-xml", "gpt-oss"}) {
    for (const bool hasMarkers : {true, false}) {
      const Tokenizer tokenizer = vocabulary(hasMarkers);
      const ReplyOptions options = optionsFor({.format = format, .stops = {"END"}}, tokenizer);
      for (int trial = 0; trial < 100; ++trial) {
        std::string text;
        for (int count = 0; count < 14; ++count)
          text += pieces[random() % std::size(pieces)];
        ASSERT_EQ(partsOf(options, tokenizer, inChunks(tokenizer, text, 1)),
                  partsOf(options, tokenizer, inChunks(tokenizer, text, 1000)))
            << format << ": " << text;
      }
    }
  }
}

} // namespace
} // namespace ingot::testing
