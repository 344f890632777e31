#include "runtime/reply/Syntax.h"

namespace ingot::reply {
namespace {

struct ReasoningFormat {
  std::string_view opener;
  std::string_view closer;
  bool hasLabel = false;
};

constexpr ReasoningFormat ReasoningFormats[] = {{"<think>", "</think>"},
                                                {"[THINK]", "[/THINK]"},
                                                {"<seed:think>", "</seed:think>"},
                                                {"<|START_THINKING|>", "<|END_THINKING|>"},
                                                {"<|channel>", "<channel|>", true}};

/// The one that the template knows, or else the one that the vocabulary does.
const ReasoningFormat *findReasoningFormat(const ChatTemplate &chatTemplate,
                                           const Tokenizer &tokenizer) {
  for (const ReasoningFormat &format : ReasoningFormats)
    if (chatTemplate.mentions(format.opener) || chatTemplate.mentions(format.closer))
      return &format;
  for (const ReasoningFormat &format : ReasoningFormats)
    if (tokenizer.findAddedToken(format.opener) && tokenizer.findAddedToken(format.closer))
      return &format;
  return nullptr;
}

/// Whether the template's own last word is this.
bool endsWith(const MarkedText &prompt, std::string_view marker) {
  const std::string_view text = prompt.view().substr(0, prompt.view().find_last_not_of(" \n") + 1);
  return text.ends_with(marker) && prompt.origin(text.size() - marker.size()) == Origin::Template;
}

void add(Syntax &syntax, const Tokenizer &tokenizer, std::span<const MarkSpelling> spellings) {
  for (const auto &[mark, text] : spellings)
    syntax.markers.push_back({mark, text, tokenizer.findAddedToken(text)});
}

} // namespace

const Marker *Syntax::find(Mark mark) const {
  const auto found = std::ranges::find(markers, mark, &Marker::mark);
  return found == markers.end() ? nullptr : &*found;
}

Form Syntax::spell(std::string_view text) const {
  std::vector<Form> pieces = {Form::text("")};
  while (!text.empty()) {
    const auto marker = std::ranges::find_if(
        markers, [&](const Marker &each) { return each.token && text.starts_with(each.spelling); });
    if (marker == markers.end())
      pieces.back().bytes += text[0];
    else
      pieces.insert(pieces.end(), {Form::token(*marker->token), Form::text("")});
    text.remove_prefix(marker == markers.end() ? 1 : marker->spelling.size());
  }
  std::erase_if(pieces, [](const Form &piece) { return piece.bytes.empty() && piece.ids.empty(); });
  return Form::sequence(std::move(pieces));
}

Syntax findSyntax(const ChatTemplate &chatTemplate, const Tokenizer &tokenizer,
                  const MarkedText &prompt, std::optional<std::string_view> begun) {
  Syntax syntax{.hasBegun = !begun.value_or("").empty()};
  for (const CallFormat *format : callFormats()) {
    if (!format->headers || !chatTemplate.mentions(format->headers->sign))
      continue;
    const std::string answer = concat("<|start|>assistant", format->headers->answer);
    if (begun ? prompt.view().find(answer) != std::string_view::npos
              : endsWith(prompt, "<|start|>assistant")) {
      syntax.framing = format;
      syntax.hasBegun = begun.has_value();
      add(syntax, tokenizer, format->markers);
      return syntax;
    }
  }
  if (const ReasoningFormat *format = findReasoningFormat(chatTemplate, tokenizer)) {
    add(syntax, tokenizer,
        {{{Mark::ReasoningOpen, format->opener}, {Mark::ReasoningClose, format->closer}}});
    syntax.startsInReasoning =
        endsWith(prompt, format->opener) ||
        (format->hasLabel && endsWith(prompt, concat(format->opener, "thought")));
    if (const size_t opened = begun.value_or("").rfind(format->opener);
        opened != std::string_view::npos)
      syntax.startsInReasoning = begun->find(format->closer, opened) == std::string_view::npos;
    syntax.skipsReasoning = endsWith(prompt, format->closer);
    syntax.labelsReasoning = format->hasLabel;
  }
  // Granite 3 is told to put its answer in these, if it is told to reason.
  if (chatTemplate.mentions("<response></response>") &&
      prompt.view().find("<response></response>") != std::string_view::npos)
    add(syntax, tokenizer, {{{Mark::Wrapper, "<response>"}, {Mark::Wrapper, "</response>"}}});
  return syntax;
}

void allowCalls(Syntax &syntax, const Tokenizer &tokenizer, const CallFormat &format,
                std::vector<Tool> tools) {
  if (syntax.framing != (format.headers ? &format : nullptr))
    fail("the chat template does not end its prompt as the format ", format.name, " does");
  if (syntax.framing == nullptr)
    add(syntax, tokenizer, format.markers);
  syntax.format = &format;
  syntax.tools = std::move(tools);
}

} // namespace ingot::reply
