#include "runtime/reply/Reply.h"

#include "runtime/support/Failures.h"
#include "runtime/text/Infill.h"

#include <utility>

namespace ingot::reply {
namespace {

Parts::Rules rulesOf(const Syntax &syntax, std::vector<std::string> stops) {
  std::erase(stops, "");
  if (stops.size() > limits::MaxStopStrings ||
      std::ranges::any_of(
          stops, [](const std::string &stop) { return stop.size() > limits::MaxStopStringBytes; }))
    fail("there may be up to ", limits::MaxStopStrings, " stop strings, of up to ",
         limits::MaxStopStringBytes, " bytes");
  return {.stops = std::move(stops),
          .mayReason = syntax.find(Mark::ReasoningOpen) != nullptr,
          .mayCall = syntax.format != nullptr,
          .endsAfterCall = syntax.allowsOneCall};
}

} // namespace

Reply::Reply(const Tokenizer &tokenizer, ReplyOptions options)
    : tokenizer(tokenizer),
      syntax(options.syntax ? std::move(options.syntax) : std::make_shared<const Syntax>()),
      showsControlTokens(options.showsControlTokens), decoder(tokenizer),
      found(rulesOf(*syntax, std::move(options.stops))),
      parser(syntax->framing != nullptr ? makeHarmonyParser(*syntax, found)
                                        : makeTaggedParser(*syntax, found)) {
  if (options.fillsGap)
    gapEnds = findInfillMarkers(tokenizer);
  for (const int32_t token : options.prompt)
    decoder.push(token);
  // After any text, the decoder keeps the space before the next token.
  if (syntax->hasBegun)
    for (const int32_t token : tokenizer.encode("."))
      decoder.push(token);
}

void Reply::push(int32_t token) {
  if (isFinished)
    failAs<InvalidArgument>("the reply has been finished");
  if (found.hasStopped())
    return;
  const bool wasReasoning = parser->isReasoning();
  const bool isControl = tokenizer.isControl(token);
  if (gapEnds && (isControl || std::ranges::count(*gapEnds, token) != 0)) {
    scan(decoder.flush(), true);
    found.stop();
    return;
  }
  const std::string_view shown = isControl && !showsControlTokens ? "" : tokenizer.piece(token);
  const auto marker = std::ranges::find(syntax->markers, token, &Marker::token);
  if (marker != syntax->markers.end()) {
    scan(decoder.flush(), true);
    parser->mark(marker->mark, shown);
  } else {
    scan(isControl ? std::string(shown) : decoder.push(token), false);
  }
  reasoningCount += static_cast<size_t>(wasReasoning || parser->isReasoning());
}

void Reply::finish() {
  if (std::exchange(isFinished, true))
    return;
  scan(decoder.finish(), true);
  parser->finish();
  found.finish();
}

void Reply::scan(std::string_view text, bool isLast) {
  unscanned += text;
  std::string_view rest = unscanned;
  while (true) {
    const Marker *first = nullptr;
    size_t firstAt = std::string_view::npos;
    size_t uncertain = 0;
    for (const Marker &marker : syntax->markers) {
      if (marker.token)
        continue;
      if (const size_t at = rest.find(marker.spelling); at < firstAt)
        std::tie(first, firstAt) = std::pair(&marker, at);
      uncertain = std::max(uncertain, isLast ? 0 : overlap(rest, marker.spelling));
    }
    if (first == nullptr) {
      parser->text(rest.substr(0, rest.size() - uncertain));
      unscanned.erase(0, unscanned.size() - uncertain);
      return;
    }
    parser->text(rest.substr(0, firstAt));
    parser->mark(first->mark, first->spelling);
    rest.remove_prefix(firstAt + first->spelling.size());
  }
}

} // namespace ingot::reply
