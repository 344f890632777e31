#include "runner/request/ChoiceText.h"

#include <algorithm>
#include <utility>

namespace ingot::serve {
namespace {

using namespace runner;

size_t charactersIn(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

IngotReplyPart textPart(std::string_view text) {
  return {.kind = INGOT_PART_TEXT, .text = text.data(), .text_size = text.size()};
}

} // namespace

std::string Delta::joined(uint32_t kind) const {
  std::string text;
  for (const Part &part : parts)
    if (part.kind == kind)
      text += part.text;
  return text;
}

ChoiceText::ChoiceText(const IngotModel &model, const Completion &completion, size_t choice)
    : completion(completion), prompt(completion.promptOf(choice)),
      reply(completion.parsers[choice].get()),
      decoder(create(ingot_decoder_destroy, ingot_decoder_create, &model)) {
  add(textPart(prompt.text.value_or("")));
  if (completion.echo && !completion.scoresPrompts())
    for (const int32_t token : prompt.tokens)
      echo({{token}});
}

void ChoiceText::apply(Update update) {
  // A prompt that was scored has been computed in full, whatever its continuation found.
  reused = completion.scoresPrompts() ? 0 : update.reusedTokens;
  if (update.kind == Update::PromptToken) {
    echo(std::move(update.scored));
  } else if (update.kind == Update::NewToken) {
    ++generated;
    update.scored.offset = length();
    check(ingot_reply_push(reply, update.scored.token));
    if (completion.topLogprobs)
      heldTokens.push_back(std::move(update.scored));
    collect();
  } else {
    finish(std::move(update));
  }
}

Delta ChoiceText::take() { return std::exchange(ready, {}); }

/// A prompt that came as text is echoed as it came, which its tokens need not spell exactly.
void ChoiceText::echo(ScoredToken scored) {
  const char *text = nullptr;
  size_t size = 0;
  check(ingot_decoder_push(decoder.get(), scored.token, &text, &size));
  scored.offset = characters;
  characters += charactersIn({text, size});
  if (completion.topLogprobs)
    ready.tokens.push_back(std::move(scored));
  if (!prompt.text)
    add(textPart({text, size}));
  else if (++echoedTokens == prompt.tokens.size())
    characters = charactersIn(*prompt.text);
}

void ChoiceText::collect(bool isCutOff) {
  bool isPastText = false;
  forEachPart(*reply, [&](IngotReplyPart part) {
    if (part.kind == INGOT_PART_BROKEN_CALL) {
      // The reason `length` says by itself that the last call is unfinished.
      if (isCutOff)
        return;
      withdrawCall();
      part.kind = INGOT_PART_TEXT;
    }
    add(part);
    if (part.kind == INGOT_PART_TEXT)
      characters += charactersIn({part.text, part.text_size});
    else
      isPastText = true;
  });
  for (; !heldTokens.empty() && (isPastText || heldTokens.front().offset < characters);
       heldTokens.pop_front())
    ready.tokens.push_back(std::move(heldTokens.front()));
  if (const IngotReplyInfo info = infoOf(*reply); info.has_stopped) {
    ready.stopString = std::string_view(info.stop, info.stop_size);
    ready.ending = ownEnding();
    finished = true;
  }
}

void ChoiceText::add(const IngotReplyPart &part) {
  const std::string_view text(part.text, part.text_size);
  if (text.empty())
    return;
  const Part *last = ready.parts.empty() ? nullptr : &ready.parts.back();
  const bool continues =
      last && (part.kind == INGOT_PART_ARGUMENTS ? last->isOfCall() : last->kind == part.kind);
  if (part.kind == INGOT_PART_CALL)
    ready.parts.push_back({.kind = part.kind,
                           .name = std::string(text),
                           .callId = part.call_id,
                           .callIndex = calls++});
  else if (!continues)
    ready.parts.push_back({.kind = part.kind, .text = std::string(text), .callIndex = calls - 1});
  else
    ready.parts.back().text += text;
}

void ChoiceText::withdrawCall() {
  if (!ready.parts.empty() && ready.parts.back().kind == INGOT_PART_CALL) {
    ready.parts.pop_back();
    --calls;
  } else {
    ready.parts.push_back({.kind = INGOT_PART_BROKEN_CALL});
    hasBrokenCall = true;
  }
}

Ending ChoiceText::ownEnding() const {
  if (calls != 0 && !hasBrokenCall)
    return Ending::Calls;
  return ready.stopString.empty() ? Ending::EndOfTurn : Ending::StopString;
}

size_t ChoiceText::length() const {
  const IngotReplyInfo info = infoOf(*reply);
  return characters + charactersIn({info.held_text, info.held_text_size});
}

void ChoiceText::finish(Update last) {
  check(ingot_reply_finish(reply));
  const bool hasStopped = last.kind == Update::Stopped;
  collect(/*isCutOff=*/!hasStopped);
  // A call that was cut off is the one call too, but is no reason to finish.
  if (finished && calls == 0)
    return;
  std::ranges::move(heldTokens, std::back_inserter(ready.tokens));
  // The stop token has no text, but a client that scores a prompt counts on one entry after it.
  if (hasStopped && last.scored.logprob && !completion.isChat) {
    last.scored.offset = characters;
    ready.tokens.push_back(std::move(last.scored));
  }
  ready.ending = hasStopped ? ownEnding() : Ending::Length;
  finished = true;
}

} // namespace ingot::serve
