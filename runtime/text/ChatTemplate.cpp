#include "runtime/text/ChatTemplate.h"

#include "runtime/support/Text.h"
#include "runtime/text/jinja/Template.h"

namespace ingot {
namespace {

using jinja::Value;

constexpr std::string_view Llama3Format = R"(
{{- bos_token }}
{%- for message in messages %}
  {{- '<|start_header_id|>' + message.role + '<|end_header_id|>\n\n' }}
  {{- message.content | trim + '<|eot_id|>' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|start_header_id|>assistant<|end_header_id|>\n\n' }}
{%- endif %})";

// The system prompt is part of the first turn, and every exchange has its own BOS and EOS.
constexpr std::string_view Llama2Format = R"(
{%- set system = '' %}
{%- if messages and messages[0].role == 'system' %}
  {%- set system = '<<SYS>>\n' + messages[0].content + '\n<</SYS>>\n\n' %}
  {%- set messages = messages[1:] %}
{%- endif %}
{%- for message in messages %}
  {%- if message.role != ['user', 'assistant'][loop.index0 % 2] %}
    {{- raise_exception('in the Llama 2 format, the user and the assistant take turns') }}
  {%- elif message.role == 'user' %}
    {{- bos_token + '[INST] ' + ((system if loop.first) ~ message.content) | trim + ' [/INST]' }}
  {%- else %}
    {{- ' ' + message.content | trim + ' ' + eos_token }}
  {%- endif %}
{%- endfor %})";

[[noreturn]] void refuse(const Error &cause) {
  fail("chat template: ", cause.what(), " (--chat-template selects another)");
}

std::string_view builtInFormat(const Tokenizer &tokenizer) {
  if (tokenizer.bosId() < 0 || tokenizer.eosId() < 0)
    fail("the model has no chat template, and its tokenizer lacks the BOS and EOS tokens of the "
         "Llama formats; give a template with --chat-template");
  const bool llama3 =
      tokenizer.findAddedToken("<|start_header_id|>") && tokenizer.findAddedToken("<|eot_id|>");
  return llama3 ? Llama3Format : Llama2Format;
}

Value messageValue(const ChatMessage &message) {
  // Some templates spell a control token as '<|' + role + '|>', which is safe for these few.
  const bool knownRole = message.role == "system" || message.role == "user" ||
                         message.role == "assistant" || message.role == "tool";
  return Value::dict({{Value::string("role"), MarkedText(message.role, !knownRole)},
                      {Value::string("content"), MarkedText(message.content, true)}});
}

MarkedText renderMarked(const jinja::Template &parsed, const Tokenizer &tokenizer,
                        std::span<const ChatMessage> messages, bool addGenerationPrompt) {
  try {
    std::vector<Value> values;
    for (const ChatMessage &message : messages)
      jinja::push(values, messageValue(message));
    jinja::Variables variables = {{"messages", Value::list(std::move(values))},
                                  {"add_generation_prompt", addGenerationPrompt},
                                  {"tools", jinja::None{}},
                                  {"documents", jinja::None{}}};
    if (tokenizer.bosId() >= 0)
      variables["bos_token"] = Value::string(tokenizer.piece(tokenizer.bosId()));
    if (tokenizer.eosId() >= 0)
      variables["eos_token"] = Value::string(tokenizer.piece(tokenizer.eosId()));
    return parsed.render(std::move(variables));
  } catch (const Error &error) {
    refuse(error);
  }
}

} // namespace

ChatTemplate::ChatTemplate(std::string_view source, Tokenizer tokenizer)
    : tokenizer(std::move(tokenizer)) {
  if (source.empty())
    source = builtInFormat(this->tokenizer);
  try {
    parsed = std::make_shared<jinja::Template>(withoutByteOrderMark(source));
  } catch (const Error &error) {
    refuse(error);
  }
}

std::string ChatTemplate::render(std::span<const ChatMessage> messages,
                                 bool addGenerationPrompt) const {
  return std::string(renderMarked(*parsed, tokenizer, messages, addGenerationPrompt).view());
}

std::vector<int32_t> ChatTemplate::encode(std::span<const ChatMessage> messages,
                                          bool addGenerationPrompt) const {
  return tokenizer.encode(renderMarked(*parsed, tokenizer, messages, addGenerationPrompt));
}

} // namespace ingot
