// What the grammar of a reply with calls allows, text by text.
#include "runtime/grammar/Grammar.h"
#include "runtime/reply/ReplyForm.h"
#include "test/runtime/reply/Fixtures.h"

namespace ingot::testing {
namespace {

using namespace reply;
using Texts = std::vector<std::string>;

std::shared_ptr<const Grammar> compile(const std::string &format, std::string_view parameters,
                                       ToolChoice choice) {
  const Tokenizer tokenizer = vocabulary(true);
  static const GrammarCompiler Compiler(tokenizer, tokenizer.vocabSize(), {0});
  Conversation conversation(toolTemplate(format), tokenizer);
  conversation.configure(
      {.tools = parseTools(concat(
           R"([{"type": "function", "function": {"name": "f", "strict": true, "parameters": )",
           parameters, "}}]")),
       .choice = choice});
  conversation.add({.role = "user", .content = "Hi"});
  return Compiler.compile(formOfReply(conversation).value());
}

bool allows(const Grammar &grammar, const std::string &text) {
  const auto matcher = grammar.start();
  for (const int32_t id : vocabulary(true).encode(text, {.addBos = false, .parseSpecial = true})) {
    if (((matcher->allowed()[id / 32] >> id % 32) & 1) == 0)
      return false;
    matcher->accept(id);
  }
  return matcher->isComplete();
}

/// Each text takes the place of the @ in `frame`.
void expectCalls(const std::string &format, std::string_view parameters, const std::string &frame,
                 const Texts &good, const Texts &bad, ToolChoice choice = ToolChoice::Required) {
  const auto grammar = compile(format, parameters, choice);
  for (const std::string &text : good)
    EXPECT_TRUE(allows(*grammar, replaced(frame, "@", text))) << format << " bars " << text;
  for (const std::string &text : bad)
    EXPECT_FALSE(allows(*grammar, replaced(frame, "@", text))) << format << " allows " << text;
}

const std::string Python = "<|tool_call_start|>[f(@)]<|tool_call_end|>";
const std::string Gemma = "<|tool_call>call:f{@}<tool_call|>";
const std::string XmlCall =
    "<tool_call>\n<function=f>\n<parameter=v>\n@\n</parameter>\n</function>\n"
    "</tool_call>";
const std::string Xml = "</think>" + XmlCall;

std::string withV(std::string_view schema) {
  return concat(R"({"properties": {"v": )", schema, R"(}, "required": ["v"]})");
}

TEST(CallGrammar, AnOptionalArgumentMayComeAnywhereButOnce) {
  expectCalls("lfm2", R"({"properties": {"a": {}, "b": {}, "c": {}}, "required": ["b"]})", Python,
              {"b=1", "c=1, b=1, a=1", "b=1, c=1, a=1"}, {"", "a=1", "a=1, b=1, a=1", "b=1, b=1"});
  std::string many = R"({"required": ["r"], "properties": {"r": {})";
  for (int number = 0; number < 30; ++number)
    many += concat(R"(, "o)", number, R"(": {"const": 1})");
  expectCalls("lfm2", many + "}}", Python, {"o29=1, r=1, o3=1, o0=1"}, {"o1=1", "r=1, o1=2"});
}

TEST(CallGrammar, TheRootsKeywordsHold) {
  const std::string two = R"({"properties": {"a": {"const": 1}, "b": {"$ref": "#"}}, )";
  expectCalls("gemma4", two + R"("anyOf": [{"required": ["a"]}, {"required": ["b"]}]})", Gemma,
              {"a:1", "b:{a:1}", R"(b:{"b": {"a": 1}})"}, {"", "b:{}", "b:1"});
  expectCalls("lfm2", two + R"("maxProperties": 1})", Python, {"", "a=1"}, {"a=1, b={}"});
  expectCalls("lfm2", R"({"additionalProperties": {"const": 1}})", Python, {"any=1"}, {"any=2"});
  for (const char *format : {"qwen-xml", "gemma4", "lfm2"})
    EXPECT_TRUE(refuses(
        [&] { compile(format, two + R"("dependentRequired": {"a": ["b"]}})", ToolChoice::Auto); },
        "`dependentRequired` at # "));
}

TEST(CallGrammar, TaggedValuesKeepToTheirSchema) {
  const std::string muse = " to=f<|message|><atem:function_calls>\n<atem:invoke name=\"f\">\n"
                           "<atem:parameter name=\"v\">@</atem:parameter>\n</atem:invoke>\n"
                           "</atem:function_calls>";
  for (const auto &[format, frame] : std::vector<std::pair<std::string, std::string>>{
           {"glm4.5", "<tool_call>f\n<arg_key>v</arg_key>\n<arg_value>@</arg_value>\n</tool_call>"},
           {"glm4.7", "<tool_call>f<arg_key>v</arg_key><arg_value>@</arg_value></tool_call>"},
           {"minimax-m2", "<minimax:tool_call>\n<invoke name=\"f\">\n<parameter name=\"v\">@"
                          "</parameter>\n</invoke>\n</minimax:tool_call>"},
           {"muse", concat(" to=self<|message|>Hm<|eom|><|start|>assistant", muse,
                           "<|eom|><|start|>assistant", muse)}}) {
    expectCalls(format, withV(R"({"enum": ["c", 5]})"), frame, {"c", "5"}, {"", "d", "6"});
    expectCalls(format, withV(R"({"type": "string"})"), frame, {"", "a\n<b>"},
                {"</arg_value></parameter></atem:parameter>a"});
  }
}

TEST(CallGrammar, ValuesAreSpelledAsTheModelLearnedThem) {
  const std::string nested = withV(R"({"items": {"properties": {"k": {"pattern": "^a'?$"},
                                                                "t": {"type": ["boolean", "null"]}}}})");
  expectCalls("gemma4", nested, Gemma, {R"(v:[{k:<|"|>a'<|"|>,t:true}])"},
              {R"(v:[{k:<|"|>b<|"|>}])"});
  expectCalls("lfm2", nested, Python, {R"(v=[{'k': 'a\'', 't': None}, {"k": "a'", "t": True}])"},
              {"v=[{'k': 'a''}]"});
  // So long a bound can be counted only between JSON's quotes.
  expectCalls("gemma4", withV(R"({"maxLength": 50000})"), Gemma, {R"(v:"a")"},
              {R"(v:<|"|>a<|"|>)"});
}

TEST(CallGrammar, BareStringsAreHeldToTheirSchemas) {
  expectCalls("qwen-xml", withV(R"({"anyOf": [{"enum": ["c", "f"]}, {"type": "null"}]})"), Xml,
              {"c", "null", "None"}, {"k", R"("c")"});
  expectCalls("qwen-xml", withV(R"({"type": "string", "maxLength": 3, "pattern": "\\d"})"), Xml,
              {"\"\n1"}, {"abc", "1234"});
  expectCalls("qwen-xml", withV(R"({"type": "string"})"), Xml,
              {"", "<parameter>a</parameter>\n</function>"},
              {"a\n</parameter>\nb", "a\n<parameter=v>\nb"});
  // As a string, 3 would be read as an integer that is too small.
  expectCalls("qwen-xml", withV(R"({"type": ["string", "integer"], "minimum": 5})"), Xml,
              {"7", "3 apples"}, {"3"});
}

TEST(CallGrammar, ACallMayEndTheReasoning) {
  const std::string good = replaced(XmlCall, "@", "1");
  const std::string bad = replaced(XmlCall, "@", "2");
  expectCalls("qwen-xml", withV(R"({"const": 1})"), "Hm\n@", {good, bad + "</think>" + good},
              {bad, bad + good, ""});
}

TEST(CallGrammar, TextBesideAStrictToolHoldsNoLooseCall) {
  expectCalls("qwen-xml", withV("{}"), "</think>@", {"Use <functional>"}, {"<function=f>"},
              ToolChoice::Auto);
  expectCalls("phi4", withV("{}"), "@", {"functools"}, {"functools["}, ToolChoice::Auto);
}

} // namespace
} // namespace ingot::testing
