#include "runtime/text/ChatTemplate.h"

#include "runtime/support/Failures.h"
#include "runtime/support/Text.h"
#include "runtime/text/ChatFormats.h"
#include "runtime/text/jinja/Template.h"

namespace ingot {
namespace {

using jinja::Value;

template <typename Kind>
[[noreturn]] void refuse(const Error &cause) {
  failAs<Kind>("chat template: ", cause.what(), " (--chat-template selects another)");
}

Value messageValue(const ChatMessage &message) {
  // Some templates spell a control token as '<|' + role + '|>', which is safe for these few.
  const bool knownRole = message.role == "system" || message.role == "user" ||
                         message.role == "assistant" || message.role == "tool";
  return Value::dict(
      {{Value::string("role"),
        MarkedText(message.role, knownRole ? Origin::Template : Origin::Outsider)},
       {Value::string("content"), MarkedText(message.content, originOfRole(message.role))}});
}

jinja::Variables variablesOf(std::span<const ChatMessage> messages, bool addGenerationPrompt) {
  std::vector<Value> values;
  for (const ChatMessage &message : messages)
    jinja::push(values, messageValue(message));
  return {{"messages", Value::list(std::move(values))},
          {"add_generation_prompt", addGenerationPrompt}};
}

} // namespace

Origin originOfRole(std::string_view role) {
  if (role == "system")
    return Origin::System;
  return role == "assistant" ? Origin::Message : Origin::Outsider;
}

ChatTemplate::ChatTemplate(std::string_view given, Tokenizer tokenizer)
    : tokenizer(std::move(tokenizer)),
      source(std::make_shared<std::string>(given.empty() ? findChatFormat(this->tokenizer).source
                                                         : withoutByteOrderMark(given))) {
  try {
    parsed = std::make_shared<jinja::Template>(*source);
  } catch (const Error &error) {
    refuse<Unsupported>(error);
  }
}

MarkedText ChatTemplate::render(jinja::Variables variables) const {
  variables.insert(
      {{"add_generation_prompt", true}, {"tools", jinja::None{}}, {"documents", jinja::None{}}});
  if (tokenizer.bosId() >= 0)
    variables.emplace("bos_token", Value::string(tokenizer.piece(tokenizer.bosId())));
  if (tokenizer.eosId() >= 0)
    variables.emplace("eos_token", Value::string(tokenizer.piece(tokenizer.eosId())));
  try {
    return parsed->render(std::move(variables));
  } catch (const Error &error) {
    refuse<InvalidArgument>(error);
  }
}

std::string ChatTemplate::render(std::span<const ChatMessage> messages,
                                 bool addGenerationPrompt) const {
  return std::string(render(variablesOf(messages, addGenerationPrompt)).view());
}

std::vector<int32_t> ChatTemplate::encode(std::span<const ChatMessage> messages,
                                          bool addGenerationPrompt) const {
  return tokenizer.encode(render(variablesOf(messages, addGenerationPrompt)));
}

bool ChatTemplate::mentions(std::string_view text) const {
  return source->find(text) != std::string::npos;
}

} // namespace ingot
