#include "runtime/reply/Literals.h"

#include "runtime/reply/Parts.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/text/encode/Unicode.h"

#include <charconv>

namespace ingot::reply {

bool LiteralParser::takes(std::string_view text) {
  rest.remove_prefix(std::min(rest.find_first_not_of(WhiteSpace), rest.size()));
  const bool isThere = rest.starts_with(text);
  rest.remove_prefix(isThere ? text.size() : 0);
  return isThere;
}

std::string_view LiteralParser::wordBefore(std::string_view ends) {
  takes("");
  const std::string_view word = rest.substr(0, rest.find_first_of(ends));
  rest.remove_prefix(word.size());
  return word.substr(0, word.find_last_not_of(WhiteSpace) + 1);
}

char LiteralParser::next() {
  if (rest.empty())
    fail("cut short");
  const char character = rest.front();
  rest.remove_prefix(1);
  return character;
}

Literal LiteralParser::value(int depth) {
  if (depth >= limits::MaxSchemaDepth)
    fail("too deep");
  if (takes("{"))
    return members("}", depth);
  for (const auto &[opener, closer] : {std::pair("[", "]"), {"(", ")"}})
    if (takes(opener)) {
      Literal list{Literal::List};
      items(closer, [&] { list.items.push_back(value(depth + 1)); });
      return list;
    }
  if (std::optional<std::string> text = string())
    return {Literal::String, std::move(*text)};
  const std::string_view word = wordBefore(",()[]{}\"\xff");
  if (word.empty())
    fail("no value");
  return {Literal::Word, std::string(word)};
}

Literal LiteralParser::members(std::string_view closer, int depth,
                               const std::function<Literal()> &valueOf,
                               const std::vector<std::string> &knownKeys) {
  Literal dict{Literal::Dict};
  items(closer, [&] {
    dict.keys.push_back(key(knownKeys));
    if (!takes("=") && !takes(":"))
      fail("no key");
    dict.items.push_back(valueOf ? valueOf() : value(depth + 1));
  });
  return dict;
}

void LiteralParser::items(std::string_view closer, const std::function<void()> &item) {
  while (!takes(closer)) {
    item();
    if (!takes(",") && !rest.starts_with(closer))
      fail("no comma");
  }
}

std::string LiteralParser::key(const std::vector<std::string> &known) {
  if (std::optional<std::string> quoted = string())
    return std::move(*quoted);
  std::string_view longest;
  for (const std::string &name : known)
    if (name.size() > longest.size() && rest.starts_with(name) &&
        rest.substr(name.size()).starts_with(isPython ? '=' : ':'))
      longest = name;
  rest.remove_prefix(longest.size());
  return std::string(longest.empty() ? wordBefore("=:,(){}[]\xff") : longest);
}

std::optional<std::string> LiteralParser::string() {
  if (takes({&RawQuote, 1})) {
    const std::string_view text = rest.substr(0, rest.find(RawQuote));
    rest.remove_prefix(text.size());
    next();
    return std::string(text);
  }
  const bool isRaw = isPython && (rest.starts_with("r'") || rest.starts_with("r\""));
  if (!isRaw && !rest.starts_with('"') && !rest.starts_with('\''))
    return std::nullopt;
  rest.remove_prefix(isRaw ? 1 : 0);
  const std::string three(3, rest[0]);
  const std::string quote = three.substr(0, rest.starts_with(three) ? 3 : 1);
  rest.remove_prefix(quote.size());
  std::string text;
  while (!rest.starts_with(quote)) {
    const char character = next();
    if (character != '\\')
      text += character;
    else
      text += isRaw ? std::string{character, next()} : escape();
    if (isPython && character == '\n' && quote.size() == 1)
      fail("a line break in a string");
  }
  rest.remove_prefix(quote.size());
  if (text.find(RawQuote) != std::string::npos)
    fail("a marker in a string");
  return text;
}

std::optional<char32_t> LiteralParser::number(int base, size_t least, size_t most) {
  const std::string_view text = rest.substr(0, most);
  uint32_t code = 0;
  const size_t size =
      std::from_chars(text.data(), text.data() + text.size(), code, base).ptr - text.data();
  if (size < least || code > 0x10FFFF)
    return std::nullopt;
  rest.remove_prefix(size);
  return code;
}

/// What the backslash that was just read stands for. An unknown escape stands for itself.
std::string LiteralParser::escape() {
  if (const std::optional<char32_t> octal = isPython ? number(8, 1, 3) : std::nullopt)
    return unicode::toUtf8(*octal);
  const char letter = next();
  const std::string_view letters = isPython ? "\\'\"bfnrtav" : "\\'\"bfnrt/";
  if (const size_t at = letters.find(letter); at != std::string_view::npos)
    return {(isPython ? "\\'\"\b\f\n\r\t\a\v" : "\\'\"\b\f\n\r\t/")[at]};
  if (isPython && letter == '\n')
    return "";
  const size_t kind = std::string_view("xuU").find(letter);
  std::optional<char32_t> code =
      kind == std::string_view::npos ? std::nullopt : number(16, 2 << kind, 2 << kind);
  if (!code)
    return {'\\', letter};
  // JSON writes a character beyond 16 bits as two escapes.
  if (LiteralParser ahead = *this; *code >> 10 == 0x36 && rest.starts_with("\\u")) {
    ahead.rest.remove_prefix(2);
    if (const char32_t low = ahead.number(16, 4, 4).value_or(0); low >> 10 == 0x37) {
      code = 0x10000 + ((*code & 0x3FF) << 10) + (low & 0x3FF);
      rest = ahead.rest;
    }
  }
  return unicode::toUtf8(*code >= 0xD800 && *code <= 0xDFFF ? 0xFFFD : *code);
}

std::optional<Literal>
LiteralParser::looseString(const std::function<bool(LiteralParser after)> &isEnd) {
  if (!isAt('"') && !isAt('\''))
    return std::nullopt;
  try {
    if (LiteralParser strict = *this; const auto text = strict.string())
      if (isEnd(strict)) {
        rest = strict.rest;
        return Literal{Literal::String, *text};
      }
  } catch (const Error &) { // NOLINT(bugprone-empty-catch): it is read again below.
  }
  // It is no literal, so it was written without escapes, and its backslashes are its own.
  const char quote = next();
  std::string text;
  for (char character = next(); character != quote || !isEnd(*this); character = next())
    text += character;
  return Literal{Literal::String, std::move(text)};
}

std::optional<Literal> parseLiteral(std::string_view text) {
  try {
    LiteralParser parser(text, false);
    Literal value = parser.value();
    return parser.isAtEnd() ? std::optional(std::move(value)) : std::nullopt;
  } catch (const Error &) {
    return std::nullopt;
  }
}

} // namespace ingot::reply
