#include "runtime/reply/MessagesJson.h"

#include "runtime/text/jinja/Json.h"
#include "test/runtime/reply/Fixtures.h"

namespace ingot::testing {
namespace {

using namespace reply;

constexpr std::string_view AsClientsSendThem = R"([
  {"role": "developer", "content": [{"type": "text", "text": "One", "id": "lc_1"},
    {"type": "input_text", "text": "Two", "prompt_cache_breakpoint": {"mode": "explicit"}}]},
  {"role": "user", "name": "Ann", "content": "Why?", "tool_calls": [], "images": null},
  {"role": "assistant", "content": null, "reasoning": "Hm", "refusal": null, "annotations": [],
   "tool_calls": [{"index": 0, "id": "a", "function": {"name": "f", "arguments": {"z": 1, "a": 2}}},
                  {"id": "b", "type": "function", "function": {"name": "g", "arguments": "{"}}]},
  {"role": "tool", "tool_call_id": "a", "content": "7"},
  {"role": "assistant", "content": [{"type": "refusal", "refusal": "No"}]}])";

jinja::Value treeOf(std::string_view json) { return jinja::parseJson(json, Origin::Outsider, ""); }

TEST(MessagesJson, ReadsWhatClientsSend) {
  const std::vector<Message> messages = parseMessages(AsClientsSendThem);
  ASSERT_EQ(messages.size(), 5U);
  EXPECT_EQ(messages[0].role, "system");
  EXPECT_EQ(messages[0].content.parts.size(), 2U);
  EXPECT_EQ(messages[0].content.text(), "One\nTwo");
  EXPECT_EQ(messages[1].name, "Ann");
  EXPECT_EQ(messages[2].reasoning, "Hm");
  ASSERT_EQ(messages[2].calls.size(), 2U);
  EXPECT_EQ(messages[2].calls[0].arguments, R"({"z": 1, "a": 2})");
  EXPECT_EQ(messages[2].calls[1].arguments, "{");
  EXPECT_EQ(messages[3].callId, "a");
  EXPECT_EQ(messages[4].content.text(), "No");
}

TEST(MessagesJson, WritesBackAllThatItRead) {
  EXPECT_TRUE(treeOf(dumpMessages(parseMessages(AsClientsSendThem))) == treeOf(AsClientsSendThem));
}

TEST(MessagesJson, WritesOtherMessagesInOpenAIsForm) {
  const std::vector<Message> messages = {
      {.role = "user", .content = "caf\xE9", .name = "Ann"},
      {.role = "assistant", .reasoning = "Hm", .calls = {{"a", "f", ""}}},
      {.role = "tool", .callId = "a"}};
  EXPECT_TRUE(treeOf(dumpMessages(messages)) == treeOf(R"([
    {"role": "user", "content": "caf\uFFFD", "name": "Ann"},
    {"role": "assistant", "content": "", "reasoning_content": "Hm", "tool_calls": [
      {"id": "a", "type": "function", "function": {"name": "f", "arguments": ""}}]},
    {"role": "tool", "content": "", "tool_call_id": "a"}])"));
}

TEST(MessagesJson, NamesTheFieldThatItRefuses) {
  const std::pair<const char *, const char *> cases[] = {
      {"7", "` must be a JSON object"},
      {R"({"role": "admin"})", ".role` must be"},
      {R"({"role": "user"})", ".content` is required"},
      {R"({"role": "user", "content": {}})", ".content` must be a string or a list"},
      {R"({"role": "user", "content": [{"type": "input_audio"}]})",
       ".content[0].type` must be text"},
      {R"({"role": "user", "content": "", "images": ["a"]})", ".images` is not supported"},
      {R"({"role": "user", "content": "", "reasoning": "a"})", ".reasoning` is not supported"},
      {R"({"role": "tool", "content": ""})", ".tool_call_id` is required"},
      {R"({"role": "assistant", "tool_calls": [{"type": "custom"}]})", ".tool_calls[0].type`"},
      {R"({"role": "assistant", "tool_calls": [{"id": "a", "function": {}}]})",
       ".tool_calls[0].function.name` is required"}};
  for (const auto &[message, complaint] : cases)
    EXPECT_TRUE(refuses([&] { parseMessages(concat("[", message, "]")); },
                        concat("`messages[0]", complaint)));
  EXPECT_TRUE(refuses([] { parseMessages("{}"); }, "`messages` must be a list"));
}

} // namespace
} // namespace ingot::testing
