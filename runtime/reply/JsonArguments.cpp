#include "runtime/reply/JsonArguments.h"

#include <cctype>

namespace ingot::reply {

ValueScanner::Verdict ValueScanner::scan(char character) {
  if (quote != 0) {
    quote = escapes || character != quote ? quote : '\0';
    escapes = !escapes && character == '\\';
    return quote != 0 || depth > 0 ? Continues : IsLast;
  }
  const bool closes = character == '}' || character == ']';
  if (depth == 0 && (closes || character == ',' || character == ':' || isWhiteSpace(character)))
    return IsBeyond;
  quote = character == '"' || character == '\'' ? character : '\0';
  depth += static_cast<size_t>(character == '{' || character == '[');
  return closes && --depth == 0 ? IsLast : Continues;
}

bool JsonArguments::read(char character) {
  if (state == Key)
    return readKey(character);
  if (state == Value)
    return readValue(character);
  if (state == String) {
    readString(character);
  } else if (isWhiteSpace(character)) {
    lead += character;
  } else if (state == BeforeColon) {
    lead += character;
    state = BeforeValue;
    return character == ':';
  } else if (state == BeforeValue) {
    const bool streams = character == '"' && call.signature.takesString(key);
    state = streams ? String : Value;
    if (!streams)
      return readValue(character);
    call.add(std::exchange(lead, {}), "\"");
  } else if (character == '}') {
    call.end(lead);
    state = Ended;
  } else if (state == AfterValue) {
    lead.clear();
    state = BeforeKey;
    return character == ',';
  } else {
    state = Key;
    return readKey(character);
  }
  return true;
}

bool JsonArguments::readKey(char character) {
  const ValueScanner::Verdict verdict = scanner.scan(character);
  if (verdict != ValueScanner::IsBeyond)
    token += character;
  if (verdict == ValueScanner::Continues)
    return true;
  const std::optional<Literal> name = parseLiteral(std::exchange(token, {}));
  if (!name || name->kind == Literal::List || name->kind == Literal::Dict)
    return false;
  key = name->text;
  lead += jsonOf(key);
  state = BeforeColon;
  return verdict == ValueScanner::IsLast || read(character);
}

void JsonArguments::readString(char character) {
  if (token.empty()) {
    if (character == '\\') {
      token = character;
    } else if (static_cast<uint8_t>(character) < ' ') {
      const std::string escaped = jsonOf({&character, 1});
      call.append(escaped.substr(1, escaped.size() - 2));
    } else {
      call.append({&character, 1});
      state = character == '"' ? AfterValue : String;
    }
    return;
  }
  const bool fits = token.size() == 1
                        ? std::string_view("\"\\/bfnrtu").find(character) != std::string_view::npos
                        : std::isxdigit(static_cast<uint8_t>(character)) != 0;
  if (!fits) {
    // The backslash is meant as itself, as in a path or a regular expression.
    if (token != "\\" || character != '\'')
      call.append("\\" + token);
    token.clear();
    readString(character);
    return;
  }
  token += character;
  if (token[1] != 'u' || token.size() == 6)
    call.append(std::exchange(token, {}));
}

bool JsonArguments::readValue(char character) {
  const ValueScanner::Verdict verdict = scanner.scan(character);
  if (verdict != ValueScanner::IsBeyond)
    token += character;
  if (verdict == ValueScanner::Continues)
    return true;
  const std::optional<Literal> value = parseLiteral(token);
  const auto json = value ? call.signature.argument(key, *value, token) : std::nullopt;
  if (!json)
    return false;
  call.add(std::exchange(lead, {}), *json);
  token.clear();
  state = AfterValue;
  return verdict == ValueScanner::IsLast || read(character);
}

bool JsonArguments::finish(bool isClosed) {
  if (isClosed && !isInString())
    return read('}') && hasEnded();
  if (state == BeforeValue || state == Value)
    call.add("", lead + token);
  return false;
}

} // namespace ingot::reply
