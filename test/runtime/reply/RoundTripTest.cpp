// Random schemas and awkward values, written as each template writes them, must come back equal.
#include "test/runtime/reply/Replies.h"

#include <nlohmann/json.hpp>
#include <random>

namespace ingot::testing {
namespace {

using Json = nlohmann::ordered_json;

class Arguments {
public:
  explicit Arguments(unsigned seed) : random(seed) {
    std::tie(schema, value) = object(2);
    if (chance(4))
      schema = referTo(schema);
    schema["$defs"] = definitions;
  }

  Json schema;
  Json value;

private:
  using Drawn = std::pair<Json, Json>;

  bool chance(unsigned oneIn) { return random() % oneIn == 0; }

  template <typename Item>
  Item oneOf(std::initializer_list<Item> items) {
    return items.begin()[random() % items.size()];
  }

  std::string text() {
    if (chance(3))
      return oneOf({"", "7", "-1.50", "true", "None", "null", "[1]", "{}", "\"a\"", " a ", "\n"});
    std::string text;
    for (size_t count = 1 + random() % 5; count > 0; --count)
      text += oneOf({"a",
                     " ",
                     "\n",
                     "\r\n",
                     "\t",
                     "\x01",
                     "é🙂",
                     "\"",
                     "'",
                     "'''",
                     "\\",
                     "\\n",
                     "\\/",
                     "\\x41",
                     ",",
                     ":",
                     "=",
                     ")",
                     "]",
                     "}",
                     "{",
                     "&lt;",
                     "</parameter>",
                     "<parameter>",
                     "</arg_value>a",
                     "</atem:parameter>",
                     "\n</function>\n",
                     "a<parameter=a>",
                     "a</tool_call>",
                     "a<think>",
                     "', a='"});
    return text;
  }

  Json referTo(const Json &target) {
    const std::string name = concat("d", definitions.size());
    definitions[name] = target;
    return {{"$ref", "#/$defs/" + name}};
  }

  Drawn object(int depth) {
    Drawn drawn = {{{"type", "object"}, {"properties", Json::object()}}, Json::object()};
    for (const char *key : {"path", "a", "Z", "two words", "k-1", "é"})
      if (chance(2))
        std::tie(drawn.first["properties"][key], drawn.second[key]) = wrapped(depth - 1);
    return drawn;
  }

  Drawn plain(int depth) {
    switch (random() % (depth > 0 ? 8 : 6)) {
    case 0:
      return {{{"type", "integer"}}, oneOf<int64_t>({0, -7, INT64_MAX, (1LL << 53) + 1})};
    case 1:
      return {{{"type", "number"}}, oneOf({0.1, -2.0, 1e-7, 1.5e300})};
    case 2:
      return {{{"type", "boolean"}}, chance(2)};
    case 3: {
      const std::string listed = text();
      return {{{"enum", Json::array({listed, "other"})}}, listed};
    }
    case 6: {
      const auto [item, one] = wrapped(depth - 1);
      return {{{"type", "array"}, {"items", item}}, Json::array_t(random() % 3, one)};
    }
    case 7:
      return object(depth);
    default:
      return {{{"type", "string"}}, text()};
    }
  }

  /// The same type, as schema libraries state it.
  Drawn wrapped(int depth) {
    auto [type, drawn] = plain(depth);
    if (chance(4))
      type = referTo(type);
    if (chance(6))
      type = {{"allOf", Json::array({type})}};
    // Without quotes, nothing would tell these from null.
    if (chance(4) && drawn != "None" && drawn != "null")
      return {{{"anyOf", Json::array({type, {{"type", "null"}}})}}, chance(3) ? Json() : drawn};
    return {type, drawn};
  }

  std::mt19937 random;
  Json definitions = Json::object();
};

struct Writer {
  const char *format;
  /// Writes a call of f with the arguments `all`, in the manner of a published template. If it is
  /// null, the format writes the call itself.
  const char *source = nullptr;
};

constexpr Writer Writers[] = {
    {"hermes", R"(<tool_call>
{"name": "f", "arguments": {{ all | tojson }}}
</tool_call>)"},
    {"llama3", R"({"name": "f", "parameters": {{ all | tojson(indent=2, ensure_ascii=true) }}})"},
    {"mistral-v3",
     R"([TOOL_CALLS][{"name": "f", "arguments": {{ all | tojson }}, "id": "abc123XYZ"}])"},
    {"gpt-oss", " to=functions.f<|channel|>commentary json<|message|>{{ all | tojson }}"},
    {"qwen-xml", R"({{ '<tool_call>\n<function=f>\n' }}
       {%- for key, value in all | items %}
         {%- set isNested = value is mapping or (value is sequence and value is not string) %}
         {{- '<parameter=' ~ key ~ '>\n' ~ (value | tojson if isNested else value | string) }}
         {{- '\n</parameter>\n' }}
       {%- endfor %}{{ '</function>\n</tool_call>' }})"},
    {"gemma4", R"({%- macro show(value) %}
         {%- if value is string %}<|"|>{{ value }}<|"|>
         {%- elif value is mapping %}{{ '{' }}
           {%- for key, item in value | dictsort %}{{ key }}:{{ show(item) }}{{ ',' if not loop.last }}
           {%- endfor %}{{ '}' }}
         {%- elif value is sequence %}[
           {%- for item in value %}{{ show(item) }}{{ ',' if not loop.last }}{% endfor %}]
         {%- else %}{{ value | tojson }}{% endif %}
       {%- endmacro %}<|tool_call>call:f{{ show(all) }}<tool_call|>)"},
    {"lfm2", R"(<|tool_call_start|>[f(
       {%- for key, value in all | items %}{{ key }}=
         {%- if value is string %}'
           {{- value | replace('\\', '\\\\') | replace("'", "\\'") | replace('\n', '\\n') }}'
         {%- elif value is iterable %}{{ value | tojson }}{% else %}{{ value }}{% endif %}
         {{- ', ' if not loop.last }}
       {%- endfor %})]<|tool_call_end|>)"},
    {"deepseek-v3.1"},
    {"gemma4"},
    {"glm4.5"},
    {"glm4.7"},
    {"minimax-m2"},
    {"muse"},
    {"nemotron"},
    {"gpt-oss"},
    {"granite"},
    {"lfm2"},
    {"llama3"},
    {"mistral-v3"},
    {"mistral-v11"},
    {"mistral-v13"},
    {"phi4"},
    {"qwen-xml"},
    {"smollm3"}};

TEST(RoundTrip, ArgumentsComeBackEqual) {
  const Tokenizer tokenizer = vocabulary(true);
  unsigned seed = 0;
  for (const auto &[format, source] : Writers) {
    Syntax syntax =
        *optionsFor({format, TwoTools, R"({"enable_thinking": false})"}, tokenizer).syntax;
    syntax.startsInReasoning = false;
    const ChatTemplate writer(source != nullptr ? source : "-", tokenizer);
    for (int trial = 0; trial < (source != nullptr ? 150 : 30); ++trial) {
      const Arguments drawn(++seed);
      syntax.tools =
          parseTools(R"([{"type": "function", "function": {"name": "f", "parameters": )" +
                     drawn.schema.dump() + "}}]");
      const ReplyOptions options{.syntax = std::make_shared<Syntax>(syntax)};
      const WrittenCall call{"abc123XYZ", "f",
                             jinja::parseJson(drawn.value.dump(), Origin::Template, "")};
      const MarkedText written = source != nullptr
                                     ? writer.render(jinja::Variables{{"all", call.arguments}})
                                     : syntax.format->write({&call, 1});
      SCOPED_TRACE(concat(format, ": ", written.view(), "\nfor ", drawn.schema.dump()));

      const std::string whole =
          partsOf(options, tokenizer, inChunks(tokenizer, written.view(), 1000));
      ASSERT_EQ(partsOf(options, tokenizer, inChunks(tokenizer, written.view(), 1)), whole);
      ASSERT_TRUE(whole.starts_with("⟦f:") && whole.ends_with("⟧")) << whole;
      const std::string arguments = replaced(replaced(whole, "⟦f:", ""), "⟧", "");
      // This type compares objects whatever the order of their keys.
      ASSERT_EQ(nlohmann::json::parse(arguments), nlohmann::json(drawn.value));
    }
  }
}

} // namespace
} // namespace ingot::testing
