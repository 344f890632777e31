#include "runtime/text/jinja/Json.h"

#include "runtime/text/encode/Unicode.h"
#include "runtime/text/jinja/Operations.h"

#include <cmath>
#include <iomanip>
#include <nlohmann/json.hpp>

namespace ingot::jinja {
namespace {

std::string escapeOf(char32_t code) {
  if (code > 0xFFFF)
    return escapeOf(0xD7C0 + (code >> 10)) + escapeOf(0xDC00 + (code & 0x3FF));
  if (const size_t index = std::u32string_view(U"\"\\\b\f\n\r\t").find(code);
      index != std::string_view::npos)
    return {'\\', "\"\\bfnrt"[index]};
  return concat("\\u", std::hex, std::setfill('0'), std::setw(4), uint32_t{code});
}

class JsonWriter {
public:
  explicit JsonWriter(const JsonStyle &style) : style(style) {}

  void write(const Value &value, int level = 0) {
    if (value.is<None>())
      json.append("null");
    else if (value.is<bool>())
      json.append(value.truthy() ? "true" : "false");
    else if (value.isNumber() && std::isfinite(value.real()))
      json.append(printed(value));
    else if (value.isString())
      writeString(value.text());
    else if (const Collection *list = value.sequence())
      writeCollection(*list, "[]", level);
    else if (const Collection *dict = value.collection(Collection::Dict))
      writeCollection(*dict, "{}", level);
    else
      value.refuse("'tojson'");
  }

  MarkedText json;

private:
  void writeString(const MarkedText &text) {
    json.append("\"");
    size_t done = 0;
    for (size_t at = 0; at < text.size();) {
      const auto [code, size, valid] = unicode::firstCharacter(text.view().substr(at));
      if (valid && (code < ' ' || code == '"' || code == '\\' || (style.isAscii && code > '~'))) {
        json.append(text, done, at - done);
        json.append(escapeOf(code), text.origin(at, size));
        done = at + size;
      }
      at += size;
    }
    json.append(text, done);
    json.append("\"");
  }

  void breakLine(int level) {
    if (!style.indentation)
      return;
    json.append("\n");
    for (int i = 0; i < level; ++i)
      json.append(*style.indentation);
  }

  void writeCollection(const Collection &all, std::string_view brackets, int level) {
    const bool isDict = all.kind == Collection::Dict;
    json.append(brackets.substr(0, 1));
    for (size_t i = 0; i < all.items.size(); ++i) {
      const size_t position = isDict && style.sortsKeys ? all.sortedKeys[i] : i;
      if (i > 0)
        json.append(style.comma);
      breakLine(level + 1);
      if (isDict) {
        const Value &key = all.keys[position];
        writeString(key.isString() ? key.text() : dumpJson(key));
        json.append(style.colon);
      }
      write(all.items[position], level + 1);
    }
    if (!all.items.empty())
      breakLine(level);
    json.append(brackets.substr(1));
  }

  const JsonStyle &style;
};

class JsonReader : public nlohmann::json::json_sax_t {
public:
  explicit JsonReader(Origin origin) : origin(origin) {}

  bool null() override { return put(None{}); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(int64_t value) override { return put(value); }
  bool number_unsigned(uint64_t value) override {
    return value > INT64_MAX ? put(static_cast<double>(value)) : put(static_cast<int64_t>(value));
  }
  bool number_float(double value, const std::string &) override { return put(value); }
  bool string(std::string &value) override { return put(MarkedText(value, origin)); }
  bool key(std::string &name) override { return string(name); }
  bool binary(binary_t &) override { return false; }
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_array() override { return put(Value::list(leave())); }

  bool end_object() override {
    const std::vector<Value> flat = leave();
    std::vector<std::pair<Value, Value>> entries;
    for (size_t i = 0; i < flat.size(); i += 2)
      entries.emplace_back(flat[i], flat[i + 1]);
    return put(Value::dict(entries));
  }

  bool parse_error(size_t, const std::string &, const nlohmann::json::exception &error) override {
    // Its message begins with an id in brackets, and may quote the whole text.
    const std::string_view message = error.what();
    fail(message.substr(message.find(' ') + 1, 200));
  }

  const Value &root() const { return open.front().front(); }

private:
  bool put(Value value) {
    push(open.back(), std::move(value));
    return true;
  }

  bool enter() {
    if (open.size() > limits::MaxRequestJsonDepth)
      fail("it is nested more than ", limits::MaxRequestJsonDepth, " deep");
    open.emplace_back();
    return true;
  }

  std::vector<Value> leave() {
    std::vector<Value> items = std::move(open.back());
    open.pop_back();
    return items;
  }

  Origin origin;
  /// The root, and then the items of each list or object that has yet to end, keys included.
  std::vector<std::vector<Value>> open{1};
};

} // namespace

MarkedText dumpJson(const Value &value, const JsonStyle &style) {
  JsonWriter writer(style);
  writer.write(value);
  return std::move(writer.json);
}

Value parseJson(std::string_view text, Origin origin, std::string_view what) {
  JsonReader reader(origin);
  try {
    nlohmann::json::sax_parse(text, &reader);
  } catch (const Error &error) {
    fail(what, " cannot be read as JSON: ", error.what());
  }
  return reader.root();
}

Variables parseVariables(std::string_view text, Origin origin, std::string_view what) {
  const Value object = parseJson(text, origin, what);
  const Collection *dict = object.collection(Collection::Dict);
  if (dict == nullptr)
    fail(what, " must be a JSON object");
  Variables variables;
  for (size_t i = 0; i < dict->keys.size(); ++i)
    variables.emplace(dict->keys[i].text().view(), dict->items[i]);
  return variables;
}

} // namespace ingot::jinja
