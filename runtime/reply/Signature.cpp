#include "runtime/reply/Signature.h"

#include "runtime/grammar/Declared.h"
#include "runtime/support/Text.h"
#include "runtime/text/jinja/Json.h"

namespace ingot::reply {
namespace {

using grammar::Declared;
using grammar::Json;

std::optional<std::string> convert(const Literal &value, const Declared &declared, int depth = 0);

/// As JSON, if it is a number, a boolean or null. A number keeps all its digits.
std::optional<std::string> scalarOf(const Literal &value) {
  if (value.kind != Literal::Word)
    return std::nullopt;
  for (const auto &[python, standard] :
       {std::pair("True", "true"), {"False", "false"}, {"None", "null"}})
    if (value.text == python)
      return standard;
  // The library would also pass over a byte-order mark, and stop at a zero byte.
  const bool isPlain = std::ranges::all_of(value.text, [](char byte) { return byte > ' '; });
  return isPlain && Json::accept(value.text) ? std::optional(value.text) : std::nullopt;
}

std::optional<std::string> convertWord(const Literal &word, const Declared &declared) {
  const uint8_t types = declared.types();
  const bool takesString = (types & grammar::String) != 0;
  std::optional<std::string> scalar =
      scalarOf(takesString ? word : Literal{Literal::Word, lowerCase(word.text)});
  scalar = scalar ? scalar : scalarOf(word);
  if (scalar && (grammar::typeOf(Json::parse(*scalar)) & types) != 0)
    return scalar;
  if (takesString && types != grammar::AnyType && scalar != "null")
    return jsonOf(word.text);
  return std::nullopt;
}

/// Empty if it is left out.
std::optional<std::string> convertMember(const std::string &key, const Literal &value,
                                         const Declared &object, int depth) {
  std::optional<std::string> json = convert(value, object.property(key), depth + 1);
  const bool isNull = scalarOf({Literal::Word, value.text}) == "null";
  return !json && isNull && !object.isRequired(key) ? "" : json;
}

std::optional<std::string> convertItems(const Literal &all, const Declared &declared, int depth) {
  const bool isDict = all.kind == Literal::Dict;
  std::string json;
  for (size_t i = 0; i < all.items.size(); ++i) {
    const std::optional<std::string> item =
        isDict ? convertMember(all.keys[i], all.items[i], declared, depth)
               : convert(all.items[i], declared.item(i), depth + 1);
    if (!item)
      return std::nullopt;
    if (!item->empty())
      json += (json.empty() ? "" : ", ") + (isDict ? jsonOf(all.keys[i]) + ": " : "") + *item;
  }
  return isDict ? "{" + json + "}" : "[" + json + "]";
}

std::optional<std::string> convert(const Literal &value, const Declared &declared, int depth) {
  if (depth > limits::MaxSchemaDepth)
    return std::nullopt;
  if (value.kind == Literal::Word)
    return convertWord(value, declared);
  const bool takesString = (declared.types() & grammar::String) != 0;
  if (value.kind == Literal::String) {
    if (takesString)
      return jsonOf(value.text);
    const std::optional<Literal> inner = parseLiteral(value.text);
    return inner ? convert(*inner, declared, depth + 1) : std::nullopt;
  }
  if (declared.types() & (value.kind == Literal::Dict ? grammar::Object : grammar::Array))
    return convertItems(value, declared, depth);
  // Such as the content of a JSON file.
  const std::optional<std::string> json =
      takesString ? convertItems(value, {}, depth) : std::nullopt;
  return json ? std::optional(jsonOf(*json)) : std::nullopt;
}

std::optional<std::string> preferring(std::string_view written, std::optional<std::string> json) {
  const bool isSame = json && !json->empty() && !written.empty() &&
                      !written.starts_with("\uFEFF") &&
                      written.find('\0') == std::string_view::npos &&
                      Json::parse(written, nullptr, false) == Json::parse(*json, nullptr, false);
  return isSame ? std::string(written) : std::move(json);
}

} // namespace

std::string jsonOf(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

struct Signature::Types {
  Form form;
  std::optional<grammar::SchemaFile> file;
  Declared root;
};

Signature::Signature(const std::vector<Tool> &tools, std::string_view name) {
  const auto found = std::make_shared<Types>();
  types = found;
  const Tool *tool = findTool(tools, name);
  if (tool == nullptr)
    return;
  try {
    found->form = Form::lenientJson(std::string(dumpJson(tool->parameters()).view()), "");
    found->root = Declared(found->file.emplace(found->form).root());
  } catch (const Error &) { // NOLINT(bugprone-empty-catch): such a schema declares nothing.
  }
}

std::vector<std::string> Signature::keys() const {
  const std::set<std::string> names = types->root.propertyNames();
  return {names.begin(), names.end()};
}

bool Signature::takesString(const std::string &key) const {
  return (types->root.property(key).types() & grammar::String) != 0;
}

bool Signature::takesOnlyString(const std::string &key) const {
  return types->root.property(key).types() == grammar::String;
}

std::optional<std::string> Signature::argument(const std::string &key, const Literal &value,
                                               std::string_view written) const {
  return preferring(written, convertMember(key, value, types->root, 0));
}

std::optional<std::string> Signature::bareArgument(const std::string &key,
                                                   std::string_view written) const {
  const Declared declared = types->root.property(key);
  const std::optional<Literal> value = parseLiteral(written);
  if ((declared.types() & grammar::String) == 0) {
    if (written.empty())
      return argument(key, {Literal::Word, "null"});
    return value ? argument(key, *value, written) : std::nullopt;
  }
  // It is a string, unless it plainly is of another type that is declared.
  if (value && value->kind != Literal::String && !written.starts_with('(') &&
      !declared.lists(written))
    if (const std::optional<std::string> plain = convert(*value, {})) {
      const Json json = Json::parse(*plain);
      if (declared.allows(json) && (!json.is_structured() || convert(*value, declared) == plain))
        return preferring(written, plain);
    }
  return jsonOf(written);
}

std::optional<std::string> Signature::arguments(const Literal &all,
                                                std::string_view written) const {
  if (all.kind == Literal::Dict)
    return preferring(written, convertItems(all, types->root, 0));
  if (all.kind != Literal::List && (all.text.empty() || scalarOf(all) == "null"))
    return "{}";
  const std::optional<Literal> inner =
      all.kind == Literal::String ? parseLiteral(all.text) : std::nullopt;
  return inner ? arguments(*inner, all.text) : std::nullopt;
}

} // namespace ingot::reply
