#include "runtime/reply/Prompt.h"

#include "runtime/reply/Arguments.h"
#include "runtime/reply/Turns.h"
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

class MessageWriter {
public:
  explicit MessageWriter(const Conventions &conventions) : conventions(conventions) {}

  Entries entriesOf(const Message &message) {
    Entries entries;
    put(entries, "role", Value::string(message.role));
    put(entries, "content", shownContent(message));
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
      // Some templates read it by this name. gpt-oss's refuses it beside content and calls.
      if (conventions.format != &harmonyFormat() || message.content.empty() ||
          message.calls.empty())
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
  /// Whatever a model wrote must be taken back, so a space mends what a template would reject.
  std::string textOf(const Message &message) const {
    std::string text = message.content.text();
    if (message.role != "assistant")
      return text;
    if (conventions.rejectsEmptyReply && text.empty() && message.calls.empty())
      return " ";
    if (!conventions.rejectsChannelInReply)
      return text;
    std::string spaced;
    for (const char character : text)
      spaced.append(spaced.ends_with("<|channel|>") ? " " : "").push_back(character);
    return spaced;
  }

  Value contentOf(const Message &message) const {
    MarkedText content(textOf(message), originOfRole(message.role));
    if (message.calls.empty())
      return content;
    if (conventions.showsCalls)
      return conventions.needsNullContent ? Value(jinja::None{}) : content;
    std::vector<WrittenCall> calls;
    calls.reserve(message.calls.size());
    for (const Call &call : message.calls)
      calls.push_back({call.id, call.name, shownArguments(call)});
    content.append(message.content.empty() ? "" : "\n");
    content.append(conventions.format->write(calls));
    return content;
  }

  /// A list of parts where there are images, or where the template takes nothing else.
  Value shownContent(const Message &message) const {
    const auto textPart = [](Value text) {
      return Value::dict({{Value::string("type"), Value::string("text")},
                          {Value::string("text"), std::move(text)}});
    };
    if (message.content.imageCount() == 0) {
      Value content = contentOf(message);
      return conventions.needsParts && content.isString() ? Value::list({textPart(content)})
                                                          : content;
    }
    std::vector<Value> parts;
    for (const auto &[text, image] : message.content.runs())
      parts.push_back(image ? Value::dict({{Value::string("type"), Value::string("image")}})
                            : textPart(outside(text)));
    return Value::list(std::move(parts));
  }

  Value shownArguments(const Call &call) const {
    if (conventions.takesArgumentsAsText)
      return outside(call.arguments);
    return conventions.needsObjectArguments ? argumentsAsObject(call) : argumentsOf(call);
  }

  Value valueOf(const Call &call) const {
    Entries function;
    put(function, "name", outside(call.name));
    put(function, "arguments", shownArguments(call));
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

/// Takes the text out of each message that has calls. The result has an entry for each call, which
/// is the text that the model wrote before it.
std::vector<std::string> takeTextBeforeCalls(std::vector<Message> &messages) {
  std::vector<std::string> texts;
  for (Message &message : messages)
    for (size_t call = 0; call < message.calls.size(); ++call)
      texts.push_back(std::exchange(message.content, {}).text());
  return texts;
}

/// Puts each of those texts back before the marker that opens its call. The markers are counted
/// from the end, since a template's instructions may have some too.
MarkedText withTextBeforeCalls(const MarkedText &prompt, const std::vector<std::string> &texts,
                               const CallFormat &format) {
  const auto opener = std::ranges::find(format.markers, Mark::CallOpen, &MarkSpelling::mark);
  std::vector<size_t> places;
  if (opener != format.markers.end())
    for (size_t at = 0; (at = prompt.view().find(opener->text, at)) != std::string::npos; ++at)
      if (prompt.origin(at, opener->text.size()) == Origin::Template)
        places.push_back(at);
  if (places.size() < texts.size())
    fail("the chat template leaves out a call");
  MarkedText result;
  size_t done = 0;
  for (size_t call = 0; call < texts.size(); ++call) {
    const size_t place = places[places.size() - texts.size() + call];
    result.append(prompt, done, place - done);
    result.append(texts[call], Origin::Message);
    done = place;
  }
  result.append(prompt, done);
  return result;
}

} // namespace

MarkedText renderPrompt(const ChatTemplate &chatTemplate, const Conventions &conventions,
                        std::vector<Message> messages, const std::vector<Tool> &tools,
                        jinja::Variables variables, Images *images) {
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
  if (putsToolsInMessage)
    messages = withOneSystemMessage(std::move(messages));
  messages = arrangeTurns(std::move(messages), conventions);
  std::vector<std::string> textBeforeCalls;
  if (conventions.showsTextAfterResults)
    textBeforeCalls = takeTextBeforeCalls(messages);

  MessageWriter writer(conventions);
  std::vector<Value> values;
  for (const Message &message : messages) {
    for (const ContentPart &part : message.content.parts)
      if (part.image && images != nullptr)
        images->push_back(part.image);
    Entries entries = writer.entriesOf(message);
    if (putsToolsInMessage && values.empty())
      put(entries, "tools", dumpJson(Value::list(definitions)));
    jinja::push(values, Value::dict(entries));
  }
  variables["messages"] = Value::list(std::move(values));
  MarkedText prompt = chatTemplate.render(std::move(variables));
  if (std::ranges::all_of(textBeforeCalls, &std::string::empty))
    return prompt;
  return withTextBeforeCalls(prompt, textBeforeCalls, *conventions.format);
}

} // namespace ingot::reply
