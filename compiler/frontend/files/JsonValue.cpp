#include "compiler/frontend/files/JsonValue.h"

#include "compiler/frontend/files/ByteReader.h"
#include "runtime/support/Limits.h"

#include <limits>
#include <nlohmann/json.hpp>

namespace ingot {
namespace {

void checkSize(std::string_view text, const std::string &origin) {
  if (text.size() > limits::MaxCheckpointJsonBytes)
    fail(origin, ": ", text.size(), " bytes of JSON are more than the limit of ",
         limits::MaxCheckpointJsonBytes);
}

/// Python writes `Infinity`, which JSON lacks, as for the limits of Mamba's time step.
std::string withFiniteNumbers(std::string_view text) {
  constexpr std::string_view Infinity = "Infinity";
  std::string result;
  bool isInString = false;
  while (!text.empty()) {
    const bool isInfinity = !isInString && text.starts_with(Infinity);
    const size_t character = text.front() == '\\' ? 2 : 1;
    const size_t length = isInfinity ? Infinity.size() : character;
    isInString ^= text.front() == '"';
    result += isInfinity ? "1.00e308" : text.substr(0, length);
    text.remove_prefix(std::min(length, text.size()));
  }
  return result;
}

} // namespace

JsonValue JsonValue::parse(std::string_view text, std::string origin) {
  checkSize(text, origin);
  JsonValue root(std::move(origin));
  try {
    root.document = std::make_shared<const nlohmann::json>(nlohmann::json::parse(text));
  } catch (const nlohmann::json::exception &error) {
    const std::string_view reason = error.what();
    fail(root.file, ": invalid JSON:", reason.substr(reason.find(']') + 1, 200));
  }
  root.value = root.document.get();
  return root;
}

JsonValue JsonValue::read(const std::filesystem::path &path) {
  const auto file = openModelFile(path);
  checkSize(file->bytes(), path.string());
  JsonValue root = parse(withFiniteNumbers(file->bytes()), path.string());
  if (!root.isObject())
    root.expected("an object");
  return root;
}

JsonValue JsonValue::readIfPresent(const std::filesystem::path &path) {
  return exists(symlink_status(path)) ? read(path) : JsonValue(path.string());
}

JsonValue JsonValue::child(const nlohmann::json *member, std::string memberPath) const {
  JsonValue result(file);
  result.document = document;
  result.value = member;
  result.path = std::move(memberPath);
  return result;
}

JsonValue JsonValue::operator[](std::string_view key) const {
  if (*this && !isObject())
    expected("an object");
  const std::string name(key);
  return child(*this && value->contains(name) ? &value->at(name) : nullptr,
               path.empty() ? name : path + "." + name);
}

JsonValue JsonValue::either(std::string_view key, std::string_view otherKey) const {
  return (*this)[!(*this)[key] && (*this)[otherKey] ? otherKey : key];
}

JsonValue::operator bool() const { return value != nullptr && !value->is_null(); }
bool JsonValue::isList() const { return *this && value->is_array(); }
bool JsonValue::isObject() const { return *this && value->is_object(); }
bool JsonValue::isString() const { return *this && value->is_string(); }
bool JsonValue::isFalse() const { return *this && value->is_boolean() && !value->get<bool>(); }

std::optional<double> JsonValue::number() const {
  return *this && value->is_number() ? std::optional(value->get<double>()) : std::nullopt;
}

int64_t JsonValue::integer(int64_t least, int64_t most) const {
  // Some tools write 4096.0. Every size in a file is far below 2^53, where doubles are exact.
  const double number = *this && value->is_number() ? value->get<double>() : 0.5;
  if (number != std::floor(number) || number < static_cast<double>(least) ||
      number > static_cast<double>(most))
    expected(concat("a whole number from ", least, " to ", most));
  return static_cast<int64_t>(number);
}

int64_t JsonValue::count(int64_t most, std::optional<int64_t> fallback) const {
  return !*this && fallback ? *fallback : integer(1, most);
}

double JsonValue::positive(std::optional<double> fallback) const {
  if (!*this && fallback)
    return *fallback;
  const double number = *this && value->is_number() ? value->get<double>() : 0;
  if (number < std::numeric_limits<float>::min() || number > std::numeric_limits<float>::max())
    expected("a number above zero");
  return number;
}

bool JsonValue::flag(bool fallback) const {
  if (*this && !value->is_boolean())
    expected("true or false");
  return *this ? value->get<bool>() : fallback;
}

std::string JsonValue::string(std::optional<std::string_view> fallback) const {
  if (!*this && fallback)
    return std::string(*fallback);
  if (!isString())
    expected("a string");
  return value->get<std::string>();
}

std::vector<JsonValue> JsonValue::elements() const {
  std::vector<JsonValue> result;
  if (!*this)
    return result;
  if (!isList() || value->size() > limits::MaxStoredTensors)
    expected(concat("a list of at most ", limits::MaxStoredTensors, " entries"));
  for (const nlohmann::json &element : *value)
    result.push_back(child(&element, path + "[" + std::to_string(result.size()) + "]"));
  return result;
}

std::vector<std::string> JsonValue::keys() const {
  std::vector<std::string> result;
  if (!*this)
    return result;
  if (!isObject() || value->size() > limits::MaxStoredTensors)
    expected(concat("an object of at most ", limits::MaxStoredTensors, " keys"));
  for (const auto &member : value->items())
    result.push_back(member.key());
  return result;
}

std::string JsonValue::subject() const {
  return file + ": " + (path.empty() ? "the document" : quote(path));
}

void JsonValue::expected(std::string_view what) const {
  if (isMissing())
    refuse("is missing; it must be ", what);
  if (isString())
    refuse("must be ", what, ", not the string ", quote(string()));
  if (value->is_structured())
    refuse("must be ", what, isList() ? ", not this list" : ", not this object");
  refuse("must be ", what, ", not ", value->dump());
}

std::vector<std::string> readKeysInOrder(const std::filesystem::path &path,
                                         std::string_view member) {
  using Event = nlohmann::json::parse_event_t;
  std::vector<std::string> keys;
  bool isWithin = false;
  const auto visit = [&](int depth, Event event, const nlohmann::json &parsed) {
    if (event == Event::key && depth == 1)
      isWithin = parsed.get<std::string>() == member;
    if (event == Event::key && depth == 2 && isWithin)
      keys.push_back(parsed.get<std::string>());
    return event != Event::key || (depth == 1 && isWithin);
  };
  std::ignore = nlohmann::json::parse(openModelFile(path)->bytes(), visit,
                                      /*allow_exceptions=*/false);
  return keys;
}

} // namespace ingot
