#include "runtime/reply/Conventions.h"

#include <array>

namespace ingot::reply {
namespace {

using jinja::Value;

constexpr auto Flags = std::to_array<std::pair<std::string_view, bool Conventions::*>>({
    {"needs_parts", &Conventions::needsParts},
    {"rejects_system_role", &Conventions::rejectsSystemRole},
    {"takes_one_system_message", &Conventions::takesOneSystemMessage},
    {"takes_one_user_message_in_a_row", &Conventions::takesOneUserMessageInARow},
    {"takes_one_reply_in_a_row", &Conventions::takesOneReplyInARow},
    {"needs_user_first", &Conventions::needsUserFirst},
    {"needs_user", &Conventions::needsUser},
    {"rejects_empty_reply", &Conventions::rejectsEmptyReply},
    {"rejects_channel_in_reply", &Conventions::rejectsChannelInReply},
    {"switches_by_thinking", &Conventions::switchesByThinking},
    {"shows_tools", &Conventions::showsTools},
    {"has_tools_in_system_message", &Conventions::hasToolsInSystemMessage},
    {"needs_completed_tools", &Conventions::needsCompletedTools},
    {"shows_calls", &Conventions::showsCalls},
    {"shows_results", &Conventions::showsResults},
    {"takes_arguments_as_text", &Conventions::takesArgumentsAsText},
    {"needs_object_arguments", &Conventions::needsObjectArguments},
    {"needs_null_content", &Conventions::needsNullContent},
    {"needs_short_ids", &Conventions::needsShortIds},
    {"takes_one_call", &Conventions::takesOneCall},
    {"needs_answer_after_calls", &Conventions::needsAnswerAfterCalls},
    {"shows_text_after_results", &Conventions::showsTextAfterResults},
});

} // namespace

Value toJson(const Conventions &conventions) {
  std::vector<Value> names;
  for (const auto &[name, flag] : Flags)
    if (conventions.*flag)
      names.push_back(Value::string(name));
  const CallFormat *format = conventions.format;
  return Value::dict({{Value::string("version"), ConventionsVersion},
                      {Value::string("call_format"),
                       format != nullptr ? Value::string(format->name) : jinja::None{}},
                      {Value::string("flags"), Value::list(std::move(names))}});
}

std::optional<Conventions> conventionsFromJson(const Value &json) {
  const Value names = json.field("flags");
  if (json.field("version") != Value(ConventionsVersion) || names.sequence() == nullptr)
    return std::nullopt;
  Conventions conventions;
  for (const auto &[name, flag] : Flags)
    conventions.*flag = std::ranges::count(names.sequence()->items, Value::string(name)) != 0;
  if (const Value name = json.field("call_format"); name.isString())
    conventions.format = findCallFormat(name.text().view());
  // This version may know a format that the exporting one did not, or the other way round.
  if (conventions.format == nullptr && (conventions.showsTools || conventions.showsResults))
    return std::nullopt;
  return conventions;
}

} // namespace ingot::reply
