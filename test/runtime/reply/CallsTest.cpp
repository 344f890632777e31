// The slips that real models make in calls, and the types of arguments.
#include "test/runtime/reply/Replies.h"

namespace ingot::testing {
namespace {

constexpr const char *Typed = R"([{"type": "function", "function": {"name": "f", "parameters": {
  "$defs": {"Size": {"type": "string", "enum": ["1", "2"]}},
  "required": ["s"],
  "properties": {
    "s": {"type": "string"}, "n": {"type": "integer"}, "b": {"type": "bool"},
    "ns": {"type": "array", "items": {"type": "number"}},
    "size": {"anyOf": [{"$ref": "#/$defs/Size"}, {"type": "null"}]},
    "either": {"type": ["string", "array"], "items": {"type": "integer"}}}}}}])";

using Cases = std::vector<std::pair<std::string, std::string>>;

/// Each text takes the place of the @ in `frame`, and must give a call of f with these arguments.
void expectArguments(const char *format, const std::string &frame, const Cases &cases) {
  for (const auto &[written, arguments] : cases)
    expectParts({format, Typed}, replaced(frame, "@", written), "⟦f:" + arguments + "⟧");
}

const std::string Hermes = tagged(R"({"name": "f", "arguments": @})");
const std::string Xml = "</think>" + tagged("<function=f>\n@</function>");
const std::string Python = "<|tool_call_start|>[f(@)]<|tool_call_end|>";
const std::string Gemma = "<|tool_call>call:f{@}<tool_call|>";

std::string parameter(std::string_view key, std::string_view value) {
  return concat("<parameter=", key, ">\n", value, "\n</parameter>\n");
}

TEST(Calls, ArgumentsGetTheirDeclaredTypes) {
  const std::string typed = R"({"s": "1.10", "n": 5, "b": true, "ns": [1, 2.5]})";
  expectArguments("hermes", Hermes,
                  {{R"({"s": 1.10, "n": "5", "b": "True", "ns": "[1, \"2.5\"]"})", typed},
                   {R"({"n": null,"size": null})", R"({"size": null})"},
                   {R"({"s": {"k": 1}})", R"({"s": "{\"k\": 1}"})"}});
  expectArguments("lfm2", Python,
                  {{"s=1.10, n='5', b=True, ns=(1, 2.5), size=None,",
                    replaced(typed, "]", R"(], "size": null)")}});
  expectArguments("gemma4", Gemma, {{R"(s:1.10,n:<|"|>5<|"|>,b:true,ns:[1,2.5])", typed}});
  expectArguments("gpt-oss", "<|channel|>commentary to=f<|message|>@",
                  {{R"({"n": "5"})", R"({"n": 5})"}});
  expectArguments("qwen-xml", Xml,
                  {{parameter("size", "1") + parameter("b", "TRUE"), R"({"size": "1", "b": true})"},
                   {parameter("ns", "(1, 2)") + parameter("n", "None"), R"({"ns": [1, 2]})"},
                   {parameter("either", "[1]"), R"({"either": [1]})"},
                   {parameter("either", R"(["1"])"), R"({"either": "[\"1\"]"})"}});
}

TEST(Calls, WhatCannotHaveItsTypeIsNoCall) {
  const std::string json = replaced(Hermes, "@", R"({"s": "a", "n": "five", "b": true})");
  expectParts({"hermes", Typed}, json, R"(⟦f:{"s": "a"⟧✗)" + json);
  const std::string xml = replaced(Xml, "@", parameter("n", "1.5") + parameter("s", "a"));
  expectParts({"qwen-xml", Typed}, xml, "⟦f:{⟧✗" + xml.substr(xml.find("<tool_call>")));
  const std::string late = tagged(R"({"arguments": {"s": null}, "name": "f"})");
  expectParts({"hermes", Typed}, late, late);
  EXPECT_EQ(withTokens({"lfm2", Typed}, replaced(Python, "@", "n=[1]")), "[f(n=[1])]");
}

TEST(Calls, OneThatIsCutOffOrIsNotJsonIsBroken) {
  for (const std::string arguments : {R"({"s": "a)", R"({"s": "a", "n": 1)"}) {
    const std::string cut = R"(<tool_call>{"name": "f", "arguments": )" + arguments;
    expectParts({"hermes", Typed}, cut, "⟦f:" + arguments + "⟧✗" + cut);
  }
  const std::string quoted = replaced(Hermes, "@", R"({"s": "say "hi""})");
  expectParts({"hermes", Typed}, quoted, R"(⟦f:{"s": "say "⟧✗)" + quoted);
  const std::string xml = "<tool_call>\n<function=f>\n" + parameter("s", "a");
  expectParts({"qwen-xml", Typed}, "</think>" + xml, R"(⟦f:{"s": "a"⟧✗)" + xml);
  expectParts({"gpt-oss", Typed}, R"(<|channel|>commentary to=functions.f<|message|>{"n": x, "s")",
              R"(⟦f:{⟧✗{"n": x, "s")");
  const std::string lost = tagged(R"({"name": "f", "args": {"s": "a"}})");
  expectParts({"hermes", Typed}, lost, lost);
}

TEST(Calls, SlipsInJsonAreMended) {
  expectArguments(
      "hermes", Hermes,
      {{"{\"s\": \"a\n\\d\\'\\u12\\u00e9\"}", R"({"s": "a\n\\d'\\u12\u00e9"})"},
       {"{'s': 'a', b: False, \"ns\": [1,],}", R"({"s": "a", "b": false, "ns": [1]})"}});
  expectArguments("hermes", "<tool_call>@</tool_call>",
                  {{R"({"name": "f", "arguments": {"n": 1)", R"({"n": 1})"},
                   {"```json\n{\"name\": \"f\", \"arguments\": {}}\n```\n", "{}"},
                   {R"({"name": "f", "arguments": {}}</tool_call>)", "{}"}});
}

TEST(Calls, XmlMayLackATag) {
  const std::string s = parameter("s", "a");
  const std::string n = parameter("n", "5");
  const std::string whole = tagged("<function=f>\n" + s + n + "</function>");
  Cases cases;
  for (const auto &[from, to] : Cases{{"a\n</parameter>", "a"},
                                      {"5\n</parameter>", "5"},
                                      {"</function>\n", ""},
                                      {"\n</tool_call>", ""},
                                      {"<tool_call>\n", ""},
                                      {"\n</parameter>", "</parameter>"},
                                      {"\n", ""}})
    cases.emplace_back(replaced(whole, from, to), R"({"s": "a", "n": 5})");
  expectArguments("qwen-xml", "</think>@", cases);
  expectParts({"qwen-xml", Typed}, "</think>So:\n<function=f>\n</function>", "So:⟦f:{}⟧");
  for (const std::string text :
       {"Write <function=f>\n</function>", "<function=other>\n</function>"})
    expectParts({"qwen-xml", Typed}, "</think>" + text, text);
}

TEST(Calls, AnXmlValueMayHoldTags) {
  for (const std::string text :
       {"<parameter>a</parameter>", "<function>\n<parameter>\n</parameter>\n</function>\nend",
        "a</parameter><parameter=n>", "a\n<parameter=other>\n<parameter=s>\n"})
    expectArguments("qwen-xml", Xml,
                    {{parameter("s", text), R"({"s": ")" + replaced(text, "\n", "\\n") + "\"}"}});
}

TEST(Calls, PythonsStringsHaveTheirValue) {
  expectArguments("lfm2", replaced(Python, "@", "s=@, n=1"),
                  {{R"("\x41\101\u00e9\U0001F642\/\d\'")", R"({"s": "AAé🙂\\/\\d'", "n": 1})"},
                   {R"(r'\n')", R"({"s": "\\n", "n": 1})"},
                   {"'''a'\nb'''", R"({"s": "a'\nb", "n": 1})"},
                   {R"('g('\n', k='b')')", R"~({"s": "g('\\n', k='b')", "n": 1})~"},
                   {R"('C:\')", R"({"s": "C:\\", "n": 1})"}});
  expectArguments("lfm2", "<|tool_call_start|>@<|tool_call_end|>",
                  {{R"([{"name": "f", "arguments": {"n": 1}}])", R"({"n": 1})"}});
}

TEST(Calls, GemmasSlips) {
  expectArguments("gemma4", "<|tool_call>call:f{@<tool_call|>",
                  {{"n:1", R"({"n": 1})"},
                   {"n=1}}<tool_call|>", R"({"n": 1})"},
                   {"s:New York,size:'1'}", R"({"s": "New York", "size": "1"})"}});
}

TEST(Calls, TheyEndReasoningOnlyIfTheyEndTheReply) {
  const std::string call = tagged("<function=g>\n</function>");
  expectParts({"qwen-xml"}, "<think>Hm\n" + call + "\n" + call + "\n", "«Hm»⟦g:{}⟧⟦g:{}⟧");
  expectParts({"qwen-xml"}, "Use <tool_call> so" + call, "«Use <tool_call> so»⟦g:{}⟧");
  expectParts({"qwen-xml"}, call + "</think>No", "«" + call + "»No");
  for (const std::string &thought : {call + " or not", std::string("<tool_call><function=g>")})
    expectParts({"qwen-xml"}, thought, "«" + thought + "»");
  expectParts({"hermes"}, "<think>Hm" + tagged(R"({"name": "g"})"), "«Hm»⟦g:{}⟧");
}

TEST(Calls, TaggedValuesAreTakenAsTheyStand) {
  expectParts(
      {"glm4.5"},
      "So\n<tool_call>f\n<arg_key>s</arg_key>\n<arg_value>\n 5 </arg_value> a\n</arg_value>\n"
      "<arg_key>n</arg_key>\n<arg_value>5</arg_value>\n</tool_call>\n<tool_call>g\n</tool_call>",
      R"(So⟦f:{"s": "\n 5 </arg_value> a\n", "n": 5}⟧⟦g:{}⟧)");
  expectParts({"glm4.7"}, "<tool_call>g</tool_call>", "⟦g:{}⟧");
  expectParts(
      {"minimax-m2"},
      "<minimax:tool_call>\n<invoke name=\"f\">\n<parameter name=\"s\"></invoke></parameter>\n"
      "</invoke>\n<invoke name=\"g\">\n</invoke>\n</minimax:tool_call>",
      R"(⟦f:{"s": "</invoke>"}⟧⟦g:{}⟧)");
}

TEST(Calls, BrokenTaggedCallsStayText) {
  const std::string wrong = "<tool_call>f<arg_key>n</arg_key><arg_value>five</arg_value>";
  expectParts({"glm4.7"}, wrong, "⟦f:{⟧✗" + wrong);
  const std::string cutOff = "<tool_call>f<arg_key>s</arg_key><arg_value>a";
  expectParts({"glm4.7"}, cutOff, R"(⟦f:{"s": "a⟧✗)" + cutOff);
  expectParts({"glm4.7"}, "Write <tool_call> and a name.", "Write <tool_call> and a name.");
  expectParts({"minimax-m2"}, "<minimax:tool_call> opens", "<minimax:tool_call> opens");
}

TEST(Calls, MuseNamesItsRecipients) {
  const std::string thought = " to=self<|message|>Hm<|eom|><|start|>assistant";
  expectParts({"muse", "[]"}, thought + " to=user<|message|>Yes", "«Hm»Yes");
  expectParts({"muse"}, "<|message|>Yes", "Yes");
  const std::string call = " to=g<|message|><atem:function_calls>\n<atem:invoke name=\"g\">\n"
                           "</atem:invoke>\n</atem:function_calls>";
  expectParts({"muse"}, thought + call + "<|eom|><|start|>assistant" + call, "«Hm»⟦g:{}⟧⟦g:{}⟧");
}

TEST(Calls, DeepSeekWrapsItsCalls) {
  const std::string call = "<｜tool▁call▁begin｜>f<｜tool▁sep｜>{\"n\": 1}<｜tool▁call▁end｜>";
  expectParts({"deepseek-v3.1"}, "So<｜tool▁calls▁begin｜>" + call + call + "<｜tool▁calls▁end｜>",
              R"(So⟦f:{"n": 1}⟧⟦f:{"n": 1}⟧)");
}

TEST(Calls, FormatsAreFoundByTheirNames) {
  for (const char *name : {"gemma4", "gpt-oss", "granite3", "hermes", "lfm2", "llama3",
                           "mistral-v3", "mistral-v11", "mistral-v13", "phi4", "qwen-xml", "glm4.5",
                           "glm4.7", "minimax-m2", "muse", "deepseek-v3.1", "nemotron"})
    EXPECT_NE(findCallFormat(name), nullptr) << name;
  EXPECT_EQ(findCallFormat("other"), nullptr);
}

} // namespace
} // namespace ingot::testing
