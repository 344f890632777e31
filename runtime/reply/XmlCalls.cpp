// The calls of Qwen3-Coder and Qwen3.5, whose arguments are turned into JSON:
//
//   <function=f>
//   <parameter=city>
//   Paris
//   </parameter>
//   </function>
//
// A string has no quotes, so only the tool's schema tells it from a number.
#include "runtime/reply/Parser.h"
#include "runtime/text/jinja/Json.h"

#include <utility>

namespace ingot::reply {
namespace {

using jinja::Value;
using Types = std::set<std::string>;

constexpr std::string_view ValueEnd = "\n</parameter>";

std::string jsonOf(std::string_view text) {
  return std::string(dumpJson(Value::string(text)).view());
}

bool isAllowed(const Value &value, const Types &types) {
  if (!types.contains("string"))
    return true;
  if (value.is<bool>() || value.is<jinja::None>())
    return types.contains(value.is<bool>() ? "boolean" : "null");
  if (value.isNumber())
    return types.contains("number") || (value.isInteger() && types.contains("integer"));
  return !value.isString() && types.contains(value.sequence() != nullptr ? "array" : "object");
}

std::string valueAsJson(std::string_view text, const Types &types) {
  std::string_view json = text;
  // The templates show these as Python does.
  for (const auto &[python, standard] :
       {std::pair{"True", "true"}, {"False", "false"}, {"None", "null"}})
    json = json == python ? standard : json;
  try {
    return isAllowed(jinja::parseJson(json, Origin::Message, ""), types) ? std::string(json)
                                                                         : jsonOf(text);
  } catch (const Error &) {
    return jsonOf(text);
  }
}

class XmlCallReader : public CallReader {
public:
  XmlCallReader(const Syntax &syntax, Parts &parts, std::string_view opener)
      : syntax(syntax), parts(parts), unclaimed(opener) {}

  bool read(char character) override {
    if (isInValue()) {
      readValue(character);
      return true;
    }
    if (!tag.empty() || !isWhiteSpace(character))
      tag += character;
    if (!tag.empty() && (tag[0] != '<' || character == '\n'))
      return false;
    if (character != '>')
      unclaimed += character;
    return character != '>' || obey(std::exchange(tag, {}));
  }

  bool isInValue() const override { return types.has_value(); }

  std::string finish() override {
    if (function)
      parts.endCall();
    return std::move(unclaimed);
  }

private:
  bool obey(std::string_view whole) {
    const auto nameAfter = [&](std::string_view lead) {
      return whole.starts_with(lead) ? whole.substr(lead.size(), whole.size() - lead.size() - 1)
                                     : "";
    };
    const std::string_view name = nameAfter("<function=");
    const std::string_view key = nameAfter("<parameter=");
    if (!function && !name.empty() && std::ranges::all_of(name, isNameCharacter)) {
      const Tool *tool = findTool(syntax.tools, name);
      function = tool != nullptr ? tool->function() : Value();
      parts.beginCall(name);
      parts.arguments("{");
      separator = "";
    } else if (function && !key.empty()) {
      types = typesOf(function->field("parameters").field("properties").field(key));
      parts.arguments(
          concat(std::exchange(separator, ", "), jsonOf(key), ": ", streams() ? "\"" : ""));
      startsValue = true;
    } else if (function && whole == "</function>") {
      parts.arguments("}");
      parts.endCall();
      function.reset();
    } else {
      return false;
    }
    unclaimed.clear();
    return true;
  }

  void readValue(char character) {
    if (!std::exchange(startsValue, false) || character != '\n')
      value += character;
    const bool ends = value.ends_with(ValueEnd.substr(1));
    if (!ends && !streams())
      return;
    const size_t certain =
        value.size() - std::max(overlap(value, ValueEnd), overlap(value, ValueEnd.substr(1)));
    const std::string_view text = std::string_view(value).substr(0, certain);
    if (streams()) {
      const std::string quoted = jsonOf(text);
      parts.arguments(std::string_view(quoted).substr(1, quoted.size() - (ends ? 1 : 2)));
    } else {
      parts.arguments(valueAsJson(text, *types));
    }
    value.erase(0, ends ? std::string::npos : certain);
    if (ends)
      types.reset();
  }

  /// A value that can only be a string is passed on as it comes.
  bool streams() const { return types->size() == 1 && types->contains("string"); }

  const Syntax &syntax;
  Parts &parts;
  std::string unclaimed;
  std::string tag;
  /// The definition of the one that is being called; Undefined if it has none.
  std::optional<Value> function;
  std::string_view separator;
  /// Of the parameter that is being read.
  std::optional<Types> types;
  std::string value;
  bool startsValue = false;
};

} // namespace

std::unique_ptr<CallReader> makeXmlCallReader(const Syntax &syntax, Parts &parts,
                                              std::string_view opener) {
  return std::make_unique<XmlCallReader>(syntax, parts, opener);
}

} // namespace ingot::reply
