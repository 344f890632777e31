#include "runtime/api/ChatHandle.h"
#include "runtime/reply/MessagesJson.h"
#include "runtime/reply/ReplyForm.h"
#include "runtime/text/jinja/Json.h"

using namespace ingot;
using namespace ingot::api;

namespace {

std::string orEmpty(const char *text) { return text ? text : ""; }

/// Runs `work` on a chat's conversation. Whatever that refuses is the fault of what it was given.
template <typename Chat, typename Work>
IngotStatus withConversation(Chat *chat, Work work) {
  return guarded([&] {
    required(chat, "chat").model->checkFile();
    refusingAs<InvalidArgument>([&] { work(chat->conversation); });
  });
}

reply::Content contentOf(const IngotMessage &message, const reply::Conversation &conversation) {
  if (message.image_count > limits::MaxImages)
    fail("a conversation may have ", limits::MaxImages, " images at most");
  reply::Content content;
  for (const auto &[data, size] : arrayOf(message.images, message.image_count, "images"))
    content.parts.push_back({.image = reply::prepareImage(std::string(textOf(data, size, "images")),
                                                          conversation.imageSettings)});
  content.parts.push_back({std::string(textOf(message.content, message.content_size, "content"))});
  return content;
}

reply::ChatSettings settingsOf(const IngotChatOptions &options) {
  checkFlags(options.flags,
             INGOT_CHAT_NO_CALLS | INGOT_CHAT_MUST_CALL | INGOT_CHAT_ONE_CALL | INGOT_CHAT_JSON |
                 INGOT_CHAT_CONTINUE,
             "chat");
  const auto has = [&](uint32_t flags) { return (options.flags & flags) == flags; };
  if (has(INGOT_CHAT_NO_CALLS | INGOT_CHAT_MUST_CALL))
    fail("a call is required, but calls are forbidden");
  reply::ChatSettings settings{.requiredTool = orEmpty(options.required_tool),
                               .allowsOneCall = has(INGOT_CHAT_ONE_CALL),
                               .continuesLast = has(INGOT_CHAT_CONTINUE),
                               .reasoningEffort = orEmpty(options.reasoning_effort)};
  if (options.tools)
    settings.tools = reply::parseTools(options.tools);
  if (has(INGOT_CHAT_NO_CALLS) || has(INGOT_CHAT_MUST_CALL))
    settings.choice =
        has(INGOT_CHAT_NO_CALLS) ? reply::ToolChoice::None : reply::ToolChoice::Required;
  if (options.json_schema && *options.json_schema == '\0')
    fail("the schema is empty");
  if (options.json_schema || has(INGOT_CHAT_JSON))
    settings.schema = orEmpty(options.json_schema);
  if (options.template_variables)
    settings.variables = jinja::parseVariables(options.template_variables, Origin::Outsider,
                                               "the template's variables");
  return settings;
}

} // namespace

IngotStatus ingot_chat_create(const IngotModel *model, IngotChat **chat) {
  return guarded([&] {
    const auto &shared = required(model, "model").shared;
    IngotChat *&result = required(chat, "chat");
    const std::optional<image::Settings> &images = shared->parts.shape.task.images;
    result = new IngotChat{
        shared, reply::Conversation(shared->requireChatTemplates(), images ? &*images : nullptr)};
  });
}

void ingot_chat_destroy(IngotChat *chat) { delete chat; }

IngotStatus ingot_chat_configure(IngotChat *chat, const IngotChatOptions *options) {
  return withConversation(chat, [&](reply::Conversation &conversation) {
    conversation.configure(settingsOf(readOptions(options)));
  });
}

IngotStatus ingot_chat_add(IngotChat *chat, const char *role, const char *content,
                           size_t content_size) {
  const IngotMessage message{
      .size = sizeof message, .role = role, .content = content, .content_size = content_size};
  return ingot_chat_add_message(chat, &message);
}

IngotStatus ingot_chat_add_message(IngotChat *chat, const IngotMessage *message) {
  return guarded([&] {
    const IngotMessage given = readOptions(&required(message, "message"));
    refusingAs<InvalidArgument>([&] {
      reply::Conversation &conversation = required(chat, "chat").conversation;
      conversation.add(
          {.role = &required(given.role, "role"),
           .content = contentOf(given, conversation),
           .name = orEmpty(given.name),
           .reasoning = std::string(textOf(given.reasoning, given.reasoning_size, "reasoning")),
           .callId = orEmpty(given.call_id)});
    });
  });
}

IngotStatus ingot_chat_add_call(IngotChat *chat, const char *id, const char *name,
                                const char *arguments, size_t arguments_size) {
  return withConversation(chat, [&](reply::Conversation &conversation) {
    conversation.addCall({&required(id, "id"), &required(name, "name"),
                          std::string(textOf(arguments, arguments_size, "arguments"))});
  });
}

IngotStatus ingot_chat_add_json(IngotChat *chat, const char *json, size_t json_size) {
  return withConversation(chat, [&](reply::Conversation &conversation) {
    for (reply::Message &message : reply::parseMessages(
             textOf(json, json_size, "json"), conversation.messages(), conversation.imageSettings))
      conversation.add(std::move(message));
  });
}

IngotStatus ingot_chat_add_from(IngotChat *chat, const IngotChat *source, size_t first,
                                size_t count) {
  return withConversation(chat, [&](reply::Conversation &conversation) {
    const std::vector<reply::Message> &messages =
        required(source, "source").conversation.messages();
    if (first > messages.size() || count > messages.size() - first)
      fail("the source has only ", messages.size(), " messages");
    for (size_t index = first; index < first + count; ++index)
      conversation.add(messages[index]);
  });
}

IngotStatus ingot_chat_message(const IngotChat *chat, size_t index, IngotMessage *message) {
  return withConversation(chat, [&](const reply::Conversation &conversation) {
    writeResult(message, "message", [&] {
      if (index >= conversation.messages().size())
        return IngotMessage{};
      const reply::Message &found = conversation.messages()[index];
      chat->lentText = found.content.text();
      chat->lentImages.clear();
      for (const auto &[text, image] : found.content.parts)
        if (image)
          chat->lentImages.push_back({image->file.data(), image->file.size()});
      return IngotMessage{.role = found.role.c_str(),
                          .content = chat->lentText.c_str(),
                          .content_size = chat->lentText.size(),
                          .name = found.name.c_str(),
                          .reasoning = found.reasoning.c_str(),
                          .reasoning_size = found.reasoning.size(),
                          .call_id = found.callId.c_str(),
                          .images = chat->lentImages.data(),
                          .image_count = chat->lentImages.size()};
    });
  });
}

IngotStatus ingot_chat_json(const IngotChat *chat, const char **json, size_t *json_size) {
  return withConversation(chat, [&](const reply::Conversation &conversation) {
    const char *&data = required(json, "json");
    size_t &size = required(json_size, "json_size");
    chat->lentText = reply::dumpMessages(conversation.messages());
    data = chat->lentText.c_str();
    size = chat->lentText.size();
  });
}

IngotStatus ingot_chat_render(const IngotChat *chat, IngotTokens **tokens) {
  return withConversation(chat, [&](const reply::Conversation &conversation) {
    IngotTokens *&result = required(tokens, "tokens");
    auto [ids, views] = conversation.prompt();
    result = new IngotTokens{{.ids = std::move(ids), .views = std::move(views)}};
  });
}

IngotStatus ingot_chat_trim(IngotChat *chat, size_t max_tokens, size_t *dropped_turns) {
  return withConversation(chat, [&](reply::Conversation &conversation) {
    size_t &result = required(dropped_turns, "dropped_turns");
    result = conversation.trim(max_tokens);
  });
}

IngotStatus ingot_grammar_from_chat(const IngotChat *chat, IngotGrammar **grammar) {
  return withConversation(chat, [&](const reply::Conversation &conversation) {
    IngotGrammar *&result = required(grammar, "grammar");
    const std::optional<Form> form = reply::formOfReply(conversation);
    result = form ? makeGrammar(chat->model, *form) : nullptr;
  });
}
