#include "runner/terminal/Transcript.h"

#include "runner/terminal/Reply.h"
#include "runtime/support/Encoding.h"
#include "runtime/support/Limits.h"
#include "runtime/support/OutputFile.h"
#include "runtime/support/Text.h"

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

/// What a file holds around its messages, which only the library reads.
struct Envelope {
  bool isBareList = false;
  /// The members beside "messages", in quotes.
  std::vector<std::string> otherKeys;
};

/// Adds the file's messages to the chat. Fails unless it is a saved chat.
Envelope readInto(IngotChat &chat, const std::string &path) {
  const std::string text = textOf(path);
  if (ingot_chat_add_json(&chat, text.data(), text.size()) != INGOT_OK)
    fail(path, " is not a saved chat: ", ingot_last_error());
  const Json json = Json::parse(text);
  Envelope envelope{.isBareList = json.is_array()};
  if (json.is_object())
    for (const auto &[key, value] : json.items())
      if (key != "messages")
        envelope.otherKeys.push_back(quote(key));
  return envelope;
}

std::string inEnvelope(std::string_view list) {
  std::string text = "{\n  \"messages\": ";
  for (const char character : list)
    text.append(1, character).append(character == '\n' ? "  " : "");
  return text + "\n}";
}

} // namespace

Transcript::Transcript(const IngotModel &model, const std::string &systemPrompt)
    : model(&model), handle(create(ingot_chat_destroy, ingot_chat_create, &model)),
      first(systemPrompt.empty() ? 0 : 1) {
  if (first != 0)
    check(ingot_chat_add(handle.get(), "system", systemPrompt.data(), systemPrompt.size()));
}

Transcript Transcript::load(const IngotModel &model, const std::string &path) {
  Transcript transcript(model, "");
  if (const Envelope envelope = readInto(transcript.chat(), path); !envelope.otherKeys.empty())
    note("[only the file's messages are used, and not its ", listed(envelope.otherKeys), "]");
  transcript.first = transcript.roleAt(0) == "system" ? 1 : 0;
  while (!transcript.roleAt(transcript.first + transcript.count).empty())
    ++transcript.count;
  return transcript;
}

void Transcript::save(const std::string &path) const {
  Envelope envelope;
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored) &&
                               !std::filesystem::is_empty(path, ignored)) {
    Transcript replaced(*model, "");
    try {
      envelope = readInto(replaced.chat(), path);
    } catch (const Error &) {
      fail(path, " is not a saved chat, so it stays as it is");
    }
    if (envelope.isBareList && replaced.roleAt(0).empty())
      fail(path, " is not a saved chat, so it stays as it is");
    if (!envelope.otherKeys.empty())
      fail(path, " holds more than messages (", listed(envelope.otherKeys),
           "), so it stays as it is");
  }
  const char *json = nullptr;
  size_t size = 0;
  check(ingot_chat_json(handle.get(), &json, &size));
  OutputFile file(path);
  file.append((envelope.isBareList ? std::string(json, size) : inEnvelope({json, size})) + '\n');
  file.commit();
}

IngotMessage Transcript::messageAt(size_t place) const {
  IngotMessage message{.size = sizeof message};
  check(ingot_chat_message(handle.get(), place, &message));
  return message;
}

std::string Transcript::roleAt(size_t place) const {
  const char *role = messageAt(place).role;
  return role ? role : "";
}

std::string Transcript::systemPrompt() const {
  if (first == 0)
    return "";
  const IngotMessage message = messageAt(0);
  return {message.content, message.content_size};
}

std::vector<IngotString> Transcript::images() const {
  std::vector<IngotString> files;
  for (size_t place = first; place < first + count; ++place) {
    const IngotMessage message = messageAt(place);
    files.insert(files.end(), message.images, message.images + message.image_count);
  }
  return files;
}

void Transcript::addFrom(const Transcript &source, size_t begin, size_t end) {
  check(ingot_chat_add_from(handle.get(), source.handle.get(), source.first + begin, end - begin));
  count += end - begin;
}

Transcript Transcript::excerpt(size_t begin, size_t end) const {
  Transcript result(*model, "");
  check(ingot_chat_add_from(result.handle.get(), handle.get(), 0, first));
  result.first = first;
  result.addFrom(*this, begin, end);
  return result;
}

Transcript Transcript::withSystemPrompt(const std::string &text) const {
  Transcript result(*model, text);
  result.addFrom(*this, 0, count);
  return result;
}

Transcript Transcript::movedTo(const IngotModel &other) const {
  Transcript result(other, "");
  check(ingot_chat_add_from(result.handle.get(), handle.get(), 0, first + count));
  result.first = first;
  result.count = count;
  return result;
}

void Transcript::add(IngotMessage message) {
  message.size = sizeof message;
  check(ingot_chat_add_message(handle.get(), &message));
  ++count;
}

} // namespace ingot::runner
