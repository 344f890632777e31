// gpt-oss's replies, which are messages with a header each:
//
//   <|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Yes
//   <|channel|>commentary to=functions.f <|constrain|>json<|message|>{}
//
// Models garble headers, so only the channel and the recipient are looked for, anywhere in one.
// Muse's headers have no channel, and only a recipient: "self", "user" or a function.
#include "runtime/reply/JsonArguments.h"
#include "runtime/reply/Parser.h"

#include <utility>

namespace ingot::reply {
namespace {

/// What follows the first `lead`, as far as it could be a name.
std::string_view wordAfter(std::string_view header, std::string_view lead) {
  const size_t at = header.find(lead);
  const std::string_view rest = at == std::string_view::npos ? "" : header.substr(at + lead.size());
  return {rest.begin(), std::ranges::find_if_not(rest, isNameCharacter)};
}

/// The body of a message to a function.
class HarmonyCallReader : public CallReader {
public:
  HarmonyCallReader(const Syntax &syntax, Parts &parts, std::string_view function)
      : syntax(syntax), parts(parts), function(function) {}

  bool read(char character) override {
    if (arguments && arguments->hasEnded())
      return isWhiteSpace(character) || character == '}';
    if (arguments)
      hasFailed = !arguments->read(character);
    else if (character == '{')
      arguments.emplace(syntax, parts, function);
    else
      hasFailed = !isWhiteSpace(character);
    if (!hasFailed)
      written += character;
    return !hasFailed;
  }

  bool isInValue() const override { return arguments && arguments->isInString(); }

  std::string finish(bool isClosed) override {
    if (!arguments && !hasFailed && isClosed)
      parts.wholeCall(function, "{}");
    else if (arguments && (hasFailed || (!arguments->hasEnded() && !arguments->finish(isClosed))))
      parts.breakCall(written);
    return "";
  }

private:
  const Syntax &syntax;
  Parts &parts;
  const std::string function;
  std::optional<JsonArguments> arguments;
  std::string written;
  bool hasFailed = false;
};

class HarmonyFormat : public CallFormat {
public:
  HarmonyFormat()
      : CallFormat({.name = "gpt-oss",
                    .signature = "to=functions.probe_tool<|channel|>",
                    .call = "<|channel|>commentary to=functions.$N <|constrain|>json<|message|>$A",
                    .markers = {{Mark::Start, "<|start|>"},
                                {Mark::Channel, "<|channel|>"},
                                {Mark::Constrain, "<|constrain|>"},
                                {Mark::Message, "<|message|>"},
                                {Mark::End, "<|end|>"}},
                    .headers = {{.sign = "<|channel|>",
                                 .reasoning = "<|channel|>analysis<|message|>",
                                 .answer = "<|channel|>final<|message|>"}}}) {}

  /// What opens a call here is the name of its function, from the header.
  std::unique_ptr<CallReader> read(const Syntax &syntax, Parts &parts,
                                   std::optional<std::string_view> opener) const override {
    return std::make_unique<HarmonyCallReader>(syntax, parts, opener.value_or(""));
  }
};

class HarmonyParser : public Parser {
public:
  HarmonyParser(const Syntax &syntax, Parts &parts) : syntax(syntax), parts(parts) {
    if (syntax.hasBegun)
      body = Part::Text;
  }

  void text(std::string_view more) override {
    while (body == Part::Call && !more.empty()) {
      if (call->read(more[0])) {
        more.remove_prefix(1);
      } else {
        endMessage(false);
        body = Part::Text;
      }
    }
    if (!body)
      header += more;
    else if (body == Part::Text)
      parts.text(more);
    else if (body == Part::Reasoning)
      parts.reasoning(more);
  }

  void mark(Mark mark, std::string_view) override {
    hasMarker = true;
    if (body && mark != Mark::Message && mark != Mark::Constrain)
      endMessage(true);
    if (body)
      return;
    if (mark == Mark::Message)
      beginMessage();
    else if (mark == Mark::Start || mark == Mark::End)
      header.clear();
    else
      header += mark == Mark::Channel ? ChannelSign : " ";
  }

  void finish() override {
    // The model has ignored the format.
    if (!hasMarker)
      parts.text(std::exchange(header, {}));
    endMessage(false);
  }

  bool isReasoning() const override { return body == Part::Reasoning; }

private:
  static constexpr const char *ChannelSign = "\x01";

  void beginMessage() {
    const std::string whole = std::exchange(header, {}) + " ";
    std::string_view function = wordAfter(whole, "to=functions.");
    const std::string_view recipient = wordAfter(whole, "to=");
    const bool hasChannels = syntax.find(Mark::Channel) != nullptr;
    const bool isForSelf = !hasChannels && recipient == "self";
    if (function.empty() && (hasChannels ? findTool(syntax.tools, recipient) != nullptr
                                         : !isForSelf && recipient != "user"))
      function = recipient;
    const auto isOn = [&](const char *channel) {
      return whole.find(concat(ChannelSign, channel)) != std::string::npos;
    };
    // Commentary for nobody in particular is a preamble to calls, which the user is meant to see.
    const bool isForUser =
        isOn("final") || (isOn("commentary ") && recipient.empty()) || (!isOn("") && !isForSelf);
    if (!function.empty() && syntax.format != nullptr) {
      body = Part::Call;
      call = syntax.format->read(syntax, parts, function);
    } else if (isForUser) {
      body = Part::Text;
    } else {
      body = Part::Reasoning;
      parts.reasoning("\n");
    }
  }

  void endMessage(bool isClosed) {
    if (std::exchange(body, std::nullopt) == Part::Call)
      parts.text(call->finish(isClosed));
  }

  const Syntax &syntax;
  Parts &parts;
  std::string header;
  /// Nothing while a header is being read.
  std::optional<Part::Kind> body;
  std::unique_ptr<CallReader> call;
  bool hasMarker = false;
};

} // namespace

const CallFormat &harmonyFormat() {
  static const HarmonyFormat Format;
  return Format;
}

std::unique_ptr<Parser> makeHarmonyParser(const Syntax &syntax, Parts &parts) {
  return std::make_unique<HarmonyParser>(syntax, parts);
}

} // namespace ingot::reply
