// The calls of LFM2 and Gemma 4, whose arguments are turned into JSON:
//
//   [f(city="Paris", days=[1, 2], exact=True), g()]
//   call:f{city:<|"|>Paris<|"|>,days:[1,2],exact:true}
//
// They are read once they are whole, since only what follows a quote tells whether it ends a
// string.
#include "runtime/reply/Parser.h"
#include "runtime/reply/Signature.h"

namespace ingot::reply {
namespace {

struct WholeCall {
  std::string name;
  std::string arguments;
};

using WholeCalls = std::vector<WholeCall>;

/// They are tried in this order. Mending allows for the slips of a format's models, at first
/// trusting that the call has only declared keys.
enum Reading { Exact, Mending, MendingWithAnyKey };

WholeCall checked(std::string name, const Signature &signature, const Literal &arguments) {
  std::optional<std::string> json = signature.arguments(arguments);
  if (name.empty() || !std::ranges::all_of(name, isNameCharacter) || !json)
    fail("no call");
  return {std::move(name), std::move(*json)};
}

/// Collects the text of calls, for a format to parse at their end.
class LiteralCallReader : public CallReader {
public:
  LiteralCallReader(const Syntax &syntax, Parts &parts, std::optional<std::string_view> opener)
      : tools(syntax.tools), parts(parts), opener(opener.value_or("")) {}

  bool read(char character) override {
    text += character;
    return true;
  }

  bool read(Mark mark) override {
    if (mark != Mark::Quote)
      return false;
    isQuoted = !isQuoted;
    return read(RawQuote);
  }

  bool isInValue() const override { return isQuoted; }

  std::string finish(bool isClosed) override {
    for (const Reading reading : {Exact, Mending, MendingWithAnyKey})
      try {
        for (const auto &[name, arguments] : parse(text, reading, isClosed))
          parts.wholeCall(name, arguments);
        return "";
      } catch (const Error &) { // NOLINT(bugprone-empty-catch): it is mended, or else is text.
      }
    std::ranges::replace(text, RawQuote, '"');
    return opener + text;
  }

protected:
  /// Fails on text that is not calls.
  virtual WholeCalls parse(std::string_view written, Reading reading, bool isClosed) const = 0;

  const std::vector<Tool> &tools;

private:
  Parts &parts;
  std::string opener;
  std::string text;
  bool isQuoted = false;
};

class GemmaCallReader : public LiteralCallReader {
public:
  using LiteralCallReader::LiteralCallReader;

protected:
  WholeCalls parse(std::string_view written, Reading reading, bool isClosed) const override {
    // The last brace may be missing, or doubled.
    const std::string text = concat(written, reading != Exact && isClosed ? "}" : "");
    LiteralParser parser(text, false);
    parser.takes("call:");
    const std::string name(parser.wordBefore("{("));
    const bool hasBraces = parser.takes("{");
    if (!hasBraces && !parser.takes("("))
      fail("no arguments");
    const Signature signature(tools, name);
    const Literal arguments = parser.members(hasBraces ? "}" : ")", 0, {}, signature.keys());
    parser.takes("}");
    if (!parser.isAtEnd())
      fail("more than a call");
    return {checked(name, signature, arguments)};
  }
};

class PythonCallReader : public LiteralCallReader {
public:
  using LiteralCallReader::LiteralCallReader;

protected:
  WholeCalls parse(std::string_view written, Reading reading, bool isClosed) const override {
    LiteralParser parser(written, true);
    WholeCalls calls;
    const bool isList = parser.takes("[");
    do
      calls.push_back(parser.isAt('{') ? callAsJson(parser.value()) : call(parser, reading));
    while (parser.takes(",") && !parser.isAt(']'));
    if ((isList && !parser.takes("]") && !isClosed) || !parser.isAtEnd())
      fail("more than calls");
    return calls;
  }

private:
  /// The models write these if the system message asks for JSON.
  WholeCall callAsJson(const Literal &object) const {
    if (object.keys != std::vector<std::string>{"name", "arguments"})
      fail("no call");
    return checked(object.items[0].text, {tools, object.items[0].text}, object.items[1]);
  }

  WholeCall call(LiteralParser &parser, Reading reading) const {
    const std::string name(parser.wordBefore("("));
    if (!parser.takes("("))
      fail("no arguments");
    const Signature signature(tools, name);
    const std::vector<std::string> keys = signature.keys();
    // Some of LFM2's templates escape nothing in a string, so the model may not either.
    const auto value = [&] {
      const auto isEnd = [&](LiteralParser after) {
        return followsArgument(after, reading == Mending ? &keys : nullptr);
      };
      std::optional<Literal> loose = reading != Exact ? parser.looseString(isEnd) : std::nullopt;
      return loose ? std::move(*loose) : parser.value(1);
    };
    return checked(name, signature, parser.members(")", 0, value, keys));
  }

  /// Whether the rest goes on with another argument or another call, or ends the calls. Any
  /// key will do if `keys` is null.
  bool followsArgument(LiteralParser rest, const std::vector<std::string> *keys) const {
    constexpr std::string_view Ends = "=,()[]'\"";
    if (rest.takes(",") && !rest.isAt(')')) {
      const std::string_view key = rest.wordBefore(Ends);
      return rest.takes("=") && !rest.isAt('=') &&
             (keys == nullptr || std::ranges::count(*keys, key) != 0);
    }
    if (!rest.takes(")"))
      return false;
    if (rest.takes(",") && !rest.isAt(']'))
      return findTool(tools, rest.wordBefore(Ends)) != nullptr && rest.takes("(");
    rest.takes("]");
    return rest.isAtEnd();
  }
};

/// A bare key ends at one of these, or would be taken for a string.
constexpr const char *NotInKeys = "=:,(){}[]'\"\t\r\n";

class GemmaFormat : public CallFormat {
public:
  GemmaFormat()
      : CallFormat({.name = "gemma4",
                    .signature = "<|tool_call>call:probe_tool{",
                    .call = "<|tool_call>call:$N{$A}<tool_call|>",
                    .separator = "",
                    .notation = {.isJson = false,
                                 .afterKey = ":",
                                 .separator = ",",
                                 .notInKeys = NotInKeys,
                                 .hasBareInnerKeys = true,
                                 .quoteMarker = R"(<|"|>)"},
                    .markers = {{Mark::CallOpen, "<|tool_call>"},
                                {Mark::CallClose, "<tool_call|>"},
                                {Mark::Quote, R"(<|"|>)"}}}) {}

  std::unique_ptr<CallReader> read(const Syntax &syntax, Parts &parts,
                                   std::optional<std::string_view> opener) const override {
    return std::make_unique<GemmaCallReader>(syntax, parts, opener);
  }
};

class PythonFormat : public CallFormat {
public:
  PythonFormat()
      : CallFormat({.name = "lfm2",
                    .signature = "<|tool_call_start|>[probe_tool(",
                    .hint = "Listoftools:",
                    .opening = "<|tool_call_start|>[",
                    .call = "$N($A)",
                    .separator = ", ",
                    .closing = "]<|tool_call_end|>",
                    .notation = {.isJson = false,
                                 .afterKey = "=",
                                 .separator = ", ",
                                 .notInKeys = NotInKeys,
                                 .hasSingleQuotes = true},
                    .markers = {{Mark::CallOpen, "<|tool_call_start|>"},
                                {Mark::CallClose, "<|tool_call_end|>"}}}) {}

  std::unique_ptr<CallReader> read(const Syntax &syntax, Parts &parts,
                                   std::optional<std::string_view> opener) const override {
    return std::make_unique<PythonCallReader>(syntax, parts, opener);
  }
};

} // namespace

const CallFormat &gemmaFormat() {
  static const GemmaFormat Format;
  return Format;
}

const CallFormat &pythonFormat() {
  static const PythonFormat Format;
  return Format;
}

} // namespace ingot::reply
