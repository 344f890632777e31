#include "runtime/reply/Messages.h"

#include "runtime/text/ChatTemplate.h"
#include "runtime/text/jinja/Json.h"

#include <utility>

namespace ingot::reply {
namespace {

using jinja::Value;
using Entries = std::vector<std::pair<Value, Value>>;

Value outside(std::string_view text) { return MarkedText(text, Origin::Outsider); }

void put(Entries &entries, std::string_view key, Value value) {
  entries.emplace_back(Value::string(key), std::move(value));
}

std::vector<Message> withOneSystemMessage(std::vector<Message> messages) {
  std::vector<Message> merged = {{.role = "system"}};
  for (Message &message : messages) {
    if (message.role == "system")
      merged[0].content.append(merged[0].content.empty() ? "" : "\n\n").append(message.content);
    else
      merged.push_back(std::move(message));
  }
  return merged;
}

/// Each call becomes a message of its own, followed by its result.
std::vector<Message> withOneCallEach(std::vector<Message> messages) {
  std::vector<Message> split;
  for (size_t at = 0; at < messages.size();) {
    Message head = std::move(messages[at++]);
    if (head.calls.size() <= 1) {
      split.push_back(std::move(head));
      continue;
    }
    std::multimap<std::string, Message> results;
    for (; at < messages.size() && messages[at].role == "tool"; ++at) {
      const std::string id = messages[at].callId;
      results.emplace(id, std::move(messages[at]));
    }
    for (const Call &call : std::exchange(head.calls, {})) {
      head.calls = {call};
      split.push_back(std::exchange(head, {.role = "assistant"}));
      if (const auto result = results.lower_bound(call.id);
          result != results.end() && result->first == call.id)
        split.push_back(std::move(results.extract(result).mapped()));
    }
    for (auto &[id, unpaired] : results)
      split.push_back(std::move(unpaired));
  }
  return split;
}

/// Clients hand back what a model wrote, so arguments that are not JSON stay text.
Value argumentsOf(const Call &call) {
  try {
    return jinja::parseJson(call.arguments.empty() ? "{}" : call.arguments, Origin::Outsider, "");
  } catch (const Error &) {
    return outside(call.arguments);
  }
}

class MessageWriter {
public:
  explicit MessageWriter(const Conventions &conventions) : conventions(conventions) {}

  Entries entriesOf(const Message &message) {
    Entries entries;
    put(entries, "role", Value::string(message.role));
    put(entries, "content", contentOf(message));
    // Some templates show a result under its function's name, which OpenAI's form leaves out.
    const auto called = namesOfCalls.find(message.callId);
    if (message.role == "tool" && called != namesOfCalls.end())
      put(entries, "name", outside(called->second));
    else if (!message.name.empty())
      put(entries, "name", outside(message.name));
    if (!message.callId.empty())
      put(entries, "tool_call_id", idOf(message.callId));
    if (!message.reasoning.empty()) {
      const Value reasoning = MarkedText(message.reasoning, Origin::Message);
      put(entries, "reasoning_content", reasoning);
      // Some templates read it by this name. gpt-oss's refuses it beside content.
      if (conventions.format != &harmonyFormat() || message.content.empty())
        put(entries, "thinking", reasoning);
    }
    std::vector<Value> calls;
    for (const Call &call : message.calls) {
      namesOfCalls[call.id] = call.name;
      jinja::push(calls, valueOf(call));
    }
    if (!calls.empty() && conventions.showsCalls)
      put(entries, "tool_calls", Value::list(std::move(calls)));
    return entries;
  }

private:
  Value contentOf(const Message &message) const {
    MarkedText content(message.content, originOfRole(message.role));
    if (message.calls.empty())
      return content;
    if (conventions.showsCalls)
      return conventions.needsNullContent ? Value(jinja::None{}) : content;
    std::vector<WrittenCall> calls;
    calls.reserve(message.calls.size());
    for (const Call &call : message.calls)
      calls.push_back({call.id, call.name, argumentsOf(call)});
    content.append(message.content.empty() ? "" : "\n");
    content.append(conventions.format->write(calls));
    return content;
  }

  Value valueOf(const Call &call) const {
    Entries function;
    put(function, "name", outside(call.name));
    put(function, "arguments",
        conventions.takesArgumentsAsText ? outside(call.arguments) : argumentsOf(call));
    Entries entries;
    put(entries, "id", idOf(call.id));
    put(entries, "type", Value::string("function"));
    put(entries, "function", Value::dict(function));
    return Value::dict(entries);
  }

  Value idOf(const std::string &id) const {
    const bool isShort =
        id.size() == CallIdSize && id.find_first_not_of(CallIdCharacters) == std::string::npos;
    return outside(conventions.needsShortIds && !isShort ? callIdFrom(std::hash<std::string>()(id))
                                                         : id);
  }

  const Conventions &conventions;
  std::map<std::string, std::string> namesOfCalls;
};

} // namespace

std::string callIdFrom(uint64_t number) {
  std::string id;
  for (; id.size() < CallIdSize; number /= CallIdCharacters.size())
    id += CallIdCharacters[number % CallIdCharacters.size()];
  return id;
}

jinja::Variables withConversation(jinja::Variables variables, std::vector<Message> messages,
                                  const std::vector<Tool> &tools, const Conventions &conventions) {
  std::vector<Value> definitions;
  for (const Tool &tool : tools) {
    if (conventions.hasToolsInSystemMessage)
      definitions.push_back(tool.function());
    else
      definitions.push_back(conventions.needsCompletedTools ? tool.completed() : tool.definition);
  }
  const bool putsToolsInMessage = conventions.hasToolsInSystemMessage && !tools.empty();
  if (!tools.empty() && !putsToolsInMessage)
    variables["tools"] = Value::list(definitions);
  if (conventions.takesOneSystemMessage || putsToolsInMessage)
    messages = withOneSystemMessage(std::move(messages));
  if (conventions.takesOneCall)
    messages = withOneCallEach(std::move(messages));

  MessageWriter writer(conventions);
  std::vector<Value> values;
  for (const Message &message : messages) {
    Entries entries = writer.entriesOf(message);
    if (putsToolsInMessage && values.empty())
      put(entries, "tools", dumpJson(Value::list(definitions)));
    jinja::push(values, Value::dict(entries));
  }
  variables["messages"] = Value::list(std::move(values));
  return variables;
}

} // namespace ingot::reply
