#include "runtime/reply/Arguments.h"

#include "runtime/text/jinja/Json.h"

namespace ingot::reply {
namespace {

using jinja::Value;

std::optional<Value> parsed(std::string_view json) {
  try {
    return jinja::parseJson(json, Origin::Outsider, "");
  } catch (const Error &) {
    return std::nullopt;
  }
}

/// The beginning of some JSON, with the quote and the brackets that it has left open.
std::string closed(std::string_view beginning) {
  std::string closers;
  bool isInString = false;
  for (size_t at = 0; at < beginning.size(); ++at) {
    const char character = beginning[at];
    if (character == '"')
      isInString = !isInString;
    else if (isInString)
      at += static_cast<size_t>(character == '\\');
    else if (character == '{' || character == '[')
      closers += character == '{' ? '}' : ']';
    else if ((character == '}' || character == ']') && !closers.empty())
      closers.pop_back();
  }
  return std::string(beginning)
      .append(isInString ? "\"" : "")
      .append(closers.rbegin(), closers.rend());
}

} // namespace

Value argumentsOf(const Call &call) {
  const bool isBlank = call.arguments.find_first_not_of(" \t\r\n") == std::string::npos;
  return parsed(isBlank ? "{}" : call.arguments)
      .value_or(MarkedText(call.arguments, Origin::Outsider));
}

Value argumentsAsObject(const Call &call) {
  const auto isObject = [](const Value &value) {
    return value.collection(jinja::Collection::Dict) != nullptr;
  };
  if (Value whole = argumentsOf(call); isObject(whole))
    return whole;
  // The cut may have fallen in a value. If not, the unfinished member is left out.
  const std::string_view text = call.arguments;
  for (const std::string_view beginning : {text, text.substr(0, text.rfind(','))})
    if (const std::optional<Value> value = parsed(closed(beginning)); value && isObject(*value))
      return *value;
  return Value::dict({{Value::string("arguments"), MarkedText(text, Origin::Outsider)}});
}

} // namespace ingot::reply
