#include "runtime/reply/ChatTemplates.h"

#include "runtime/reply/Probes.h"
#include "runtime/support/Failures.h"
#include "runtime/text/jinja/Json.h"

namespace ingot::reply {
namespace {

using jinja::Value;

ChatTemplates::Entry entryOf(std::string_view name, std::string_view source,
                             std::string_view stored, const Tokenizer &tokenizer) {
  const ChatTemplate chatTemplate(source, tokenizer);
  std::optional<Conventions> known;
  if (!stored.empty())
    known = conventionsFromJson(
        jinja::parseJson(stored, Origin::Template, "the chat template's conventions").field(name));
  return {chatTemplate, known ? *known : findConventions(chatTemplate, tokenizer)};
}

} // namespace

ChatTemplates::ChatTemplates(ChatSources sources, Tokenizer tokenizer)
    : vocabulary(std::move(tokenizer)),
      usualEntry(entryOf("default", sources.chatTemplate, sources.conventions, vocabulary)) {
  if (sources.toolTemplate.empty())
    return;
  try {
    toolEntry = entryOf("tool_use", sources.toolTemplate, sources.conventions, vocabulary);
  } catch (const Unsupported &error) {
    toolFault = error.what();
  }
}

const ChatTemplates::Entry &ChatTemplates::forTools() const {
  if (!toolFault.empty())
    failAs<Unsupported>("the model's tool_use ", toolFault);
  return toolEntry ? *toolEntry : usualEntry;
}

const CallFormat *ChatTemplates::callFormat() const {
  return toolFault.empty() && forTools().conventions.showsTools ? forTools().conventions.format
                                                                : nullptr;
}

std::string ChatTemplates::serializeConventions() const {
  const Value json = Value::dict(
      {{Value::string("default"), toJson(usualEntry.conventions)},
       {Value::string("tool_use"), toolEntry ? toJson(toolEntry->conventions) : jinja::None{}}});
  return std::string(dumpJson(json).view());
}

} // namespace ingot::reply
