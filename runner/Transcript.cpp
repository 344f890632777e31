#include "runner/Transcript.h"

#include "runtime/support/Encoding.h"
#include "runtime/support/Limits.h"
#include "runtime/support/OutputFile.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace ingot::runner {
namespace {

using Json = nlohmann::json;

/// Not by readTextFile, after which the file could not be saved again.
std::string textOf(const std::string &path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error)
    fail("cannot read ", path, ": ", error.message());
  if (size > limits::MaxSavedChatBytes)
    fail(path, " has ", size, " bytes, and a saved chat at most ", limits::MaxSavedChatBytes);
  std::ifstream file(path, std::ios::binary);
  return decodeText({std::istreambuf_iterator<char>(file), {}}, path);
}

std::string optionalText(const Json &object, const char *key) {
  return object.contains(key) && !object[key].is_null() ? object[key].get<std::string>() : "";
}

Message messageOf(const Json &json) {
  Message message{.role = json.at("role"),
                  .content = optionalText(json, "content"),
                  .reasoning = optionalText(json, "reasoning_content"),
                  .callId = optionalText(json, "tool_call_id")};
  if (json.contains("tool_calls"))
    for (const Json &call : json["tool_calls"])
      message.calls.push_back(
          {call.at("id"), call.at("function").at("name"), call.at("function").at("arguments")});
  return message;
}

Json jsonOf(const Message &message) {
  Json json = {{"role", message.role}, {"content", message.content}};
  if (!message.reasoning.empty())
    json["reasoning_content"] = message.reasoning;
  if (!message.callId.empty())
    json["tool_call_id"] = message.callId;
  for (const Call &call : message.calls)
    json["tool_calls"].push_back(
        {{"id", call.id},
         {"type", "function"},
         {"function", {{"name", call.name}, {"arguments", call.arguments}}}});
  return json;
}

} // namespace

void Message::addTo(IngotChat &chat) const {
  const IngotMessage message{.size = sizeof message,
                             .role = role.c_str(),
                             .content = content.data(),
                             .content_size = content.size(),
                             .reasoning = reasoning.data(),
                             .reasoning_size = reasoning.size(),
                             .call_id = orNull(callId)};
  check(ingot_chat_add_message(&chat, &message));
  for (const auto &[id, name, arguments] : calls)
    check(ingot_chat_add_call(&chat, id.c_str(), name.c_str(), arguments.data(), arguments.size()));
}

Transcript Transcript::load(const std::string &path) try {
  const Json json = Json::parse(textOf(path));
  Transcript transcript;
  const Json &list = json.is_array() ? json : json.at("messages");
  for (const Json &entry : list.get_ref<const Json::array_t &>()) {
    Message message = messageOf(entry);
    if (message.role == "system" && &entry == &list.front())
      transcript.systemPrompt = message.content;
    else
      transcript.messages.push_back(std::move(message));
  }
  return transcript;
} catch (const Json::exception &error) {
  fail(path, " is not a saved chat: ", std::string_view(error.what()).substr(0, 300));
}

void Transcript::save(const std::string &path) const {
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored) &&
                               !std::filesystem::is_empty(path, ignored)) {
    try {
      load(path);
    } catch (const Error &) {
      fail(path, " is not a saved chat, so it stays as it is");
    }
  }
  Json list = Json::array();
  if (!systemPrompt.empty())
    list.push_back(jsonOf({.role = "system", .content = systemPrompt}));
  for (const Message &message : messages)
    list.push_back(jsonOf(message));
  OutputFile file(path);
  file.append(Json{{"messages", list}}.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  file.commit();
}

} // namespace ingot::runner
