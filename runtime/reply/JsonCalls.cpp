// Calls as JSON objects, alone, in a list or with semicolons between; or as a name and its
// arguments:
//
//   {"name": "f", "arguments": {}}        f[CALL_ID]a1b2c3d4e[ARGS]{}
//
// Arguments are passed on as they come, once the name is known.
#include "runtime/reply/Parser.h"
#include "runtime/text/jinja/Json.h"

#include <utility>

namespace ingot::reply {
namespace {

/// Finds the end of a JSON value, without checking what is in it.
class ValueScanner {
public:
  enum Verdict { Continues, IsLast, IsBeyond };

  Verdict scan(char character) {
    if (inString) {
      inString = escapes || character != '"';
      escapes = !escapes && character == '\\';
      return inString || depth > 0 ? Continues : IsLast;
    }
    const bool closes = character == '}' || character == ']';
    if (depth == 0 && (closes || character == ',' || isWhiteSpace(character)))
      return IsBeyond;
    inString = character == '"';
    depth += static_cast<size_t>(character == '{' || character == '[');
    return closes && --depth == 0 ? IsLast : Continues;
  }

  bool isInString() const { return inString; }

private:
  size_t depth = 0;
  bool inString = false;
  bool escapes = false;
};

/// Nothing unless it is a valid string.
std::optional<std::string> stringIn(std::string_view json) {
  try {
    return std::string(jinja::parseJson(json, Origin::Message, "").text().view());
  } catch (const Error &) {
    return std::nullopt;
  }
}

class JsonCallReader : public CallReader {
public:
  JsonCallReader(const Syntax &syntax, Parts &parts, std::string_view opener, bool isNoMarker)
      : syntax(syntax), parts(parts), isNoMarker(isNoMarker), unclaimed(opener),
        state(syntax.format->kind == CallFormat::NamedJson ? Name : BetweenCalls) {}

  bool read(char character) override {
    unclaimed += character;
    const bool fits = step(character);
    if (!fits)
      unclaimed.pop_back();
    else if (call.isAnnounced ||
             (state == BetweenCalls && hasCall && !isWhiteSpace(character) && character != '['))
      unclaimed.clear();
    return fits;
  }

  bool isInValue() const override { return scanner.isInString(); }

  bool read(Mark mark) override {
    const bool fits = (state == Name || state == Id) && !call.name.empty() &&
                      (mark == Mark::CallId || mark == Mark::CallArguments);
    if (fits)
      state = Id;
    return fits;
  }

  std::string finish() override {
    if (call.isAnnounced)
      endCall();
    return std::move(unclaimed);
  }

private:
  enum State { Name, Id, BetweenCalls, BeforeKey, Key, BeforeValue, Value };

  struct OpenCall {
    std::string name;
    /// If they came before the name, or not as an object.
    std::optional<std::string> arguments;
    bool isAnnounced = false;
    /// Its name is not in an object, and its arguments end it.
    bool isNamed = false;
  };

  bool step(char character) {
    const auto isAmong = [&](std::string_view others) {
      return isWhiteSpace(character) || others.find(character) != std::string_view::npos;
    };
    switch (state) {
    case Name:
    case Id:
      return stepInName(character);
    case BetweenCalls:
      if (character == '{')
        state = BeforeKey;
      // Models often close one brace too many.
      return isAmong(hasCall ? "{[],;}" : "{[");
    case BeforeKey:
      if (character == '"')
        return begin(Key, character);
      return character == '}' ? endObject() : isAmong(",");
    case BeforeValue:
      if (isAmong(":"))
        return true;
      streams = isArgumentsKey() && character == '{' && !call.isAnnounced && announce();
      return begin(Value, character);
    default:
      return stepInToken(character);
    }
  }

  bool stepInName(char character) {
    if (call.name.empty() && (character == '[' || character == '{')) {
      state = BetweenCalls;
      return step(character);
    }
    if (character == '{') {
      call.isNamed = true;
      streams = announce();
      return streams && begin(Value, character);
    }
    if (state == Name && isNameCharacter(character))
      call.name += character;
    else if (state == Name && !call.name.empty())
      state = Id;
    return isNameCharacter(character) || isWhiteSpace(character);
  }

  bool begin(State next, char character) {
    state = next;
    token.clear();
    return stepInToken(character);
  }

  bool stepInToken(char character) {
    const ValueScanner::Verdict verdict = scanner.scan(character);
    if (streams)
      parts.arguments({&character, 1});
    else if (verdict != ValueScanner::IsBeyond)
      token += character;
    if (verdict == ValueScanner::Continues)
      return true;
    if (state == Key) {
      key = stringIn(token).value_or("");
      state = BeforeValue;
      // An answer in JSON should not have to wait for its end.
      return !isNoMarker || key == "name" || key == "type" || isArgumentsKey();
    }
    endValue();
    return verdict == ValueScanner::IsLast || step(character);
  }

  void endValue() {
    state = BeforeKey;
    if (std::exchange(streams, false)) {
      if (call.isNamed)
        endCall();
    } else if (key == "name") {
      call.name = stringIn(token).value_or("");
    } else if (isArgumentsKey() && token != "null") {
      // Some models write them as a string of JSON.
      call.arguments = stringIn(token).value_or(token);
    }
  }

  bool endObject() {
    if (!call.isAnnounced) {
      if ((isNoMarker && !call.arguments) || !announce())
        return false;
      parts.arguments(call.arguments.value_or("").empty() ? "{}" : *call.arguments);
    }
    endCall();
    return true;
  }

  bool announce() {
    if (call.name.empty() || !std::ranges::all_of(call.name, isNameCharacter) ||
        (isNoMarker && findTool(syntax.tools, call.name) == nullptr))
      return false;
    parts.beginCall(call.name);
    return call.isAnnounced = true;
  }

  void endCall() {
    parts.endCall();
    call = {};
    state = BetweenCalls;
    hasCall = true;
  }

  bool isArgumentsKey() const { return key == "arguments" || key == "parameters"; }

  const Syntax &syntax;
  Parts &parts;
  const bool isNoMarker;
  /// All since the last call, or since the marker.
  std::string unclaimed;
  State state;
  OpenCall call;
  bool hasCall = false;
  ValueScanner scanner;
  std::string key;
  /// The key or value that is being read, unless it `streams`.
  std::string token;
  bool streams = false;
};

} // namespace

std::unique_ptr<CallReader> makeJsonCallReader(const Syntax &syntax, Parts &parts,
                                               std::string_view opener, bool isNoMarker) {
  return std::make_unique<JsonCallReader>(syntax, parts, opener, isNoMarker);
}

} // namespace ingot::reply
