// Calls as JSON objects, alone, in a list or with semicolons between; or as a name and its
// arguments:
//
//   {"name": "f", "arguments": {}}        f[CALL_ID]a1b2c3d4e[ARGS]{}
//
// Arguments are passed on as they come, once the name is known.
#include "runtime/reply/JsonArguments.h"
#include "runtime/reply/Parser.h"

#include <utility>

namespace ingot::reply {
namespace {

/// Empty unless it is a string.
std::string stringIn(std::string_view json) {
  const std::optional<Literal> value = parseLiteral(json);
  return value && value->kind == Literal::String ? value->text : "";
}

class JsonCallReader : public CallReader {
public:
  JsonCallReader(const Syntax &syntax, Parts &parts, std::optional<std::string_view> opener,
                 bool mayStartWithName)
      : syntax(syntax), parts(parts), isNoMarker(!opener), unclaimed(opener.value_or("")),
        state(mayStartWithName ? Name : BetweenCalls) {}

  bool read(char character) override {
    unclaimed += character;
    const bool fits = step(character);
    if (!fits)
      unclaimed.pop_back();
    else if (call.hasEnded ||
             (state == BetweenCalls && hasCall && !isWhiteSpace(character) && character != '['))
      unclaimed.clear();
    return fits;
  }

  bool isInValue() const override {
    return arguments ? arguments->isInString() : scanner.isInString();
  }

  bool read(Mark mark) override {
    const bool fits = (state == Name || state == Id) && !call.name.empty() &&
                      (mark == Mark::CallId || mark == Mark::CallArguments);
    if (fits)
      state = Id;
    return fits;
  }

  std::string finish(bool isClosed) override {
    if (state == Broken || (arguments && !arguments->finish(isClosed))) {
      parts.breakCall(std::exchange(unclaimed, {}));
    } else if (arguments || (state == BeforeKey && isClosed && endObject())) {
      unclaimed.clear();
    }
    return std::move(unclaimed);
  }

private:
  enum State {
    Name,
    Id,
    BetweenCalls,
    Fence,
    BeforeKey,
    Key,
    BeforeValue,
    Value,
    Arguments,
    Broken
  };

  struct OpenCall {
    std::string name;
    /// If they came before the name, or not as an object.
    std::optional<std::string> arguments;
    /// Its arguments have been passed on, and the rest of its object does not matter.
    bool hasEnded = false;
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
    case Fence:
      if (std::string_view("`json").find(character) != std::string_view::npos)
        return true;
      state = BetweenCalls;
      [[fallthrough]];
    case BetweenCalls:
      // Models put a call into a block of code, and often close one brace too many.
      if (character == '`' && !isNoMarker && (!hasCall || hasFence)) {
        state = hasCall ? BetweenCalls : Fence;
        return hasFence = true;
      }
      if (character == '{')
        state = BeforeKey;
      return isAmong(hasCall ? "{[],;}" : "{[");
    case BeforeKey:
      if (character == '"')
        return begin(Key, character);
      return character == '}' ? endObject() : isAmong(",");
    case BeforeValue:
      if (isAmong(":"))
        return true;
      if (isArgumentsKey() && character == '{' && !call.hasEnded && hasName())
        return beginArguments();
      return begin(Value, character);
    case Arguments:
      return stepInArguments(character);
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
      return hasName() && beginArguments();
    }
    if (state == Name && isNameCharacter(character))
      call.name += character;
    else if (state == Name && !call.name.empty())
      state = Id;
    return isNameCharacter(character) || isWhiteSpace(character);
  }

  bool beginArguments() {
    arguments.emplace(syntax, parts, call.name);
    state = Arguments;
    return true;
  }

  bool stepInArguments(char character) {
    if (!arguments->read(character)) {
      state = Broken;
      return false;
    }
    if (!arguments->hasEnded())
      return true;
    arguments.reset();
    call.hasEnded = true;
    state = BeforeKey;
    return !call.isNamed || endObject();
  }

  bool begin(State next, char character) {
    state = next;
    token.clear();
    return stepInToken(character);
  }

  bool stepInToken(char character) {
    const ValueScanner::Verdict verdict = scanner.scan(character);
    if (verdict != ValueScanner::IsBeyond)
      token += character;
    if (verdict == ValueScanner::Continues)
      return true;
    if (state == Key) {
      key = stringIn(token);
      state = BeforeValue;
      // An answer in JSON should not have to wait for its end.
      return !isNoMarker || key == "name" || key == "type" || isArgumentsKey();
    }
    if (key == "name")
      call.name = stringIn(token);
    else if (isArgumentsKey())
      call.arguments = token;
    else if (key != "id" && key != "type")
      hasOtherKey = true;
    state = BeforeKey;
    return verdict == ValueScanner::IsLast || step(character);
  }

  bool endObject() {
    if (!call.hasEnded) {
      // With other keys, as in {"name": "f", "args": {...}}, the arguments would be lost.
      if (!hasName() || (!call.arguments && (isNoMarker || hasOtherKey)))
        return false;
      const std::string written = call.arguments.value_or("{}");
      const std::optional<Literal> all = parseLiteral(written);
      const auto json =
          all ? Signature(syntax.tools, call.name).arguments(*all, written) : std::nullopt;
      if (!json)
        return false;
      parts.wholeCall(call.name, *json);
    }
    call = {};
    state = BetweenCalls;
    hasCall = true;
    hasOtherKey = false;
    return true;
  }

  bool hasName() const {
    return !call.name.empty() && std::ranges::all_of(call.name, isNameCharacter) &&
           (!isNoMarker || findTool(syntax.tools, call.name) != nullptr);
  }

  bool isArgumentsKey() const { return key == "arguments" || key == "parameters"; }

  const Syntax &syntax;
  Parts &parts;
  const bool isNoMarker;
  /// All since the last call, or since the marker.
  std::string unclaimed;
  State state;
  OpenCall call;
  std::optional<JsonArguments> arguments;
  bool hasCall = false;
  bool hasFence = false;
  bool hasOtherKey = false;
  ValueScanner scanner;
  std::string key;
  /// The key or value that is being read.
  std::string token;
};

/// Objects with a name and arguments, after a marker.
class JsonFormat : public CallFormat {
public:
  using CallFormat::CallFormat;

  std::unique_ptr<CallReader> read(const Syntax &syntax, Parts &parts,
                                   std::optional<std::string_view> opener) const override {
    return std::make_unique<JsonCallReader>(syntax, parts, opener, false);
  }
};

/// Likewise, or at the very start of the answer without one.
class LlamaFormat : public JsonFormat {
public:
  using JsonFormat::JsonFormat;

  std::string_view unmarkedStarts() const override { return "{"; }
};

/// Objects, or a name and then its arguments.
class NamedFormat : public CallFormat {
public:
  using CallFormat::CallFormat;

  std::unique_ptr<CallReader> read(const Syntax &syntax, Parts &parts,
                                   std::optional<std::string_view> opener) const override {
    return std::make_unique<JsonCallReader>(syntax, parts, opener, true);
  }
};

/// Each version's models are read in all the ways.
class MistralFormat : public NamedFormat {
public:
  explicit MistralFormat(CallOutline outline) : NamedFormat(std::move(outline)) {
    markers = {{Mark::CallOpen, "[TOOL_CALLS]"},
               {Mark::CallId, "[CALL_ID]"},
               {Mark::CallArguments, "[ARGS]"}};
  }
};

} // namespace

std::vector<const CallFormat *> jsonFormats() {
  constexpr std::string_view Object = R"({"name": "$N", "arguments": $A})";
  static const LlamaFormat Llama3(
      {.name = "llama3",
       .signature = R"(<|end_header_id|>{"name":"probe_tool","parameters")",
       .call = R"({"name": "$N", "parameters": $A})",
       .separator = "; ",
       .markers = {{Mark::CallOpen, "<|python_tag|>"}}});
  static const MistralFormat Mistral3({.name = "mistral-v3",
                                       .signature = R"([TOOL_CALLS][{"name":"probe_tool")",
                                       .opening = "[TOOL_CALLS]$_[",
                                       .call = Object,
                                       .separator = ", ",
                                       .closing = "]"});
  static const MistralFormat Mistral11({.name = "mistral-v11",
                                        .signature = "[TOOL_CALLS]probe_tool[CALL_ID]",
                                        .call = "[TOOL_CALLS]$N[CALL_ID]$I[ARGS]$A",
                                        .separator = ""});
  static const MistralFormat Mistral13({.name = "mistral-v13",
                                        .signature = "[TOOL_CALLS]probe_tool[ARGS]",
                                        .call = "[TOOL_CALLS]$N[ARGS]$A",
                                        .separator = ""});
  static const JsonFormat Phi4({.name = "phi4",
                                .signature = R"(<|assistant|><|tool_call|>[{"name":"probe_tool")",
                                .hint = "<|/tool|>",
                                .opening = "<|tool_call|>[",
                                .call = Object,
                                .separator = ", ",
                                .closing = "]<|/tool_call|>",
                                .markers = {{Mark::CallOpen, "<|tool_call|>"},
                                            {Mark::CallOpen, "functools["},
                                            {Mark::CallClose, "<|/tool_call|>"}}});
  static const JsonFormat Granite3(
      {.name = "granite3",
       .signature = R"(<|tool_call|>[{"name":"probe_tool")",
       .hint = "<|end_of_role|>",
       .opening = "<|tool_call|>[",
       .call = Object,
       .separator = ", ",
       .closing = "]",
       .markers = {{Mark::CallOpen, "<|tool_call|>"}, {Mark::CallOpen, "<tool_call>"}}});
  static const NamedFormat DeepSeek(
      {.name = "deepseek-v3.1",
       .signature = "<｜tool▁call▁begin｜>probe_tool<｜tool▁sep｜>{",
       .opening = "<｜tool▁calls▁begin｜>",
       .call = "<｜tool▁call▁begin｜>$N<｜tool▁sep｜>$A<｜tool▁call▁end｜>",
       .separator = "",
       .closing = "<｜tool▁calls▁end｜>",
       .markers = {{Mark::Wrapper, "<｜tool▁calls▁begin｜>"},
                   {Mark::Wrapper, "<｜tool▁calls▁end｜>"},
                   {Mark::CallOpen, "<｜tool▁call▁begin｜>"},
                   {Mark::CallArguments, "<｜tool▁sep｜>"},
                   {Mark::CallClose, "<｜tool▁call▁end｜>"}}});
  static const JsonFormat Nemotron(
      {.name = "nemotron",
       .signature = R"(<TOOLCALL>[{"name":"probe_tool")",
       .opening = "<TOOLCALL>[",
       .call = Object,
       .separator = ", ",
       .closing = "]</TOOLCALL>",
       .markers = {{Mark::CallOpen, "<TOOLCALL>"}, {Mark::CallClose, "</TOOLCALL>"}}});
  static const JsonFormat Hermes(
      {.name = "hermes",
       .signature = R"(<tool_call>{"name":"probe_tool")",
       .hint = "<tool_call>{",
       .call = "<tool_call>\n{\"name\": \"$N\", \"arguments\": $A}\n</tool_call>",
       .separator = "\n",
       .markers = {{Mark::CallOpen, "<tool_call>"}, {Mark::CallClose, "</tool_call>"}}});
  return {&Llama3,   &Mistral3, &Mistral11, &Mistral13, &Phi4,
          &Granite3, &DeepSeek, &Nemotron,  &Hermes};
}

} // namespace ingot::reply
