// What grammars allow, text by text. properties.py checks them with jsonschema.
#include "runtime/grammar/Grammar.h"
#include "runtime/support/Failures.h"
#include "runtime/support/Text.h"
#include "test/runtime/text/Fixtures.h"

namespace ingot::testing {
namespace {

using Texts = std::vector<std::string>;

const Tokenizer &tokenizer() {
  static const Tokenizer Loaded = load("qwen.json");
  return Loaded;
}

int32_t added(std::string_view spelling) { return tokenizer().findAddedToken(spelling).value(); }

std::shared_ptr<const Grammar> compile(const Form &form) {
  // With rows of padding, as models have.
  static const GrammarCompiler Compiler(tokenizer(), tokenizer().vocabSize() + 37,
                                        {added("<|im_end|>")});
  return Compiler.compile(form);
}

bool isSet(std::span<const uint32_t> mask, int32_t id) { return (mask[id / 32] >> id % 32) & 1; }

/// Spellings of added tokens are those tokens.
bool allows(const Grammar &grammar, const std::string &text) {
  const auto matcher = grammar.start();
  for (const int32_t id : tokenizer().encode(text, {.addBos = false, .parseSpecial = true})) {
    if (!isSet(matcher->allowed(), id))
      return false;
    matcher->accept(id);
  }
  EXPECT_EQ(matcher->isComplete(), isSet(matcher->allowed(), added("<|im_end|>"))) << text;
  return matcher->isComplete();
}

void expectForm(const Form &form, const Texts &good, const Texts &bad) {
  const auto grammar = compile(form);
  for (const std::string &text : good)
    EXPECT_TRUE(allows(*grammar, text)) << form.bytes << " should allow " << text;
  for (const std::string &text : bad)
    EXPECT_FALSE(allows(*grammar, text)) << form.bytes << " should not allow " << text;
}

void expectSchema(const std::string &schema, const Texts &good, const Texts &bad) {
  expectForm(Form::json(schema), good, bad);
}

auto refusesSchema(const std::string &schema, std::string_view part) {
  return refuses([&] { compile(Form::json(schema)); }, part);
}

TEST(Schema, AnyObject) {
  expectForm(Form::jsonObject(), {"{}", R"({"a": [1, -2.5e3, null], "": {"b":true}})"},
             {"[]", "1", "{", R"({"a": 1,})", R"({"a": 01})", "{} ", " {}"});
}

TEST(Schema, WhiteSpaceIsBounded) {
  expectSchema(R"({"properties": {"a": {"type": "boolean"}}, "required": ["a"]})",
               {R"({"a":true})", "{\n    \"a\": false\n}"},
               {"{\n\n\"a\":true}", R"({  "a":true})", "{\n" + repeat(" ", 25) + "\"a\":true}"});
}

TEST(Schema, Strings) {
  expectSchema(R"({"type": "string"})", {R"("")", R"("é🙂\n\"\u00e9\ud83d\ude42")"},
               {"\"\t\"", R"("\x")", R"("\ud83d")", "\"\xC3\"", "\"\xE0\x9F\x80\"",
                "\"\xED\xA0\x80\"", R"("<think>")", R"("<|im_start|>")"});
  expectSchema(R"({"minLength": 2, "maxLength": 3})", {R"("ab")", R"("é🙂c")"},
               {R"("é")", R"("abcd")", "\"a\tb\""});
  expectSchema(R"({"minLength": 2})", {R"("ab")", R"("ab\ncd\"")"}, {R"("a")", R"("\n")"});
  expectSchema(R"({"maxLength": 500000})", {R"("abc")"}, {"1"});
}

TEST(Schema, PatternsMatchAnywhereUnlessAnchored) {
  expectSchema(R"({"pattern": "^b+$"})", {R"("bb")"}, {R"("ab")", R"("ba")", R"("")"});
  expectSchema(R"({"pattern": "^(?:ab{1,2})?(c+d)?$"})", {R"("")", R"("abbccd")"},
               {R"("b")", R"("c")"});
  expectSchema(R"({"pattern": "@"})", {R"("a@b")"}, {R"("ab")"});
  expectSchema(R"({"pattern": "^a|[|$]\\$|z$"})", {R"("ax")", R"("x|$x")", R"("xz")"},
               {R"("xa")", R"("zx")"});
  expectSchema(R"({"pattern": "^\\S+$", "minLength": 1})", {R"("é")"}, {R"("a"b")", R"("a\")"});
  expectSchema(R"({"format": "date"})", {R"("2024-02-29")", R"("2000-02-29")", R"("1999-12-31")"},
               {R"("2023-02-29")", R"("1900-02-29")", R"("2024-04-31")"});
  expectSchema(R"({"type": "string", "format": "our-own"})", {R"("x")"}, {"1"});
}

TEST(Schema, AnEscapeCountsAsOneCharacter) {
  expectSchema(R"({"minLength": 3, "maxLength": 3})", {R"("a\"\n")", R"("\u00e9\\\ud83d\ude42")"},
               {R"("a\n")", R"("a\"\nb")", R"("ab\q")", R"("ab\ud83d")", R"("ab\")"});
}

TEST(Schema, ALongCountStaysInItsGroup) {
  const auto quoted = [](const std::string &text) { return '"' + text + '"'; };
  expectSchema(R"({"pattern": "^(x{1,150}|y{1,150})(-z{130})?$"})",
               {quoted(repeat("x", 150)), quoted("y-" + repeat("z", 130))},
               {quoted("xy"), quoted(repeat("x", 151)), quoted("x-"), quoted("xz")});
}

TEST(Schema, PatternsFormatsAndLengthsHoldTogether) {
  expectSchema(R"({"pattern": "^b+$", "maxLength": 3})", {R"("bbb")"}, {R"("bbbb")", R"("a")"});
  expectSchema(R"({"format": "date", "allOf": [{"pattern": "^20"}, {"pattern": "9$"}]})",
               {R"("2024-02-29")"}, {R"("2023-02-29")", R"("1999-01-09")", R"("2024-02-28")"});
  expectSchema(R"({"format": "uri", "minLength": 1, "maxLength": 2083})", {R"("https://a.b/c")"},
               {R"("a b")"});
  expectSchema(R"({"format": "email", "pattern": "^(?!\\.)(?!.*--)[-a-z.]+@[a-z.]+$"})",
               {R"("a-b@c.org")"}, {R"("a--b@c.org")", R"("A@c.org")", R"("a@c")"});
  expectSchema(R"({"pattern": "(^$)|^a\"\\n$"})", {R"("")", R"("a\"\n")"}, {R"("b")"});
}

TEST(Schema, Numbers) {
  expectSchema(R"({"type": "number", "minimum": 1e-9, "exclusiveMaximum": 2.5e-8})",
               {"1e-09", "0.0000000123456789", "2.4999E-8"}, {"0", "9.9e-10", "2.5e-8", "1e-7"});
  expectSchema(R"({"type": "integer", "maximum": 9223372036854775807, "minimum": 0})",
               {"9223372036854775807"}, {"9223372036854775808"});
  expectSchema(R"({"type": "integer", "exclusiveMinimum": -2.5, "exclusiveMaximum": 10})",
               {"-2", "0", "9"}, {"-3", "10", "1.5"});
  expectSchema(R"({"type": "number", "exclusiveMinimum": 0, "maximum": 1})", {"0.001", "1", "1.0"},
               {"0", "0.0", "1.01", "-0.5"});
  expectSchema(R"({"type": "number", "minimum": -1e308, "maximum": 1e308})", {"-5.5"}, {"1e309"});
  expectSchema(R"({"multipleOf": 7})", {"0", "-14", "7007"}, {"15", "07"});
  expectSchema(R"({"multipleOf": 500, "minimum": -600, "maximum": 1000})", {"-500", "0", "1000"},
               {"-1000", "1500", "250"});
}

TEST(Schema, Arrays) {
  expectSchema(R"({"items": {"type": "null"}, "minItems": 1, "maxItems": 2})",
               {"[null]", "[null, null]"}, {"[]", "[1]", "[null,null,null]"});
  for (const char *tuple : {R"({"prefixItems": [{"const": 1}, {"const": 2}], "items": false})",
                            R"({"items": [{"const": 1}, {"const": 2}], "additionalItems": false})"})
    expectSchema(tuple, {"[]", "[1]", "[1,2]"}, {"[2]", "[1,2,2]"});
  expectSchema(R"({"prefixItems": [{"const": 1}, {"const": 2}], "maxItems": 1})", {"[1]"},
               {"[1,2]"});
}

TEST(Schema, PropertiesComeInTheirOrder) {
  expectSchema(R"({"properties": {"z": {"const": 1}, "a\"": {"const": 2}, "no": false},
                   "required": ["more"]})",
               {R"({"z":1,"a\"":2,"more":[]})", R"({"more":0})"},
               {"{}", R"({"a\"":2,"z":1,"more":0})", R"({"no":1,"more":0})", R"({,"more":0})"});
  expectSchema(R"({"properties": {"a": {}, "b": {}, "c": {}}, "minProperties": 1,
                   "maxProperties": 2})",
               {R"({"b":1})", R"({"a":1,"c":1})"}, {"{}", R"({"a":1,"b":1,"c":1})"});
  expectSchema(R"({"propertyNames": {"enum": ["x", 1]}, "additionalProperties": {"const": 0}})",
               {R"({"x":0})"}, {R"({"y":0})", R"({"x":1})", "{1:0}"});
  expectSchema(R"({"properties": {}, "additionalProperties": false})", {"{}"}, {R"({"a":1})"});
}

TEST(Schema, ManyOptionalPropertiesKeepTheirOrder) {
  std::string schema = R"({"required": ["p300"], "properties": {"p0": {})";
  for (int number = 1; number < 600; ++number)
    schema += concat(R"(, "p)", number, R"(": {})");
  const auto with = [](std::initializer_list<int> numbers) {
    return "{" + listed(numbers, [](int number) { return concat("\"p", number, "\":1"); }) + "}";
  };
  expectSchema(schema + "}}", {with({300}), with({0, 15, 16, 255, 256, 299, 300, 301, 599})},
               {with({301}), with({512}), with({17, 16, 300}), with({256, 256, 300}),
                with({300, 512, 511})});
}

TEST(Schema, KeywordsBesideReferencesAndChoicesHold) {
  expectSchema(R"({"$ref": "#/$defs/a~1b%20c", "maximum": 3,
                   "$defs": {"a/b c": {"type": "integer", "minimum": 2}, "unused": {"not": {}}}})",
               {"2", "3"}, {"1", "4"});
  expectSchema(R"({"maxLength": 1, "anyOf": [{"type": "string"}, {"type": "null"}]})",
               {R"("a")", "null"}, {R"("ab")"});
  expectSchema(R"({"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]},
                             {"properties": {"a": {"minimum": 5}, "b": {"const": 0}}}]})",
               {R"({"a":5,"b":0})"}, {R"({"a":4})", R"({"b":0})"});
  expectSchema(R"({"type": "string", "enum": ["a", "abc", 1], "maxLength": 2})", {R"("a")"},
               {R"("abc")", "1"});
}

TEST(Schema, RecursiveTree) {
  expectSchema(R"({"properties": {"kids": {"items": {"$ref": "#"}}}, "required": ["kids"]})",
               {R"({"kids":[{"kids":[]},{"kids":[{"kids":[]}]}]})"}, {R"({"kids":[{}]})"});
}

TEST(Schema, OneOfNeedsOptionsThatExcludeEachOther) {
  expectSchema(R"({"oneOf": [{"$ref": "#/$defs/cat"}, {"$ref": "#/$defs/dog"}, {"type": "null"}],
      "$defs": {"cat": {"type": "object", "properties": {"is": {"const": "cat"}}, "required": ["is"]},
                "dog": {"type": "object", "properties": {"is": {"enum": ["dog"]}}, "required": ["is"]}}})",
               {R"({"is":"cat"})", R"({"is":"dog"})", "null"}, {"{}"});
  expectSchema(R"({"type": "object", "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})",
               {R"({"a":1})", R"({"b":1})"}, {R"({"a":1,"b":1})"});
  EXPECT_TRUE(refusesSchema(R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})", "`oneOf`"));
  EXPECT_TRUE(refusesSchema(R"({"type": "object", "properties": {"a": {}, "b": {}},
                                "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})",
                            "`oneOf`"));
}

TEST(Schema, WhatCannotBeEnforcedIsRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"not", R"("not": {})"},
      {"if", R"("if": {}, "then": false)"},
      {"uniqueItems", R"("uniqueItems": true)"},
      {"contains", R"("contains": {})"},
      {"patternProperties", R"("patternProperties": {})"},
      {"dependentRequired", R"("dependentRequired": {})"},
      {"enum", R"("enum": [])"},
      {"enum", R"("enum": ["a"], "pattern": "b")"},
      {"type", R"("type": "str")"},
      {"multipleOf", R"("multipleOf": 0.1)"},
      {"multipleOf", R"("multipleOf": 1001)"},
      {"exclusiveMinimum", R"("minimum": 0, "exclusiveMinimum": true)"},
      {"minProperties", R"("minProperties": 2)"},
      {"format", R"("format": "iri")"},
      {"minimum", R"("type": "integer", "minimum": 1e19)"},
      {"pattern", R"("pattern": "^.(?!a).$")"},
      {"pattern", R"("pattern": "^(?!a)b|c")"},
      {"pattern", R"("pattern": "(?i)a")"},
      {"pattern", R"("pattern": "a.{40}$")"},
      {"pattern", R"("pattern": "(){999999999}")"},
      {"pattern", R"("pattern": "\\bword")"},
      {"pattern", R"("pattern": "(a)\\1")"},
      {"pattern", R"("pattern": "\\p{L}")"},
      {"pattern", R"("pattern": "a)(b")"},
      {"pattern", R"("pattern": "^.{1,99999}$")"},
      {"$ref", R"("$ref": "other.json")"},
      {"$ref", R"("$ref": "#/nowhere")"}};
  for (const auto &[keyword, keywords] : cases) {
    const std::string schema = R"({"properties": {"p": {)" + keywords + "}}}";
    EXPECT_TRUE(refusesSchema(schema, "`" + keyword + "` at #/properties/p ")) << keywords;
    expectForm(Form::lenientJson(schema, "a tool"), {"{}"}, {"[]"});
  }
}

TEST(Schema, ImpossibleOrExcessiveOnesAreRefused) {
  for (const char *schema :
       {"false", R"({"type": "integer", "minimum": 1.1, "maximum": 1.9})",
        R"({"minLength": 3, "maxLength": 2})", R"({"allOf": [{"type": "null"}, {"const": 1}]})",
        R"({"properties": {"next": {"$ref": "#"}}, "required": ["next"]})"})
    EXPECT_TRUE(refusesSchema(schema, "no value fits the schema")) << schema;
  EXPECT_TRUE(refusesSchema(R"({"anyOf": [{"$ref": "#"}]})", "leads back to itself"));
  EXPECT_TRUE(refusesSchema(R"(start ::= "a")", "is not JSON"));
  EXPECT_TRUE(refusesSchema("[]", "must be a JSON object"));
  EXPECT_TRUE(refusesSchema(repeat(R"({"items":)", 100'000), "nests more than 64"));
  const std::string choice = R"({"anyOf": [{"minimum": 1}, {"minimum": 2}]},)";
  EXPECT_TRUE(refusesSchema(R"({"allOf": [)" + repeat(choice, 40) + "{}]}", "too intricate"));
  EXPECT_THROW(compile(Form::json("1")), InvalidArgument);
}

TEST(Schema, TheLatestGrammarsAreKept) {
  const auto first = compile(Form::json(R"({"const": "kept"})"));
  EXPECT_EQ(compile(Form::json(R"({"const": "kept", "title": "A"})")), first);
  for (int number = 0; number < 64; ++number)
    compile(Form::json(concat(R"({"const": )", number, "}")));
  EXPECT_NE(compile(Form::json(R"({"const": "kept"})")), first);
}

TEST(Form, ReasoningEndsOnlyAtItsToken) {
  const Form form =
      Form::sequence({Form::until(added("<r>")), Form::space(), Form::json(R"({"type": "null"})")});
  expectForm(form, {"<r>null", "So <think>\t🙂 it is<r>\n\nnull"},
             {"null", "a<r>b", "a<r><r>null", "a<|im_end|>"});
  const auto matcher = compile(form)->start();
  for (const char *piece : {"<", "r", ">null"})
    for (const int32_t id : tokenizer().encode(piece, {.addBos = false}))
      matcher->accept(id);
  EXPECT_FALSE(matcher->isComplete());
}

TEST(Form, CallsAreTokensAroundSchemas) {
  const auto callOf = [](const std::string &name, const std::string &schema) {
    return Form::sequence({Form::text(name + "\n"), Form::json(schema)});
  };
  const Form call = Form::sequence(
      {Form::token(added("<|im_start|>")),
       Form::choice({callOf("f", R"({"const": 1})"), callOf("\"g\\é", R"({"const": 2})")})});
  expectForm(Form::sequence({Form::freeText(), call, Form::repeated(call)}),
             {"<|im_start|>f\n1", "Well,\n<|im_start|>\"g\\é\n2<|im_start|>f\n1"},
             {"", "<|im_start|>f\n2", "<think><|im_start|>f\n1", "<|im_start|>f\n1x"});
  expectForm(Form::sequence({Form::untilText("[end]"), Form::optional(Form::text("!"))}),
             {"a[en[end]", "[end]!"}, {"a", "[end][end]", "<|im_start|>[end]"});
  expectForm(Form::textNotStartingWith("{ ^"), {"a{", "é"}, {"", "{a", " a", "^", "<think>"});
}

} // namespace
} // namespace ingot::testing
