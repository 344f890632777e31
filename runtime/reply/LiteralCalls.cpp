// The calls of LFM2 and Gemma 4, whose arguments are turned into JSON:
//
//   [f(city="Paris", days=[1, 2], exact=True), g()]
//   call:f{city:<|"|>Paris<|"|>,days:[1,2],exact:true}
//
// They are read once they are whole, since only what follows a quote tells whether it ends a
// string.
#include "runtime/reply/Parser.h"
#include "runtime/support/Limits.h"
#include "runtime/text/jinja/Json.h"

#include <functional>

namespace ingot::reply {
namespace {

/// Stands for the marker Quote. No UTF-8 has this byte.
constexpr char Quote = '\xff';

std::string jsonOf(std::string_view text) {
  return std::string(dumpJson(jinja::Value::string(text)).view());
}

struct LiteralCall {
  std::string name;
  std::string arguments;
};

/// Fails on text that is not calls.
class LiteralParser {
public:
  explicit LiteralParser(std::string_view text) : rest(text) {}

  std::vector<LiteralCall> calls() {
    std::vector<LiteralCall> found;
    const bool isList = takes("[");
    do {
      takes("call:");
      const std::string name(wordBefore("({"));
      if (name.empty() || !std::ranges::all_of(name, isNameCharacter) || rest.empty())
        fail("no name");
      const std::string_view closer = next() == '(' ? ")" : "}";
      found.push_back({name, members(closer, 0)});
      jinja::parseJson(found.back().arguments, Origin::Message, "");
    } while (takes(",") && !rest.starts_with(']'));
    if ((isList && !takes("]")) || !takes("") || !rest.empty())
      fail("more than calls");
    return found;
  }

private:
  char next() {
    if (rest.empty())
      fail("cut short");
    const char character = rest.front();
    rest.remove_prefix(1);
    return character;
  }

  /// White space before it does not count.
  bool takes(std::string_view text) {
    rest.remove_prefix(std::min(rest.find_first_not_of(WhiteSpace), rest.size()));
    const bool isThere = rest.starts_with(text);
    rest.remove_prefix(isThere ? text.size() : 0);
    return isThere;
  }

  std::string_view wordBefore(std::string_view ends) {
    takes("");
    const std::string_view word = rest.substr(0, rest.find_first_of(ends));
    rest.remove_prefix(word.size());
    return word.substr(0, word.find_last_not_of(WhiteSpace) + 1);
  }

  /// The items up to `closer`, with commas between them.
  std::string items(std::string_view closer, const std::function<std::string()> &item) {
    std::string json;
    while (!takes(closer)) {
      json += (json.empty() ? "" : ", ") + item();
      if (!takes(",") && !rest.starts_with(closer))
        fail("no comma");
    }
    return json;
  }

  std::string members(std::string_view closer, int depth) {
    const auto member = [&] {
      const std::optional<std::string> quoted = string();
      const std::string key = quoted ? *quoted : jsonOf(wordBefore("=:,(){}[]\xff"));
      if (!takes("=") && !takes(":"))
        fail("no key");
      return key + ": " + value(depth + 1);
    };
    return "{" + items(closer, member) + "}";
  }

  std::string value(int depth) {
    if (depth > limits::MaxSchemaDepth)
      fail("too deep");
    if (takes("{"))
      return members("}", depth);
    for (const auto &[opener, closer] : {std::pair("[", "]"), {"(", ")"}})
      if (takes(opener))
        return "[" + items(closer, [&] { return value(depth + 1); }) + "]";
    if (std::optional<std::string> quoted = string())
      return *quoted;
    const std::string_view word = wordBefore(",)]}\xff");
    for (const auto &[python, standard] :
         {std::pair("True", "true"), {"False", "false"}, {"None", "null"}})
      if (word == python)
        return standard;
    if (word.empty())
      fail("no value");
    return std::string(word);
  }

  /// As JSON, if one comes next.
  std::optional<std::string> string() {
    if (takes({&Quote, 1})) {
      const std::string_view text = rest.substr(0, rest.find(Quote));
      rest.remove_prefix(text.size());
      next();
      return jsonOf(text);
    }
    if (!rest.starts_with('"') && !rest.starts_with('\''))
      return std::nullopt;
    const char quote = next();
    std::string json = "\"";
    for (char character = next(); character != quote || !endsValue(); character = next()) {
      if (character == '\\' && !rest.empty() &&
          std::string_view("\"\\/bfnrtu").find(rest[0]) != std::string_view::npos) {
        json += {character, next()};
      } else if (character == '\\' && rest.starts_with('\'')) {
        json += next();
      } else if (character == Quote) {
        fail("a marker in a string");
      } else if (character == '"' || character == '\\' ||
                 static_cast<unsigned char>(character) < ' ') {
        const std::string escaped = jsonOf({&character, 1});
        json += escaped.substr(1, escaped.size() - 2);
      } else {
        json += character;
      }
    }
    return json + "\"";
  }

  /// LFM2's template does not escape the quotes within a string, so the model may not either.
  bool endsValue() const {
    const size_t at = rest.find_first_not_of(WhiteSpace);
    return at == std::string_view::npos ||
           std::string_view(",:)]}").find(rest[at]) != std::string_view::npos;
  }

  std::string_view rest;
};

class LiteralCallReader : public CallReader {
public:
  LiteralCallReader(Parts &parts, std::string_view opener) : parts(parts), opener(opener) {}

  bool read(char character) override {
    text += character;
    return true;
  }

  bool read(Mark mark) override {
    if (mark != Mark::Quote)
      return false;
    isQuoted = !isQuoted;
    return read(Quote);
  }

  bool isInValue() const override { return isQuoted; }

  std::string finish() override {
    std::vector<LiteralCall> calls;
    try {
      calls = LiteralParser(text).calls();
    } catch (const Error &) {
      std::ranges::replace(text, Quote, '"');
      return opener + text;
    }
    for (const auto &[name, arguments] : calls) {
      parts.beginCall(name);
      parts.arguments(arguments);
      parts.endCall();
    }
    return "";
  }

private:
  Parts &parts;
  std::string opener;
  std::string text;
  bool isQuoted = false;
};

} // namespace

std::unique_ptr<CallReader> makeLiteralCallReader(Parts &parts, std::string_view opener) {
  return std::make_unique<LiteralCallReader>(parts, opener);
}

} // namespace ingot::reply
