#include "runtime/reply/ReplyForm.h"

#include "runtime/reply/Parts.h"

namespace ingot::reply {
namespace {

Form until(const Marker &marker) {
  return marker.token ? Form::until(*marker.token) : Form::untilText(std::string(marker.spelling));
}

class FormBuilder {
public:
  FormBuilder(const Syntax &syntax, const ChatSettings &settings)
      : syntax(syntax), settings(settings) {}

  Form reply() const {
    std::vector<Form> endings;
    if (syntax.format != nullptr)
      endings.push_back(calls());
    if (settings.choice != ToolChoice::Required)
      endings.push_back(answer());
    std::vector<Form> replies = {Form::sequence({reasoning(), Form::choice(std::move(endings))})};
    if (std::optional<Form> unclosed = reasoningBeforeCalls())
      replies.push_back(Form::sequence({std::move(*unclosed), calls()}));
    return Form::choice(std::move(replies));
  }

private:
  Headers headers() const { return syntax.framing->headers.value_or(Headers()); }

  bool mayReason() const {
    return syntax.find(Mark::ReasoningOpen) != nullptr &&
           (syntax.startsInReasoning || !syntax.skipsReasoning);
  }

  Form reasoningOpener() const {
    return syntax.spell(syntax.startsInReasoning ? "" : syntax.find(Mark::ReasoningOpen)->spelling);
  }

  Form reasoning() const {
    if (syntax.framing != nullptr) {
      // Any other marker would start a header.
      const Marker &end = *syntax.find(Mark::End);
      const Form thought =
          end.token ? Form::sequence({Form::freeText(), Form::token(*end.token)}) : until(end);
      return Form::optional(Form::sequence(
          {syntax.spell(headers().reasoning), thought, syntax.spell("<|start|>assistant")}));
    }
    if (!mayReason())
      return Form::sequence({});
    Form whole = Form::sequence(
        {reasoningOpener(), until(*syntax.find(Mark::ReasoningClose)), Form::space()});
    return syntax.startsInReasoning ? std::move(whole) : Form::optional(std::move(whole));
  }

  /// Reasoning that the model does not close, since it goes straight on to its calls.
  std::optional<Form> reasoningBeforeCalls() const {
    if (!mayReason() || syntax.format == nullptr || !syntax.format->unmarkedStarts().empty())
      return std::nullopt;
    std::vector<int32_t> ends;
    for (const Marker &marker : syntax.markers)
      if (marker.mark == Mark::ReasoningClose || marker.mark == Mark::CallOpen) {
        if (!marker.token)
          return std::nullopt;
        ends.push_back(*marker.token);
      }
    return Form::sequence({reasoningOpener(), Form::tokensBut(std::move(ends))});
  }

  Form answer() const {
    Form body = Form::freeText();
    if (settings.schema)
      body = settings.schema->empty() ? Form::jsonObject() : Form::json(*settings.schema);
    else if (syntax.format != nullptr && syntax.framing == nullptr)
      body = textBesideCalls();
    return syntax.framing != nullptr
               ? Form::sequence({syntax.spell(headers().answer), std::move(body)})
               : std::move(body);
  }

  /// It must not be taken for a call, which would then not be held to its schema.
  Form textBesideCalls() const {
    if (const std::string_view starts = syntax.format->unmarkedStarts(); !starts.empty())
      return Form::textNotStartingWith(concat(starts, WhiteSpace));
    std::vector<std::string> openers;
    for (const Marker &marker : syntax.markers)
      if ((marker.mark == Mark::CallOpen || marker.mark == Mark::CallStart) && !marker.token)
        openers.emplace_back(marker.spelling);
    return Form::sequence({Form::freeText(std::move(openers)), Form::optional(calls())});
  }

  Form calls() const { return syntax.format->grammar(syntax, settings.requiredTool); }

  const Syntax &syntax;
  const ChatSettings &settings;
};

} // namespace

std::optional<Form> formOfReply(const Conversation &conversation) {
  const ChatSettings &settings = conversation.settings();
  const bool bindsCalls = settings.choice == ToolChoice::Auto
                              ? std::ranges::any_of(settings.tools, &Tool::isStrict)
                              : !settings.tools.empty();
  if (!bindsCalls && !settings.schema)
    return std::nullopt;
  return FormBuilder(*conversation.syntax(), settings).reply();
}

} // namespace ingot::reply
