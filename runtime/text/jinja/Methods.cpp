// Python's methods of strings, lists and dicts. Text that comes out keeps the marks of what went
// in.
#include "runtime/text/encode/Unicode.h"
#include "runtime/text/jinja/Operations.h"

#include <algorithm>
#include <cstring>
#include <set>

namespace ingot::jinja {
namespace {

constexpr size_t Nowhere = std::string_view::npos;

MarkedText strip(std::string_view name, const MarkedText &text, const Value &characters) {
  std::set<char32_t> unwanted;
  if (!characters.isAbsent())
    for (const Value &character : Value(characters.text()).elements())
      unwanted.insert(unicode::firstCharacter(character.text().view()).code);
  const auto goes = [&](unicode::Character character) {
    return characters.isAbsent() ? isSpace(character.code) : unwanted.contains(character.code);
  };

  std::string_view kept = text.view();
  while (name != "rstrip" && !kept.empty() && goes(unicode::firstCharacter(kept)))
    kept.remove_prefix(unicode::firstCharacter(kept).size);
  const size_t begin = text.size() - kept.size();
  while (name != "lstrip" && !kept.empty() && goes(unicode::lastCharacter(kept)))
    kept.remove_suffix(unicode::lastCharacter(kept).size);
  return text.slice(begin, kept.size());
}

int64_t limitOf(const Value &limit) {
  return limit.isAbsent() || limit.integer() < 0 ? INT64_MAX : limit.integer();
}

std::vector<Value> splitAtSpaces(const MarkedText &text, int64_t limit) {
  size_t at = 0;
  const auto skip = [&](bool spaces) {
    while (at < text.size()) {
      const unicode::Character next = unicode::firstCharacter(text.view().substr(at));
      if (isSpace(next.code) != spaces)
        break;
      at += next.size;
    }
  };
  std::vector<Value> parts;
  for (skip(true); at < text.size(); skip(true)) {
    const size_t begin = at;
    if (limit-- == 0)
      at = text.size();
    skip(false);
    push(parts, text.slice(begin, at - begin));
  }
  return parts;
}

std::vector<Value> split(const MarkedText &text, std::string_view separator, int64_t limit) {
  if (separator.empty())
    fail("'split' or 'replace' of an empty string is not supported");
  std::vector<Value> parts;
  size_t done = 0;
  for (size_t at = 0; limit-- > 0 && (at = findText(text.view(), separator, done)) != Nowhere;
       done = at + separator.size())
    push(parts, text.slice(done, at - done));
  push(parts, text.slice(done));
  return parts;
}

MarkedText reversedBytes(const MarkedText &text) {
  MarkedText result;
  for (size_t at = text.size(); at > 0; --at)
    result.append(text, at - 1, 1);
  return result;
}

std::vector<Value> splitFromEnd(const MarkedText &text, const MarkedText &separator,
                                int64_t limit) {
  std::vector<Value> parts = split(reversedBytes(text), reversedBytes(separator).view(), limit);
  std::ranges::reverse(parts);
  for (Value &part : parts)
    part = reversedBytes(part.text());
  return parts;
}

std::vector<Value> splitLines(const MarkedText &text, bool keepsEnds) {
  constexpr std::u32string_view Breaks = U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029";
  std::vector<Value> lines;
  size_t begin = 0;
  for (size_t at = 0, size = 0; at < text.size(); at += size) {
    const std::string_view rest = text.view().substr(at);
    const unicode::Character next = unicode::firstCharacter(rest);
    size = rest.starts_with("\r\n") ? 2 : next.size;
    if (next.valid && Breaks.find(next.code) != Nowhere) {
      push(lines, text.slice(begin, at - begin + (keepsEnds ? size : 0)));
      begin = at + size;
    }
  }
  if (begin < text.size())
    push(lines, text.slice(begin));
  return lines;
}

MarkedText join(const std::vector<Value> &parts, const MarkedText &separator) {
  MarkedText result;
  for (const Value &part : parts) {
    if (&part != parts.data())
      result.append(separator);
    result.append(part.text());
  }
  return result;
}

bool hasAffix(std::string_view name, std::string_view text, const Value &affixes) {
  return std::ranges::any_of(
      affixes.isString() ? std::vector{affixes} : affixes.elements(), [&](const Value &affix) {
        const std::string_view part = affix.text().view();
        return name == "startswith" ? text.starts_with(part) : text.ends_with(part);
      });
}

std::optional<Value> callStringMethod(std::string_view name, const MarkedText &text,
                                      const Arguments &arguments) {
  if (name == "strip" || name == "lstrip" || name == "rstrip")
    return strip(name, text, arguments.bind(name, {"chars"})[0]);
  if (name == "startswith" || name == "endswith")
    return hasAffix(name, text.view(), arguments.bind(name, {"affix"})[0]);
  if (name == "removeprefix" || name == "removesuffix") {
    const MarkedText affix = arguments.bind(name, {"affix"})[0].text();
    if (name == "removeprefix")
      return text.slice(text.view().starts_with(affix.view()) ? affix.size() : 0);
    return text.slice(0, text.size() - (text.view().ends_with(affix.view()) ? affix.size() : 0));
  }
  if (name == "split" || name == "rsplit") {
    const std::vector<Value> given = arguments.bind(name, {"sep", "maxsplit"});
    const int64_t limit = limitOf(given[1]);
    if (name == "rsplit")
      return Value::list(splitFromEnd(text, given[0].text(), limit));
    return Value::list(given[0].isAbsent() ? splitAtSpaces(text, limit)
                                           : split(text, given[0].text().view(), limit));
  }
  if (name == "splitlines")
    return Value::list(splitLines(text, arguments.bind(name, {"keepends"})[0].truthy()));
  if (name == "replace") {
    const std::vector<Value> given = arguments.bind(name, {"old", "new", "count"});
    return join(split(text, given[0].text().view(), limitOf(given[2])), given[1].text());
  }
  if (name == "find") {
    const size_t at = findText(text.view(), arguments.bind(name, {"sub"})[0].text().view());
    return at == Nowhere ? -1 : Value(text.slice(0, at)).length();
  }
  if (name == "count")
    return std::ssize(split(text, arguments.bind(name, {"sub"})[0].text().view(), INT64_MAX)) - 1;
  if (name == "join")
    return join(arguments.bind(name, {"iterable"})[0].elements(), text);
  if (name == "format")
    return formatBraces(text, arguments);
  arguments.bind(name, {});
  return callLetterMethod(name, text);
}

std::optional<Value> callListMethod(std::string_view name, const std::vector<Value> &items,
                                    const Arguments &arguments) {
  if (name != "count" && name != "index")
    return std::nullopt;
  const Value wanted = arguments.bind(name, {"value"})[0];
  if (name == "count")
    return std::ranges::count(items, wanted);
  const auto found = std::ranges::find(items, wanted);
  if (found == items.end())
    fail("'index' is given a value that is not in the list");
  return found - items.begin();
}

std::optional<Value> callDictMethod(std::string_view name, const Value &object,
                                    const Arguments &arguments) {
  const Collection &dict = *object.collection(Collection::Dict);
  if (name == "get") {
    const std::vector<Value> given = arguments.bind(name, {"key", "default"});
    const bool hasDefault = arguments.positional.size() > 1;
    return object.find(given[0]).value_or(hasDefault ? given[1] : None{});
  }
  if (name != "keys" && name != "values" && name != "items")
    return std::nullopt;
  arguments.bind(name, {});
  std::vector<Value> items = name == "keys" ? dict.keys : dict.items;
  for (size_t i = 0; name == "items" && i < items.size(); ++i)
    items[i] = Value::list({dict.keys[i], dict.items[i]}, Collection::Tuple);
  return Value::list(std::move(items));
}

} // namespace

size_t findText(std::string_view text, std::string_view part, size_t from) {
  const void *found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? Nowhere : static_cast<const char *>(found) - text.data();
}

bool hasMethod(const Value &object, std::string_view name) {
  // transformers' sandbox hides those that would change a list or a dict.
  static const std::set<std::string_view> OfDicts = {"copy",  "fromkeys", "get",
                                                     "items", "keys",     "values"};
  static const std::set<std::string_view> OfStrings = {
      "capitalize",   "count",        "endswith", "find",    "format", "isalnum", "isalpha",
      "isdigit",      "islower",      "isspace",  "isupper", "join",   "lower",   "lstrip",
      "removeprefix", "removesuffix", "replace",  "rsplit",  "rstrip", "split",   "splitlines",
      "startswith",   "strip",        "title",    "upper"};
  if (object.sequence() != nullptr)
    return name == "count" || name == "index";
  return object.isString()
             ? OfStrings.contains(name)
             : object.collection(Collection::Dict) != nullptr && OfDicts.contains(name);
}

Value callMethod(std::string_view name, const Value &object, const Arguments &arguments) {
  std::optional<Value> result;
  if (object.isString() && hasMethod(object, name))
    result = callStringMethod(name, object.text(), arguments);
  else if (object.collection(Collection::Dict) != nullptr)
    result = callDictMethod(name, object, arguments);
  else if (const Collection *list = object.sequence())
    result = callListMethod(name, list->items, arguments);
  if (!result)
    object.refuse(concat("the method '", name, "'"));
  return *result;
}

} // namespace ingot::jinja
