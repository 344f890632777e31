#include "runtime/text/readers/JsonFields.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

namespace ingot::tokenizer_json {
namespace {

void checkDepth(std::string_view text) {
  int depth = 0;
  bool inString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '"')
      inString = !inString;
    else if (inString)
      at += static_cast<size_t>(byte == '\\');
    else if (byte == ']' || byte == '}')
      --depth;
    else if ((byte == '[' || byte == '{') && ++depth > limits::MaxTokenizerJsonDepth)
      fail("it is nested more than ", limits::MaxTokenizerJsonDepth, " deep");
  }
}

} // namespace

Json parse(std::string_view text) {
  if (text.size() > limits::MaxTokenizerFileBytes)
    fail("it is larger than the limit of ", limits::MaxTokenizerFileBytes >> 20, " MiB");
  checkDepth(text);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error &error) {
    fail("it is truncated or is not valid JSON, at byte ", error.byte);
  } catch (const Json::exception &error) {
    fail("it is not valid JSON: ", std::string_view(error.what()).substr(0, 200));
  }
}

const Json &member(const Json &object, const char *key) {
  static const Json Null;
  const auto found = object.find(key);
  return found == object.end() ? Null : *found;
}

const Json &member(const Json &object, const char *key, Json::value_t type) {
  const Json &value = member(object, key);
  if (!value.is_null() && value.type() != type)
    fail("'", key, "' must be of type ", Json(type).type_name(), ", not ", value.type_name());
  return value;
}

const Json &list(const Json &object, const char *key) {
  return member(object, key, Json::value_t::array);
}

bool flag(const Json &object, const char *key, bool absent) {
  const Json &value = member(object, key, Json::value_t::boolean);
  return value.is_null() ? absent : value.get<bool>();
}

std::string_view text(const Json &object, const char *key) {
  const Json &value = member(object, key, Json::value_t::string);
  return value.is_null() ? std::string_view() : value.get_ref<const std::string &>();
}

int32_t tokenId(const Json &value, std::string_view token) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() >= limits::MaxTokenizerTokens)
    fail("the id of '", token.substr(0, 80), "' is not between 0 and ",
         limits::MaxTokenizerTokens - 1);
  return value.get<int32_t>();
}

AddedToken readAddedToken(const Json &entry, const Json &id) {
  const std::string content(text(entry, "content"));
  if (flag(entry, "single_word"))
    fail("single_word is not supported, on the added token '", content, "'");
  const bool special = flag(entry, "special");
  return {content,
          tokenId(id, content),
          special,
          flag(entry, "lstrip"),
          flag(entry, "rstrip"),
          flag(entry, "normalized", !special)};
}

} // namespace ingot::tokenizer_json
