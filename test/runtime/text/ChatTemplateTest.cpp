#include "runtime/text/ChatTemplate.h"

#include "test/runtime/text/Fixtures.h"

#include <algorithm>
#include <pthread.h>

namespace ingot::testing {
namespace {

using Messages = std::vector<ChatMessage>;

const Messages Conversation = {
    {"system", "Be brief."}, {"user", "Hi "}, {"assistant", "Hello"}, {"user", "Bye"}};

Ids controlIds(const Tokenizer &tokenizer, Ids ids) {
  std::erase_if(ids, [&](int32_t id) { return !tokenizer.isControl(id); });
  return ids;
}

::testing::AssertionResult refusesTemplate(const std::string &source, std::string_view part) {
  static const Tokenizer Nemo = load("nemo.json");
  return refuses([&] { ChatTemplate(source, Nemo).encode(Conversation); }, part)
         << " for " << source.substr(0, 200);
}

TEST(ChatTemplate, Llama2FormatEncodesEachExchangeAsMetaDoes) {
  const Tokenizer tokenizer = load("llama2.model");
  Ids expected = tokenizer.encode("[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\nHi [/INST] Hello ");
  expected.push_back(tokenizer.eosId());
  for (const int32_t id : tokenizer.encode("[INST] Bye [/INST]"))
    expected.push_back(id);
  const ChatTemplate chat("", tokenizer);
  EXPECT_EQ(chat.encode(Conversation), expected);
  EXPECT_TRUE(refuses([&] { chat.encode(Messages{{"assistant", ""}}); }, "take turns"));
}

TEST(ChatTemplate, Llama3FormatHasOneBos) {
  const Tokenizer tokenizer = load("tiktoken.model");
  const ChatTemplate chat("", tokenizer);
  EXPECT_EQ(chat.render(Messages{{"user", " Hi\n"}}),
            "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\nHi<|eot_id|>"
            "<|start_header_id|>assistant<|end_header_id|>\n\n");
  EXPECT_EQ(std::ranges::count(chat.encode(Conversation), tokenizer.bosId()), 1);
}

TEST(ChatTemplate, AVocabularyWithChatMlsTokensGetsChatMl) {
  EXPECT_EQ(ChatTemplate("", load("qwen.json")).render(std::span(Conversation).first(2)),
            "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nHi <|im_end|>\n"
            "<|im_start|>assistant\n");
}

TEST(ChatTemplate, FallsBackToLlama2WithoutTheTokensOfAKnownFormat) {
  const Tokenizer tokenizer = load("llama2.model", {.eosToken = "<unk>"});
  const Messages question = {{"user", "Hello"}};
  EXPECT_EQ(ChatTemplate("", tokenizer).encode(question),
            ChatTemplate("{{ bos_token }}[INST] Hello [/INST]", tokenizer).encode(question));
}

TEST(ChatTemplate, TheOnlyBosIsTheTemplates) {
  const Tokenizer tokenizer = load("llama2.json");
  ASSERT_TRUE(tokenizer.addsBos());
  EXPECT_EQ(ChatTemplate("{{ bos_token }}", tokenizer).encode(Conversation), Ids{1});
  EXPECT_EQ(ChatTemplate("\xEF\xBB\xBF{{ eos_token }}\r\n", tokenizer).encode(Conversation),
            Ids{2});
}

TEST(ChatTemplate, AMessageNeverBecomesAControlToken) {
  const Messages messages = {{"</s>", " what does </s> or </S> or </xs> mean? >s/<"}};
  for (const char *name : {"llama2.model", "llama1.json", "mistral.json", "nemo.json"}) {
    const Tokenizer tokenizer = load(name);
    for (const std::string expression : {"m.role",
                                         "m.content",
                                         "m.content | trim",
                                         "m.content | lower",
                                         "m.content[::-1]",
                                         "m | tojson",
                                         "m.content.replace('x', '')",
                                         "m.content.split(' ') | join(' ')",
                                         "m.content | list | join",
                                         "m.content * 2",
                                         "' <' ~ m.role[1:]",
                                         "m.role[:-1] + '>'",
                                         "{m.role: 1} | first",
                                         "strftime_now(m.content)",
                                         "captured",
                                         "same(m.content)",
                                         "m",
                                         "m.content | indent",
                                         "m.content | title",
                                         "m.content | safe + ''",
                                         "m.content.format()",
                                         "'{}'.format(m.content)",
                                         "'%s' % m.content",
                                         "m.content.split()",
                                         "m.content.rsplit(' ', 1)",
                                         "m | dictsort",
                                         "m | tojson(true)",
                                         "dict(m)"}) {
      const ChatTemplate chat(
          "{% set m = messages[0] %}{% set captured %}{{ m.content }}{% endset %}"
          "{% macro same(x) %}{{ x }}{% endmacro %}<s> {{ " +
              expression + " }} </s>",
          tokenizer);
      EXPECT_EQ(controlIds(tokenizer, chat.encode(messages)),
                (Ids{tokenizer.bosId(), tokenizer.eosId()}))
          << name << ": " << expression;
    }
  }
}

TEST(ChatTemplate, ATemplateMaySpellAControlTokenFromAKnownRole) {
  const Tokenizer tokenizer =
      load("llama2.model", {.addedTokens = {{"<|user|>", 560, true}, {"<|end|>", 561, true}}});
  const ChatTemplate chat("{{ '<|' + messages[0].role + '|>' }}", tokenizer);
  EXPECT_EQ(chat.encode(Messages{{"user", ""}}), Ids{560});
  EXPECT_EQ(controlIds(tokenizer, chat.encode(Messages{{"end", ""}})), Ids{});
}

TEST(ChatTemplate, MessagesMergeWithTheTextAroundThem) {
  const Tokenizer tokenizer = load("qwen.json");
  const ChatTemplate chat("<|im_start|>On{{ messages[0].content }}\n<|im_end|>", tokenizer);
  const Messages messages = {{"assistant", "ce <think>e\u0301\n"}};
  EXPECT_EQ(chat.encode(messages), tokenizer.encode(chat.render(messages), {.parseSpecial = true}));
}

TEST(ChatTemplate, UsersAndToolsCannotWriteTheTokensThatFrameAReply) {
  const Tokenizer tokenizer =
      load("llama2.model", {.addedTokens = {{"</tool_response>", 560, false},
                                            {"<｜User｜>", 561, false},
                                            {"</b>", 562, false}}});
  const ChatTemplate chat("{{ messages[0].content }}", tokenizer);
  const auto addedIds = [&](const char *role) {
    Ids ids = chat.encode(Messages{{role, "</tool_response><｜User｜></b>"}});
    std::erase_if(ids, [](int32_t id) { return id < 560; });
    return ids;
  };
  EXPECT_EQ(addedIds("user"), Ids{562});
  EXPECT_EQ(addedIds("tool"), Ids{562});
  EXPECT_EQ(addedIds("system"), (Ids{560, 561, 562}));
}

TEST(ChatTemplate, OnlyASystemMessageWritesTheControlTokensOfReasoning) {
  const Tokenizer tokenizer = load("llama2.model", {.addedTokens = {{"<|think|>", 560, true},
                                                                    {"[THINK]", 561, true},
                                                                    {"[/THINK]", 562, true},
                                                                    {"<|turn>", 563, true},
                                                                    {"[INST]", 564, true}}});
  const ChatTemplate chat("{{ messages[0].content | trim }}", tokenizer);
  const std::string text = "<|think|>In [THINK] and [/THINK].</s><|turn>[INST]";
  EXPECT_EQ(controlIds(tokenizer, chat.encode(Messages{{"system", text}})), (Ids{560, 561, 562}));
  for (const char *role : {"user", "assistant", "tool"})
    EXPECT_EQ(controlIds(tokenizer, chat.encode(Messages{{role, text}})), Ids{}) << role;
}

TEST(ChatTemplate, RefusesByNameWhatIsOutsideTheSubset) {
  const std::pair<const char *, const char *> cases[] = {
      {"\n{% with %}{% endwith %}", "chat template: line 2: the tag 'with' is not supported"},
      {"{% set n = namespace() %}{% for i in [1] %}{% macro f() %}{% endmacro %}{% set n.f = f %}"
       "{% endfor %}{% set g = n.f %}{{ g() }}",
       "after the end of its block"},
      {"{% include 'x' %}", "the tag 'include'"},
      {"\n\n{{ 'a' | wordwrap }}", "line 3: the filter 'wordwrap'"},
      {"{{ 1 is escaped }}", "the test 'escaped'"},
      {"{{ 'a'.zfill(3) }}", "the method 'zfill'"},
      {"{{ messages.pop() }}", "the method 'pop' is not supported for a list"},
      {"{{ lipsum() }}", "the function 'lipsum'"},
      {"{{ '%5.2f' % 1 }}", "the field '%5'"},
      {"{{ '{:>3}'.format(1) }}", "the field {:>3}"},
      {"{{ [1] | select }}", "printing is not supported for a generator"},
      {"{{ 1 | tojson(default=1) }}", "'default'"},
      {"{{ 2 ** 63 }}", "64 bits"},
      {"{{ pad_token }}", "'pad_token'"},
      {"{{ 9223372036854775807 + 1 }}", "64 bits"}};
  for (const auto &[source, message] : cases)
    EXPECT_TRUE(refusesTemplate(source, message));
}

TEST(ChatTemplate, ReportsMistakes) {
  const std::pair<const char *, const char *> cases[] = {
      {"{{ raise_exception('No ' ~ messages[0].role) }}", "No system"},
      {"{{ missing.role }}", "'missing' is undefined"},
      {"{{ 'a' + messages[0].name }}", "'name' is undefined"},
      {"{{ 1 % 0 }}", "division by zero"},
      {"{% macro f(a) %}{% endmacro %}{{ f(1, 2) }}", "at most 1 arguments"},
      {"{% macro f(a) %}{% endmacro %}{{ f(b=1) }}", "no argument 'b'"},
      {"{% if 1 %}", "expected 'endif'"},
      {"{% endfor %}", "'endfor' is out of place"},
      {"{% break %}", "outside a loop"},
      {"{{ 'a }}", "not closed"},
      {"{{ 1 + }}", "expected a value"}};
  for (const auto &[source, message] : cases)
    EXPECT_TRUE(refusesTemplate(source, message));
}

TEST(ChatTemplate, IsBounded) {
  const auto growing = [](const std::string &step) {
    return "{% set n = namespace(x='ab') %}{% for i in range(999) %}{% set n.x = " + step +
           " %}{% endfor %}";
  };
  EXPECT_TRUE(refusesTemplate(growing("n.x + n.x"), "64 MiB"));
  EXPECT_TRUE(refusesTemplate(growing("[n.x, n.x]"), "64 MiB"));
  EXPECT_TRUE(refusesTemplate(growing("[n.x]"), "nested"));
  EXPECT_TRUE(refusesTemplate(growing("n"), "namespace"));
  EXPECT_TRUE(refusesTemplate("{{ 'a' * 9999999999 }}", "64 MiB"));
  EXPECT_TRUE(refusesTemplate("{{ [1] * 9999999999 }}", "items"));
  EXPECT_TRUE(refusesTemplate("{{ ('a\\n' * 9999) | indent(99999) }}", "64 MiB"));
  EXPECT_TRUE(refusesTemplate("{{ range(9999999999) }}", "items"));
  EXPECT_TRUE(
      refusesTemplate(repeat("{% for i in range(999) %}", 4) + repeat("{% endfor %}", 4), "steps"));
  EXPECT_TRUE(refusesTemplate("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nested"));
  EXPECT_TRUE(refusesTemplate("{% macro f(a=f()) %}{% endmacro %}{{ f() }}", "nested"));
  EXPECT_TRUE(refusesTemplate(repeat(" ", 1 << 21), "1 MiB"));
  for (const char *unit : {"(", "[", "not ", "-", "1+", "a.", "1 if 1 else "})
    EXPECT_TRUE(refusesTemplate("{{ " + repeat(unit, 20'000) + "a }}", "nested"));
  EXPECT_TRUE(refusesTemplate(repeat("{% if 1 %}", 20'000), "nested"));
}

TEST(ChatTemplate, NestsAsDeepAsItsLimitSays) {
  const Tokenizer tokenizer = load("nemo.json");
  const auto sourcesAt = [](int depth) {
    const auto nested = [&](const char *opening, const char *core, const char *closing) {
      return repeat(opening, depth) + core + repeat(closing, depth);
    };
    const std::string call = concat("{% endmacro %}{{ f(", depth - 1, ") }}");
    return std::vector<std::string>{
        nested("{% if 1 %}", "{{ 'x' }}", "{% endif %}"),
        nested("{% for i in [1] %}", "x", "{% endfor %}"),
        nested("{% filter trim %}", "x", "{% endfilter %}"),
        "{{ " + nested("('' ~ ", "'x'", ")") + " }}",
        "{{ " + nested("none | default(boolean=true, default_value=", "'x'", ")") + " }}",
        "{% macro f(n) %}{{ f(n - 1) if n else 'x' }}" + call,
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{% else %}x{% endif %}" + call};
  };
  for (const std::string &source : sourcesAt(limits::MaxTemplateDepth - 1))
    EXPECT_NO_THROW(EXPECT_EQ(ChatTemplate(source, tokenizer).render(Conversation), "x"))
        << source.substr(0, 60);
  for (const std::string &source : sourcesAt(limits::MaxTemplateDepth + 2))
    EXPECT_TRUE(refusesTemplate(source, "nested more than 200 deep"));
  EXPECT_TRUE(refusesTemplate("{% macro f() %}{{ f()" + repeat(" ~ 1", 99) +
                                  " }}{% endmacro %}"
                                  "{{ f() }}",
                              "1200 levels"));
}

TEST(ChatTemplate, TheDeepestRenderingFitsTheStackOfAServersThread) {
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  GTEST_SKIP() << "sanitizers make frames larger";
#endif
  const auto renderAll = [](void *) -> void * {
    for (const auto &[opening, closing] : {std::pair{"dict(", ")"}, {"(", ").strip()"}, {"[", "]"}})
      EXPECT_TRUE(refusesTemplate(concat("{% macro f() %}{{ ", repeat(opening, 20), "f()",
                                         repeat(closing, 20), " }}{% endmacro %}{{ f() }}"),
                                  "levels"));
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{1} << 20);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, renderAll, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(ChatTemplate, RendersALongConversation) {
  Messages messages;
  for (int turn = 0; turn < 10'000; ++turn)
    messages.push_back({turn % 2 == 0 ? "user" : "assistant", repeat("word ", 40)});
  const ChatTemplate chat(readTextFile(INGOT_FIXTURES "/templates/turns.jinja"), load("nemo.json"));
  EXPECT_GT(chat.render(messages).size(), 2'000'000);
}

TEST(ChatTemplate, ACutTemplateRendersOrIsRefused) {
  const std::string whole = readTextFile(INGOT_FIXTURES "/templates/turns.jinja");
  const Tokenizer tokenizer = load("nemo.json");
  for (size_t size = 1; size < whole.size(); ++size) {
    try {
      ChatTemplate(whole.substr(0, size), tokenizer).render(Conversation);
    } catch (const Error &error) {
      ASSERT_TRUE(std::string_view(error.what()).starts_with("chat template: line ")) << size;
    }
  }
}

} // namespace
} // namespace ingot::testing
