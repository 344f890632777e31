#include "runtime/text/jinja/Lexer.h"

#include "runtime/text/encode/Unicode.h"
#include "runtime/text/jinja/Value.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <tuple>

namespace ingot::jinja {
namespace {

/// Jinja reads every kind of line break as \n, and drops one at the end.
std::string normalizeLineBreaks(std::string_view source) {
  std::string result;
  for (size_t at = 0; at < source.size(); ++at)
    if (source.substr(at, 2) != "\r\n")
      result += source[at] == '\r' ? '\n' : source[at];
  if (result.ends_with('\n'))
    result.pop_back();
  return result;
}

std::string_view trimEnd(std::string_view text) {
  while (!text.empty() && isSpace(unicode::lastCharacter(text).code))
    text.remove_suffix(unicode::lastCharacter(text).size);
  return text;
}

bool isWordByte(char byte) { return std::isalnum(static_cast<uint8_t>(byte)) != 0 || byte == '_'; }

bool isDigit(char byte) { return byte >= '0' && byte <= '9'; }

class Lexer {
public:
  explicit Lexer(std::string_view source) : source(source), rest(source) {}

  std::vector<Token> run() && {
    while (!rest.empty()) {
      lexText();
      if (accept("{#"))
        skipComment();
      else if (acceptTag("raw"))
        lexRaw();
      else if (accept("{%"))
        lexTag(Token::OpenBlock, "%}");
      else if (accept("{{"))
        lexTag(Token::OpenPrint, "}}");
    }
    emit(Token::End, "");
    return std::move(tokens);
  }

private:
  template <typename... Parts>
  [[noreturn]] void refuse(const Parts &...parts) const {
    fail("line ", line, ": ", parts...);
  }

  void emit(Token::Kind kind, std::string_view text) {
    tokens.push_back({kind, std::string(text), line});
  }

  std::string_view take(size_t size) {
    const std::string_view taken = rest.substr(0, size);
    line += static_cast<int>(std::ranges::count(taken, '\n'));
    rest.remove_prefix(taken.size());
    return taken;
  }

  bool accept(std::string_view prefix) {
    return rest.starts_with(prefix) && !take(prefix.size()).empty();
  }

  void skipSpace() {
    while (!rest.empty() && isSpace(unicode::firstCharacter(rest).code))
      take(unicode::firstCharacter(rest).size);
  }

  void lexText() {
    const bool startsLine = rest.size() == source.size() || *(rest.data() - 1) == '\n';
    size_t size = rest.find('{');
    while (size != std::string_view::npos && rest.substr(size + 1, 1).find_first_of("{%#") != 0)
      size = rest.find('{', size + 1);
    const std::string_view text = take(size);
    emitText(text, rest.substr(0, 3), startsLine);
  }

  /// `opening` is the start of the tag that follows, if one does.
  void emitText(std::string_view text, std::string_view opening, bool startsLine) {
    if (opening.ends_with('-')) {
      text = trimEnd(text);
    } else if (!opening.empty() && opening[1] != '{' && !opening.ends_with('+')) {
      const size_t lastLine = text.rfind('\n') + 1;
      if ((lastLine > 0 || startsLine) && trimEnd(text.substr(lastLine)).empty())
        text = text.substr(0, lastLine);
    }
    if (!text.empty())
      emit(Token::Text, text);
  }

  void skipSign() {
    if (!accept("-"))
      accept("+");
  }

  bool acceptClosing(const std::string &closing) {
    const bool trims = closing != "}}";
    if (accept("-" + closing))
      skipSpace();
    else if (!accept(closing))
      return trims && accept("+" + closing);
    else if (trims)
      accept("\n");
    return true;
  }

  void skipComment() {
    skipSign();
    if (rest.find("#}") == std::string_view::npos)
      refuse("a comment is not closed");
    while (!acceptClosing("#}"))
      take(1);
  }

  void lexTag(Token::Kind kind, const std::string &closing) {
    skipSign();
    emit(kind, "");
    int openBraces = 0;
    for (skipSpace(); openBraces > 0 || !acceptClosing(closing); skipSpace()) {
      if (rest.empty())
        refuse("expected '", closing, "'");
      openBraces += static_cast<int>(rest[0] == '{') - static_cast<int>(rest[0] == '}');
      if (rest[0] == '"' || rest[0] == '\'')
        lexString();
      else if (isDigit(rest[0]))
        lexNumber();
      else if (isWordByte(rest[0]))
        emit(Token::Name, take(std::ranges::find_if_not(rest, isWordByte) - rest.begin()));
      else
        emit(Token::Symbol, take(symbolSize()));
    }
    emit(Token::Close, closing);
  }

  size_t symbolSize() const {
    for (const char *symbol : {"==", "!=", "<=", ">=", "//", "**"})
      if (rest.starts_with(symbol))
        return 2;
    return unicode::firstCharacter(rest).size;
  }

  size_t skipDigits(size_t at) const {
    while (at < rest.size() && (isDigit(rest[at]) || rest[at] == '_'))
      ++at;
    return at;
  }

  void lexNumber() {
    size_t size = skipDigits(0);
    const auto extendPast = [&](std::string_view lead) {
      const size_t digits = size + lead.size();
      if (rest.substr(size).starts_with(lead) && digits < rest.size() && isDigit(rest[digits]))
        size = skipDigits(digits);
    };
    // After a dot it is an index, as in `x.0.1`.
    if (*(rest.data() - 1) != '.')
      for (const char *lead : {".", "e", "e-", "e+", "E", "E-", "E+"})
        extendPast(lead);
    emit(Token::Number, take(size));
  }

  /// Takes `{% word %}`, if that comes next.
  bool acceptTag(std::string_view word) {
    const auto before = std::pair(rest, line);
    if (accept("{%")) {
      skipSign();
      skipSpace();
      if (accept(word)) {
        skipSpace();
        // Jinja keeps the line break after `raw`.
        if ((word == "raw" && accept("%}")) || acceptClosing("%}"))
          return true;
      }
    }
    std::tie(rest, line) = before;
    return false;
  }

  void lexRaw() {
    for (std::string text; !rest.empty(); text += take(1)) {
      text += take(rest.find("{%"));
      const std::string_view opening = rest.substr(0, 3);
      if (acceptTag("endraw")) {
        emitText(text, opening, false);
        return;
      }
    }
    refuse("expected 'endraw'");
  }

  void lexString() {
    const std::string_view quote = take(1);
    std::string value;
    while (!accept(quote)) {
      if (rest.empty())
        refuse("a string is not closed");
      value += accept("\\") ? escapedText() : std::string(take(1));
    }
    emit(Token::String, value);
  }

  /// What follows a backslash, as Python reads it.
  std::string escapedText() {
    constexpr std::string_view Letters = "abfnrtv\\'\"";
    constexpr std::string_view Meanings = "\a\b\f\n\r\t\v\\'\"";
    if (rest.empty() || accept("\n"))
      return "";
    const char letter = take(1)[0];
    if (const size_t index = Letters.find(letter); index != std::string_view::npos)
      return {Meanings[index]};
    if (const size_t index = std::string_view("xuU").find(letter);
        index != std::string_view::npos) {
      const size_t size = size_t{2} << index;
      const std::string_view digits = take(size);
      uint32_t code = 0;
      const char *end = std::from_chars(digits.begin(), digits.end(), code, 16).ptr;
      if (end - digits.begin() != static_cast<ptrdiff_t>(size) || code > 0x10FFFF ||
          (code >> 11) == 0x1B)
        refuse("the escape \\", letter, digits, " is not a character");
      return unicode::toUtf8(code);
    }
    if (letter == 'N' || (letter >= '0' && letter <= '7') || (letter & 0x80) != 0)
      refuse("octal, named and non-ASCII escapes are not supported");
    return {'\\', letter};
  }

  std::string_view source;
  std::string_view rest;
  int line = 1;
  std::vector<Token> tokens;
};

} // namespace

std::vector<Token> lex(std::string_view source) { return Lexer(normalizeLineBreaks(source)).run(); }

} // namespace ingot::jinja
