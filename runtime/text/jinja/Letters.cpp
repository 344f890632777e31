// Python's methods that know letters: their case, and their kinds.
#include "runtime/text/encode/Unicode.h"
#include "runtime/text/jinja/Operations.h"

#include <utf8proc.h>

namespace ingot::jinja {
namespace {

bool isWithin(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return category >= first && category <= last;
}

bool isUpper(char32_t code) { return isWithin(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LU); }
bool isLower(char32_t code) { return isWithin(code, UTF8PROC_CATEGORY_LL, UTF8PROC_CATEGORY_LL); }
bool isCased(char32_t code) { return isWithin(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT); }
bool isLetter(char32_t code) { return isWithin(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); }
bool isDigit(char32_t code) { return isWithin(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_ND); }
bool isAlphanumeric(char32_t code) {
  return isLetter(code) || isWithin(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

std::string raised(char32_t code, bool isTitle) {
  if (code == U'ß')
    return isTitle ? "Ss" : "SS";
  const auto point = static_cast<int32_t>(code);
  return unicode::toUtf8(isTitle ? utf8proc_totitle(point) : utf8proc_toupper(point));
}

std::string lowered(char32_t code, bool endsWord) {
  if (code == U'İ')
    return "i\u0307";
  return code == U'Σ' && endsWord ? "ς"
                                  : unicode::toUtf8(utf8proc_tolower(static_cast<int32_t>(code)));
}

MarkedText changeCase(std::string_view name, const MarkedText &text) {
  MarkedText result;
  bool followsCased = false;
  for (size_t at = 0; at < text.size();) {
    const unicode::Character next = unicode::firstCharacter(text.view().substr(at));
    const std::string_view rest = text.view().substr(at + next.size);
    const bool startsWord = name == "title" ? !followsCased : name == "capitalize" && at == 0;
    const bool endsWord =
        followsCased && (rest.empty() || !isCased(unicode::firstCharacter(rest).code));
    if (!next.valid)
      result.append(text, at, 1);
    else
      result.append(name == "upper" || startsWord ? raised(next.code, startsWord)
                                                  : lowered(next.code, endsWord),
                    text.origin(at, next.size));
    followsCased = isCased(next.code);
    at += next.size;
  }
  return result;
}

/// Whether some character is of the kind `wanted`, and each is that or is not of the kind `judged`.
bool consistsOf(std::string_view text, bool (*wanted)(char32_t),
                bool (*judged)(char32_t) = nullptr) {
  bool found = false;
  while (!text.empty()) {
    const unicode::Character next = unicode::firstCharacter(text);
    if (next.valid && wanted(next.code))
      found = true;
    else if (judged == nullptr || judged(next.code))
      return false;
    text.remove_prefix(next.size);
  }
  return found;
}

} // namespace

std::optional<Value> callLetterMethod(std::string_view name, const MarkedText &text) {
  if (name == "upper" || name == "lower" || name == "capitalize" || name == "title")
    return changeCase(name, text);
  if (name == "isupper" || name == "islower")
    return consistsOf(text.view(), name == "isupper" ? isUpper : isLower, isCased);
  if (name == "isalpha" || name == "isalnum")
    return consistsOf(text.view(), name == "isalpha" ? isLetter : isAlphanumeric);
  if (name == "isdigit" || name == "isspace")
    return consistsOf(text.view(), name == "isdigit" ? isDigit : isSpace);
  return std::nullopt;
}

} // namespace ingot::jinja
