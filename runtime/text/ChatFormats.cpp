#include "runtime/text/ChatFormats.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr ChatFormat Llama3 = {"Llama 3", R"(
{{- bos_token }}
{%- for message in messages %}
  {{- '<|start_header_id|>' + message.role + '<|end_header_id|>\n\n' }}
  {{- message.content | trim + '<|eot_id|>' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|start_header_id|>assistant<|end_header_id|>\n\n' }}
{%- endif %})"};

// The system prompt is part of the first turn, and every exchange has its own BOS and EOS.
constexpr ChatFormat Llama2 = {"Llama 2", R"(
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
{%- endfor %})"};

constexpr ChatFormat ChatMl = {"ChatML", R"(
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}
{%- endfor %}
{{- '<|im_start|>assistant\n' if add_generation_prompt }})"};

constexpr ChatFormat Phi4 = {"Phi-4", R"(
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '<|im_sep|>' + message.content + '<|im_end|>' }}
{%- endfor %}
{{- '<|im_start|>assistant<|im_sep|>' if add_generation_prompt }})"};

constexpr ChatFormat Phi3 = {"Phi-3", R"(
{%- for message in messages %}
  {{- '<|' + message.role + '|>\n' + message.content + '<|end|>\n' }}
{%- endfor %}
{{- '<|assistant|>\n' if add_generation_prompt }})"};

constexpr ChatFormat Granite = {"Granite", R"(
{%- for message in messages %}
  {{- '<|start_of_role|>' + message.role + '<|end_of_role|>' }}
  {{- message.content + '<|end_of_text|>\n' }}
{%- endfor %}
{{- '<|start_of_role|>assistant<|end_of_role|>' if add_generation_prompt }})"};

// There is no system role; its text starts the first turn.
constexpr ChatFormat Gemma = {"Gemma", R"(
{{- bos_token }}
{%- set system = '' %}
{%- if messages and messages[0].role == 'system' %}
  {%- set system = messages[0].content + '\n\n' %}
  {%- set messages = messages[1:] %}
{%- endif %}
{%- for message in messages %}
  {{- '<start_of_turn>' + ('model' if message.role == 'assistant' else message.role) + '\n' }}
  {{- (system if loop.first) ~ message.content | trim + '<end_of_turn>\n' }}
{%- endfor %}
{{- '<start_of_turn>model\n' if add_generation_prompt }})"};

// Before it had tokens of its own, the system prompt started the user's last turn.
constexpr ChatFormat Mistral = {"Mistral", R"(
{{- bos_token }}
{%- set system = messages | selectattr('role', 'eq', 'system') | map(attribute='content') | list %}
{%- set turns = messages | rejectattr('role', 'eq', 'system') | list %}
{%- for message in turns %}
  {%- if message.role == 'user' %}
    {%- set lead = system if loop.revindex <= (2 if turns[-1].role != 'user' else 1) else [] %}
    {{- '[INST]' + (lead + [message.content]) | join('\n\n') + '[/INST]' }}
  {%- else %}
    {{- message.content.rstrip(' ') + eos_token }}
  {%- endif %}
{%- endfor %})"};

constexpr ChatFormat MistralV7 = {"Mistral v7", R"(
{{- bos_token }}
{%- for message in messages %}
  {%- if message.role == 'system' %}
    {{- '[SYSTEM_PROMPT]' + message.content + '[/SYSTEM_PROMPT]' }}
  {%- elif message.role == 'user' %}
    {{- '[INST]' + message.content + '[/INST]' }}
  {%- else %}
    {{- message.content.rstrip(' ') + eos_token }}
  {%- endif %}
{%- endfor %})"};

} // namespace

const ChatFormat &findChatFormat(const Tokenizer &tokenizer) {
  const auto has = [&](auto... spellings) { return (tokenizer.findAddedToken(spellings) && ...); };
  const std::string_view eos = tokenizer.piece(tokenizer.eosId());
  // A tune keeps the tokens of its base model, so those that tunes add come first.
  if (has("<|im_start|>", "<|im_end|>") && (eos == "<|im_end|>" || !has("<|eot_id|>")))
    return has("<|im_sep|>", "<|dummy_0|>") ? Phi4 : ChatMl;
  if (has("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"))
    return Llama3;
  if (has("<start_of_turn>", "<end_of_turn>"))
    return Gemma;
  if (has("<|user|>", "<|assistant|>", "<|end|>"))
    return Phi3;
  if (has("<|start_of_role|>", "<|end_of_role|>"))
    return Granite;
  if (has("[INST]", "[/INST]"))
    return has("[SYSTEM_PROMPT]") ? MistralV7 : Mistral;
  return Llama2;
}

bool endsTextAsChat(const Tokenizer &tokenizer) {
  const std::string_view eos = tokenizer.piece(tokenizer.eosId());
  return !eos.empty() && findChatFormat(tokenizer).source.find(eos) != std::string_view::npos;
}

} // namespace ingot
