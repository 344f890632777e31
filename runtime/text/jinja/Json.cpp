#include "runtime/text/jinja/Operations.h"

namespace ingot::jinja {
namespace {

class JsonWriter {
public:
  explicit JsonWriter(const Value &indentation) {
    if (!indentation.is<Undefined>() && !indentation.is<None>())
      indent = applyOperator("*", Value::string(" "), indentation).text();
  }

  void write(const Value &value, int level = 0) {
    if (value.is<None>())
      json.append("null");
    else if (value.is<bool>())
      json.append(value.truthy() ? "true" : "false");
    else if (value.is<int64_t>())
      json.append(value.printed());
    else if (value.isString())
      writeString(value.text());
    else if (const Collection *list = value.collection(Collection::List))
      writeCollection(*list, "[]", level);
    else if (const Collection *dict = value.collection(Collection::Dict))
      writeCollection(*dict, "{}", level);
    else
      value.refuse("'tojson'");
  }

  MarkedText json;

private:
  void writeString(const MarkedText &text) {
    constexpr std::string_view Special = "\"\\\b\f\n\r\t";
    constexpr std::string_view Letters = "\"\\bfnrt";
    constexpr std::string_view Hex = "0123456789abcdef";
    json.append("\"");
    for (size_t at = 0; at < text.size(); ++at) {
      const auto byte = static_cast<uint8_t>(text.view()[at]);
      if (const size_t index = Special.find(static_cast<char>(byte));
          index != std::string_view::npos)
        json.append(std::string{'\\', Letters[index]}, text.anyPlain(at));
      else if (byte < ' ')
        json.append(std::string("\\u00") + Hex[byte / 16] + Hex[byte % 16], text.anyPlain(at));
      else
        json.append(text, at, 1);
    }
    json.append("\"");
  }

  void breakLine(int level) {
    if (!indent)
      return;
    json.append("\n");
    for (int i = 0; i < level; ++i)
      json.append(*indent);
  }

  void writeCollection(const Collection &all, std::string_view brackets, int level) {
    json.append(brackets.substr(0, 1));
    for (size_t i = 0; i < all.items.size(); ++i) {
      if (i > 0)
        json.append(indent ? "," : ", ");
      breakLine(level + 1);
      if (all.kind == Collection::Dict) {
        writeString(all.keys[i].text());
        json.append(": ");
      }
      write(all.items[i], level + 1);
    }
    if (!all.items.empty())
      breakLine(level);
    json.append(brackets.substr(1));
  }

  std::optional<MarkedText> indent;
};

} // namespace

MarkedText dumpJson(const Value &value, const Value &indentation) {
  JsonWriter writer(indentation);
  writer.write(value);
  return std::move(writer.json);
}

} // namespace ingot::jinja
