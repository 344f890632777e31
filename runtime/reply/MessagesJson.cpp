#include "runtime/reply/MessagesJson.h"

#include "runtime/image/DataUrl.h"
#include "runtime/reply/ImagePrompt.h"
#include "runtime/text/encode/Unicode.h"
#include "runtime/text/jinja/Json.h"

#include <array>
#include <set>

namespace ingot::reply {
namespace {

using jinja::Collection;
using jinja::Value;

/// Clients hand back what they were given, with what their own libraries added. None of these says
/// anything to a model, whether it is on a message, a part or a call.
constexpr auto Labels = std::to_array<std::string_view>(
    {"annotations", "cache_control", "created_at", "extra_content", "extras", "id", "index",
     "logprobs", "metadata", "parsed", "parsed_arguments", "phase", "prompt_cache_breakpoint",
     "provider_specific_fields", "status", "timestamp"});

template <typename... Parts>
[[noreturn]] void refuse(const std::string &path, const Parts &...parts) {
  fail("`", path, "` ", parts...);
}

/// Remembers which fields of an object were read, so that none is ignored. Null means absent.
class Object {
public:
  Object(Value value, std::string path) : value(std::move(value)), path(std::move(path)) {
    if (this->value.collection(Collection::Dict) == nullptr)
      refuse(this->path, "must be a JSON object");
  }

  const Value &json() const { return value; }
  std::string pathOf(std::string_view key) const {
    return std::string(path).append(".").append(key);
  }

  Value find(std::string_view key) {
    known.insert(key);
    return value.field(key);
  }

  Value require(std::string_view key) {
    Value found = find(key);
    if (found.isAbsent())
      refuse(pathOf(key), "is required");
    return found;
  }

  std::string text(std::string_view key) {
    const Value found = require(key);
    if (!found.isString())
      refuse(pathOf(key), "must be a string");
    return std::string(found.text().view());
  }

  std::string textOrEmpty(std::string_view key) { return find(key).isAbsent() ? "" : text(key); }

  template <typename Visit>
  void forEach(std::string_view key, Visit visit) {
    const Value list = find(key);
    if (list.isAbsent())
      return;
    if (list.sequence() == nullptr)
      refuse(pathOf(key), "must be a list");
    size_t index = 0;
    for (const Value &item : list.sequence()->items)
      visit(Object(item, concat(pathOf(key), "[", index++, "]")));
  }

  /// What is empty or false asks for nothing.
  void refuseUnread() const {
    const Collection &dict = *value.collection(Collection::Dict);
    for (size_t i = 0; i < dict.keys.size(); ++i)
      if (const std::string_view key = dict.keys[i].text().view();
          dict.items[i].truthy() && !known.contains(key) && std::ranges::count(Labels, key) == 0)
        refuse(pathOf(key.substr(0, 100)), "is not supported");
  }

private:
  Value value;
  std::string path;
  std::set<std::string_view> known;
};

/// What reading the images of some messages needs.
struct ImageReading {
  const image::Settings *settings;
  size_t count;
};

/// Chat completions have the address in an object, and responses have it bare.
ContentPart readImage(Object &part, ImageReading &images) {
  std::optional<Object> inner;
  if (const Value given = part.require("image_url"); !given.isString())
    inner.emplace(given, part.pathOf("image_url"));
  Object &holder = inner ? *inner : part;
  const char *key = inner ? "url" : "image_url";
  const std::string url = holder.text(key);
  // The model's own processor decides how large an image is shown.
  part.find("detail");
  holder.find("detail");
  holder.refuseUnread();
  if (++images.count > limits::MaxImages)
    refuse(holder.pathOf(key), "is one too many: a conversation may have ", limits::MaxImages,
           " images");
  try {
    return {.image = prepareImage(image::fileInDataUrl(url), images.settings)};
  } catch (const Error &error) {
    refuse(holder.pathOf(key), "cannot be used: ", error.what());
  }
}

/// `images` is null where none may be.
ContentPart readPart(Object part, ImageReading *images) {
  const std::string type = part.textOrEmpty("type");
  const bool isText =
      type.empty() || type == "text" || type == "input_text" || type == "output_text";
  const bool isImage = images != nullptr && (type == "image_url" || type == "input_image");
  if (!isText && !isImage && type != "refusal")
    refuse(part.pathOf("type"), images != nullptr ? "must be text or image_url"
                                                  : "must be text in a message of this role");
  ContentPart result =
      isImage ? readImage(part, *images) : ContentPart{part.text(isText ? "text" : "refusal")};
  part.refuseUnread();
  return result;
}

Content readContent(Object &message, ImageReading *images) {
  const Value given = message.find("content");
  if (given.isAbsent() || given.isString())
    return message.textOrEmpty("content");
  if (given.sequence() == nullptr)
    refuse(message.pathOf("content"), "must be a string or a list of parts");
  Content content;
  message.forEach("content",
                  [&](Object part) { content.parts.push_back(readPart(std::move(part), images)); });
  return content;
}

Call readCall(Object call) {
  if (const std::string type = call.textOrEmpty("type"); !type.empty() && type != "function")
    refuse(call.pathOf("type"), "must be function");
  Object function(call.require("function"), call.pathOf("function"));
  // OpenAI has the arguments as text, and transformers as an object.
  const Value arguments = function.find("arguments");
  Call result{call.text("id"), function.text("name"),
              arguments.collection(Collection::Dict) != nullptr
                  ? std::string(dumpJson(arguments).view())
                  : function.textOrEmpty("arguments")};
  function.refuseUnread();
  call.refuseUnread();
  return result;
}

void readReply(Object &fields, Message &message) {
  for (const char *key : {"thinking", "reasoning", "reasoning_content"})
    if (std::string reasoning = fields.textOrEmpty(key); !reasoning.empty())
      message.reasoning = std::move(reasoning);
  message.content.addParagraph(fields.textOrEmpty("refusal"));
  fields.forEach("tool_calls",
                 [&](Object call) { message.calls.push_back(readCall(std::move(call))); });
}

Message readMessage(Object fields, bool followsReply, ImageReading &images) {
  Message message{.role = fields.text("role"), .source = fields.json()};
  if (message.role == "developer")
    message.role = "system";
  if (message.role == "system" || message.role == "user")
    fields.require("content");
  else if (message.role == "tool")
    // Without an id, it answers the next call that has no result yet.
    message.callId =
        followsReply ? fields.textOrEmpty("tool_call_id") : fields.text("tool_call_id");
  else if (message.role != "assistant")
    refuse(fields.pathOf("role"), "must be system, developer, user, assistant or tool");
  message.content = readContent(fields, mayShowImages(message.role) ? &images : nullptr);
  message.name = fields.textOrEmpty("name");
  if (message.role == "assistant")
    readReply(fields, message);
  fields.refuseUnread();
  return message;
}

/// An object of the members that are not empty, and of those that OpenAI requires.
Value objectOf(std::initializer_list<std::pair<std::string_view, Value>> members) {
  std::vector<std::pair<Value, Value>> entries;
  for (const auto &[key, value] : members)
    if (value.truthy() || key == "content" || key == "id" || key == "arguments")
      entries.emplace_back(Value::string(key), value);
  return Value::dict(entries);
}

Value jsonOf(const Content &content) {
  if (content.imageCount() == 0)
    return Value::string(content.text());
  std::vector<Value> parts;
  for (const auto &[text, image] : content.runs()) {
    const Value url = Value::string(image ? image::dataUrlOf(image->file) : "");
    parts.push_back(objectOf({{"type", Value::string(image ? "image_url" : "text")},
                              {"text", Value::string(text)},
                              {"image_url", objectOf({{"url", url}})}}));
  }
  return Value::list(std::move(parts));
}

Value jsonOf(const Message &message) {
  if (!message.source.isAbsent())
    return message.source;
  std::vector<Value> calls;
  calls.reserve(message.calls.size());
  for (const Call &call : message.calls)
    calls.push_back(
        objectOf({{"id", Value::string(call.id)},
                  {"type", Value::string("function")},
                  {"function", objectOf({{"name", Value::string(call.name)},
                                         {"arguments", Value::string(call.arguments)}})}}));
  return objectOf({{"role", Value::string(message.role)},
                   {"content", jsonOf(message.content)},
                   {"name", Value::string(message.name)},
                   {"reasoning_content", Value::string(message.reasoning)},
                   {"tool_calls", Value::list(std::move(calls))},
                   {"tool_call_id", Value::string(message.callId)}});
}

/// A message may hold any bytes, but JSON may not.
std::string asUtf8(std::string_view bytes) {
  std::string text;
  for (size_t valid = 0; (valid = unicode::validPrefixSize(bytes)) < bytes.size();
       bytes.remove_prefix(valid + 1))
    text.append(bytes.substr(0, valid)).append("\uFFFD");
  return text.append(bytes);
}

} // namespace

std::vector<Message> parseMessages(std::string_view json, std::span<const Message> earlier,
                                   const image::Settings *imageSettings) {
  ImageReading images{imageSettings, countImages(earlier)};
  Value list = jinja::parseJson(json, Origin::Outsider, "`messages`");
  if (list.collection(Collection::Dict) != nullptr)
    list = list.field("messages");
  if (list.sequence() == nullptr)
    refuse("messages", "must be a list");
  bool followsReply = std::ranges::count(earlier, "assistant", &Message::role) != 0;
  std::vector<Message> messages;
  for (const Value &item : list.sequence()->items) {
    messages.push_back(
        readMessage({item, concat("messages[", messages.size(), "]")}, followsReply, images));
    followsReply = followsReply || messages.back().role == "assistant";
  }
  return messages;
}

std::string dumpMessages(std::span<const Message> messages) {
  std::vector<Value> values;
  for (const Message &message : messages)
    jinja::push(values, jsonOf(message));
  return asUtf8(dumpJson(Value::list(std::move(values)),
                         {.indentation = MarkedText("  "), .comma = MarkedText(",")})
                    .view());
}

} // namespace ingot::reply
