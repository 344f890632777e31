// gpt-oss's replies, which are messages with a header each:
//
//   <|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Yes
//   <|channel|>commentary to=functions.f <|constrain|>json<|message|>{}
//
// Models garble headers, so only the channel and the recipient are looked for, anywhere in one.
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

class HarmonyParser : public Parser {
public:
  HarmonyParser(const Syntax &syntax, Parts &parts) : syntax(syntax), parts(parts) {}

  void text(std::string_view more) override {
    if (!body)
      header += more;
    else if (body == Part::Text)
      parts.text(more);
    else if (body == Part::Reasoning)
      parts.reasoning(more);
    else
      parts.arguments(more);
  }

  void mark(Mark mark, std::string_view) override {
    hasMarker = true;
    if (body && mark != Mark::Message && mark != Mark::Constrain)
      endMessage();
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
    endMessage();
  }

  bool isReasoning() const override { return body == Part::Reasoning; }

private:
  static constexpr const char *ChannelSign = "\x01";

  void beginMessage() {
    const std::string whole = std::exchange(header, {}) + " ";
    const std::string_view function = wordAfter(whole, "to=functions.");
    const auto isOn = [&](const char *channel) {
      return whole.find(concat(ChannelSign, channel)) != std::string::npos;
    };
    // Commentary for nobody in particular is a preamble to calls, which the user is meant to see.
    const bool isForUser =
        isOn("final") || (isOn("commentary ") && wordAfter(whole, "to=").empty()) || !isOn("");
    if (!function.empty() && syntax.format != nullptr) {
      body = Part::Call;
      parts.beginCall(function);
    } else if (isForUser) {
      body = Part::Text;
    } else {
      body = Part::Reasoning;
      parts.reasoning("\n");
    }
  }

  void endMessage() {
    if (std::exchange(body, std::nullopt) == Part::Call)
      parts.endCall();
  }

  const Syntax &syntax;
  Parts &parts;
  std::string header;
  /// Nothing while a header is being read.
  std::optional<Part::Kind> body;
  bool hasMarker = false;
};

} // namespace

std::unique_ptr<Parser> makeHarmonyParser(const Syntax &syntax, Parts &parts) {
  return std::make_unique<HarmonyParser>(syntax, parts);
}

} // namespace ingot::reply
