// Values as Python prints them. Text that comes out keeps the marks of what went in.
#include "runtime/text/encode/Unicode.h"
#include "runtime/text/jinja/Operations.h"

#include <array>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <utf8proc.h>

namespace ingot::jinja {
namespace {

constexpr size_t Nowhere = std::string_view::npos;

std::string realText(double number) {
  if (std::isnan(number))
    return "nan";
  const double size = std::abs(number);
  const bool isFixed = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 32> buffer{};
  std::string text(buffer.data(),
                   std::to_chars(buffer.begin(), buffer.end(), number,
                                 isFixed ? std::chars_format::fixed : std::chars_format::scientific)
                       .ptr);
  return isFixed && text.find('.') == Nowhere ? text + ".0" : text;
}

bool isPrintable(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  // The separators and the controls come last.
  return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

std::string escaped(char32_t code) {
  if (const size_t index = std::u32string_view(U"\n\r\t").find(code); index != Nowhere)
    return {'\\', "nrt"[index]};
  const int width = code > 0xFFFF ? 2 : static_cast<int>(code > 0xFF);
  return concat(
      '\\', "xuU" [width], std::hex, std::setfill('0'), std::setw(2 << width), uint32_t { code });
}

void appendQuoted(MarkedText &out, const MarkedText &text) {
  const std::string_view bytes = text.view();
  const std::string_view quote =
      bytes.find('\'') != Nowhere && bytes.find('"') == Nowhere ? "\"" : "'";
  out.append(quote);
  for (size_t at = 0; at < bytes.size();) {
    const unicode::Character next = unicode::firstCharacter(bytes.substr(at));
    if (bytes[at] == '\\' || bytes[at] == quote[0])
      out.append("\\", text.origin(at, 1));
    if (!next.valid || isPrintable(next.code))
      out.append(text, at, next.size);
    else
      out.append(escaped(next.code), text.origin(at, next.size));
    at += next.size;
  }
  out.append(quote);
}

void appendRepresented(MarkedText &out, const Value &value) {
  const Collection *dict = value.collection(Collection::Dict);
  const Collection *all = dict != nullptr ? dict : value.sequence();
  if (value.isString()) {
    appendQuoted(out, value.text());
  } else if (all == nullptr) {
    out.append(value.is<Undefined>() ? MarkedText("Undefined") : printed(value));
  } else {
    const std::string_view brackets = std::array{"[]", "()", "{}"}[all->kind];
    out.append(brackets.substr(0, 1));
    for (size_t i = 0; i < all->items.size(); ++i) {
      out.append(i == 0 ? "" : ", ");
      if (dict != nullptr) {
        appendRepresented(out, dict->keys[i]);
        out.append(": ");
      }
      appendRepresented(out, all->items[i]);
    }
    out.append(all->kind == Collection::Tuple && all->items.size() == 1 ? ",)"
                                                                        : brackets.substr(1));
  }
}

const Value &fieldOf(std::string_view name, const Arguments &arguments, size_t &nextIndex) {
  size_t index = name.empty() ? nextIndex++ : Nowhere;
  if (std::from_chars(name.begin(), name.end(), index).ptr == name.end() &&
      index < arguments.positional.size())
    return arguments.positional[index];
  const Value *value = arguments.findKeyword(name);
  if (value == nullptr)
    fail("the field {", name.substr(0, 40), "} of 'format' has no argument, or is not supported");
  return *value;
}

} // namespace

MarkedText printed(const Value &value) {
  if (value.isString())
    return value.text();
  if (value.is<Undefined>())
    return {};
  if (value.is<None>())
    return MarkedText("None");
  if (value.is<bool>())
    return MarkedText(value.truthy() ? "True" : "False");
  if (value.isNumber())
    return MarkedText(value.isInteger() ? std::to_string(value.integer()) : realText(value.real()));
  if (value.sequence() == nullptr && value.collection(Collection::Dict) == nullptr)
    value.refuse("printing");
  return represented(value);
}

MarkedText represented(const Value &value) {
  MarkedText text;
  appendRepresented(text, value);
  return text;
}

MarkedText escapedAsHtml(const Value &value) {
  if (value.isMarkup())
    return value.text();
  constexpr std::array Entities = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  const MarkedText text = printed(value);
  MarkedText result;
  for (size_t at = 0; at < text.size(); ++at) {
    if (const size_t index = std::string_view("&<>'\"").find(text.view()[at]); index != Nowhere)
      result.append(Entities[index], text.origin(at, 1));
    else
      result.append(text, at, 1);
  }
  return result;
}

MarkedText formatBraces(const MarkedText &format, const Arguments &arguments) {
  MarkedText result;
  size_t nextIndex = 0;
  for (size_t at = 0; at < format.size(); ++at) {
    const std::string_view rest = format.view().substr(at);
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      result.append(format, at++, 1);
    } else if (rest[0] != '{' && rest[0] != '}') {
      result.append(format, at, 1);
    } else {
      const size_t end = rest.find('}');
      if (end == 0 || end == Nowhere)
        fail("the braces of 'format' do not match");
      result.append(printed(fieldOf(rest.substr(1, end - 1), arguments, nextIndex)));
      at += end;
    }
  }
  return result;
}

MarkedText formatPercent(const MarkedText &format, const std::vector<Value> &values) {
  MarkedText result;
  size_t used = 0;
  for (size_t at = 0; at < format.size(); ++at) {
    const std::string_view field = format.view().substr(at, 2);
    at += static_cast<size_t>(field[0] == '%');
    if (field[0] != '%' || field == "%%")
      result.append(format, at, 1);
    else if (used == values.size())
      fail("the format has more fields than values");
    else if (field == "%s" || field == "%r")
      result.append(field == "%s" ? printed(values[used++]) : represented(values[used++]));
    else if (field == "%d")
      result.append(std::to_string(values[used++].integer()));
    else
      fail("the field '", field, "' of a format is not supported");
  }
  if (used != values.size())
    fail("the format has fewer fields than values");
  return result;
}

} // namespace ingot::jinja
