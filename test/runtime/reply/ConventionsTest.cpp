// A conversation that OpenAI's API takes, or that holds Ingot's own output, suits every template.
#include "test/runtime/reply/Fixtures.h"

#include <gmock/gmock.h>
#include <random>

namespace ingot::testing {
namespace {

using namespace reply;
using ::testing::EndsWith;
using ::testing::HasSubstr;

const std::string Plain = "{% for m in messages %}({{ m.role[0] }}:{{ m.content }}){% endfor %}";

/// Calls and results do not count as turns, and an empty reply is rejected, as in Mistral's.
const std::string Strict = R"({{ tools | tojson if tools }}{% set n = namespace(turns=0) %}
{%- for m in messages %}
  {%- if m.role == 'system' and not loop.first %}{{ raise_exception('late') }}{% endif %}
  {%- if m.role in ['user', 'assistant'] and not m.tool_calls %}
    {%- if (m.role == 'user') != (n.turns is even) %}{{ raise_exception('out of turn') }}{% endif %}
    {%- if m.role == 'assistant' and not m.content %}{{ raise_exception('empty') }}{% endif %}
    {%- set n.turns = n.turns + 1 %}
  {%- endif %}({{ m.role[0] }}:{{ m.content }}
  {%- for c in m.tool_calls %}[TOOL_CALLS]{{ c.function.name }}[ARGS]{{ dict(c.function.arguments) | tojson }}{% endfor %})
{%- endfor %}{{ raise_exception('no user') if n.turns == 0 }})";

/// Results come before the text of their message, and only text ends its turn, as in Gemma 4's.
const std::string TextLast = R"({{ 'Use <|tool_call> for ' ~ tools | tojson if tools }}
{%- for m in messages if m.role != 'tool' %}({{ m.role[0] }}:
  {%- for c in m.tool_calls %}<|tool_call>call:{{ c.function.name ~ c.function.arguments | tojson }}<tool_call|>{% endfor %}
  {%- for c in m.tool_calls %}{% for r in messages if r.tool_call_id == c.id %}={{ r.content }}{% endfor %}{% endfor %}
  {{- m.content ~ ')' if m.content }}
{%- endfor %})";

std::string textOf(const Conversation &conversation) {
  std::string text;
  for (const int32_t id : conversation.encode())
    text += vocabulary(true).piece(id);
  return text;
}

std::string promptOf(Conversation conversation, const std::vector<Message> &messages,
                     ChatSettings settings = {}) {
  conversation.configure(std::move(settings));
  for (const Message &message : messages)
    conversation.add(message);
  return textOf(conversation);
}

Conversation with(const std::string &source) { return {source, vocabulary(true)}; }

Conversation with(ChatSources sources) {
  return Conversation(std::make_shared<ChatTemplates>(sources, vocabulary(true)));
}

Message calling(const std::string &arguments, const std::string &text = "") {
  return {.role = "assistant", .content = text, .calls = {{"a", "f", arguments}}};
}

const Message Question{"user", "Q"};
const Message Result{.role = "tool", .content = "R", .callId = "a"};

TEST(Conventions, MessagesAreJoinedOnlyForATemplateThatNeedsIt) {
  const std::vector<Message> messages = {
      {"assistant", "1"}, {"user", "2"}, {"user", "3"}, {"assistant", "4"}, {"assistant", "5"}};
  EXPECT_EQ(promptOf(with(Plain), messages), "(a:1)(u:2)(u:3)(a:4)(a:5)");
  EXPECT_EQ(promptOf(with(Strict), messages), "(u:)(a:1)(u:2\n\n3)(a:4\n\n5)");
  EXPECT_EQ(promptOf(with(Strict), {{"system", "1"}}), "(s:1)(u:)");
}

TEST(Conventions, ARejectedSystemPromptStartsTheFirstTurn) {
  const std::string source = "{{ raise_exception('no') if messages[0].role == 'system' }}" + Plain;
  EXPECT_EQ(promptOf(with(source), {{"system", "1"}, Question, {"system", "2"}}),
            "(u:1\n\n2\n\nQ)");
}

TEST(Conventions, AnEmptyOrUnansweredReplyIsTakenBack) {
  EXPECT_EQ(promptOf(with(Strict), {Question, {"assistant"}, Question}), "(u:Q)(a: )(u:Q)");
  EXPECT_THAT(promptOf(with(Strict), {Question, calling("{}"), Result, Question}),
              EndsWith("(t:R)(a: )(u:Q)"));
}

TEST(Conventions, AReplyThatSpellsAChannelIsTakenBack) {
  const std::string source = "{% for m in messages if '<|channel|>final' in m.content %}{{ "
                             "raise_exception('no') }}{% endfor %}" +
                             Plain;
  EXPECT_EQ(promptOf(with(source), {Question, {"assistant", "<|channel|>final"}}),
            "(u:Q)(a:<|channel|> final)");
}

TEST(Conventions, BrokenArgumentsBecomeAnObjectWhereOneIsNeeded) {
  for (const auto &[arguments, shown] : {std::pair{R"({"s": "a\"}b)", R"({"s": "a\"}b"})"},
                                         {R"({"n": [1, {"k": 2)", R"({"n": [1, {"k": 2}]})"},
                                         {R"({"n": 1, "s":)", R"({"n": 1})"},
                                         {" ", "{}"},
                                         {"[1]", R"({"arguments": "[1]"})"},
                                         {"n=1", R"({"arguments": "n=1"})"}})
    EXPECT_THAT(promptOf(with(Strict), {Question, calling(arguments), Result}),
                HasSubstr(concat("[ARGS]", shown, ")")));
  EXPECT_THAT(promptOf(with(toolTemplate("lfm2")), {Question, calling(R"({"n": 1)"), Result}),
              HasSubstr("[f(n=1)]"));
}

TEST(Conventions, ACallMayBeCutOffAnywhereInAnyFormat) {
  const std::string whole = R"({"s": "a\n\u00e9,", "n": [-1.5e3, {"k": null}], "t": true})";
  for (const auto &file : std::filesystem::directory_iterator(INGOT_FIXTURES "/templates/tools")) {
    const Conversation empty = with(readTextFile(file.path()));
    for (size_t size = 0; size <= whole.size(); ++size)
      EXPECT_NO_THROW(promptOf(empty, {Question, calling(whole.substr(0, size)), Result}))
          << file.path() << " " << size;
  }
}

TEST(Conventions, TextStaysBeforeItsCalls) {
  Message second = calling("{}", "Again");
  second.calls = {{"b", "g", "{}"}, {"c", "f", "{}"}};
  EXPECT_THAT(
      promptOf(with(TextLast),
               {{"user", "<|tool_call>"},
                calling("{}", "Look"),
                Result,
                second,
                {"tool", "1"},
                {"tool", "<|tool_call>"}},
               {.tools = parseTools(TwoTools)}),
      EndsWith("(u:<|tool_call>)(a:Look<|tool_call>call:f{}<tool_call|>=R(a:Again"
               "<|tool_call>call:g{}<tool_call|><|tool_call>call:f{}<tool_call|>=1=<|tool_call>"));
}

TEST(Conventions, RandomConversationsKeepEveryText) {
  std::minstd_rand random(1);
  for (const std::string &source :
       {Strict, TextLast, toolTemplate("hermes"), toolTemplate("qwen-xml")}) {
    const Conversation empty = with(source);
    for (int round = 0; round < 200; ++round) {
      std::vector<Message> messages;
      for (size_t left = 1 + random() % 6; left != 0; --left) {
        const std::string id = concat("<", messages.size(), ">");
        const char *role = std::array{"system", "user", "assistant", "assistant"}[random() % 4];
        messages.push_back({role, random() % 4 == 0 ? "" : id});
        if (messages.back().role == "assistant" && random() % 2 == 0) {
          messages.back().calls = {{id, "f", random() % 2 == 0 ? "{}" : R"({"s": ")"}};
          if (random() % 4 != 0)
            messages.push_back({.role = "tool", .content = "of" + id, .callId = id});
        }
      }
      std::string prompt;
      ASSERT_NO_THROW(prompt = promptOf(empty, messages)) << round << source;
      for (const Message &message : messages)
        ASSERT_THAT(prompt, HasSubstr(message.content.text())) << round << source;
    }
  }
}

TEST(Conventions, AnEffortSwitchesReasoning) {
  for (const std::string name : {"enable_thinking", "thinking"}) {
    const Conversation empty = with("{{ " + name + " }}/{{ reasoning_effort }}");
    EXPECT_EQ(promptOf(empty, {Question}), "/");
    EXPECT_EQ(promptOf(empty, {Question}, {.reasoningEffort = "low"}), "True/low");
    EXPECT_EQ(promptOf(empty, {Question}, {.reasoningEffort = "none"}), "False/");
    EXPECT_EQ(
        promptOf(empty, {Question}, {.variables = {{name, false}}, .reasoningEffort = "high"}),
        "False/high");
  }
}

TEST(Conventions, TheTemplateForToolsServesChatsThatHaveThem) {
  const std::string forTools = "{{ tools | length }}" + Strict;
  const Conversation empty = with(ChatSources{Plain, forTools});
  EXPECT_EQ(promptOf(empty, {Question}), "(u:Q)");
  EXPECT_THAT(promptOf(empty, {Question}, {.tools = parseTools(TwoTools)}), HasSubstr("2[{"));
  EXPECT_EQ(promptOf(empty, {Question, calling("{}"), Result}),
            "0(u:Q)(a:[TOOL_CALLS]f[ARGS]{})(t:R)");

  const Conversation broken = with(ChatSources{Plain, "{% include 'x' %}"});
  EXPECT_EQ(promptOf(broken, {Question}), "(u:Q)");
  EXPECT_TRUE(refuses([&] { promptOf(broken, {Question}, {.tools = parseTools(TwoTools)}); },
                      "tool_use chat template"));
}

TEST(Conventions, ThoseOfAnExportAreUsedUnlessOfAnotherVersion) {
  const std::string stored = ChatTemplates({Strict}, vocabulary(true)).serializeConventions();
  EXPECT_THAT(stored, HasSubstr(R"("call_format": "mistral-v13")"));
  EXPECT_EQ(ChatTemplates({Plain, "", stored}, vocabulary(true)).serializeConventions(), stored);
  EXPECT_EQ(promptOf(with(ChatSources{Plain, "", stored}), {Question, Question}), "(u:Q\n\nQ)");
  for (const std::string &other : {replaced(stored, R"("version": )", R"("version": 9)"),
                                   replaced(stored, "mistral-v13", "of-a-later-version")})
    EXPECT_EQ(promptOf(with(ChatSources{Plain, "", other}), {Question, Question}), "(u:Q)(u:Q)");
}

TEST(Conventions, AVariableMayChangeThem) {
  const Conversation empty = with("{% if picky %}" + Strict + "{% else %}" + Plain + "{% endif %}");
  EXPECT_EQ(promptOf(empty, {Question, Question}), "(u:Q)(u:Q)");
  EXPECT_EQ(promptOf(empty, {Question, Question}, {.variables = {{"picky", true}}}), "(u:Q\n\nQ)");
}

TEST(Conventions, ChatMlMeansHermesUnlessItSaysOtherwise) {
  const auto formatOf = [](const std::string &source) {
    const CallFormat *format = ChatTemplates({source + Plain}, vocabulary(false)).callFormat();
    return format != nullptr ? std::string(format->name) : "none";
  };
  EXPECT_EQ(formatOf("<|im_start|>{{ tools }}"), "hermes");
  EXPECT_EQ(formatOf("<|im_start|>{{ tools }} Call them as f(x)."), "none");
  EXPECT_EQ(formatOf("<|im_start|>"), "none");
}

} // namespace
} // namespace ingot::testing
