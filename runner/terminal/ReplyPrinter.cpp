#include "runner/terminal/ReplyPrinter.h"

#include "runtime/support/Terminal.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <unistd.h>
#include <utility>

namespace ingot::runner {
namespace {

std::string dimmed(const std::string &text) {
  static const bool isStyled = [] {
    const char *refusal = std::getenv("NO_COLOR");
    const char *terminal = std::getenv("TERM");
    return isatty(STDERR_FILENO) != 0 && (!refusal || *refusal == '\0') &&
           (!terminal || std::string_view(terminal) != "dumb");
  }();
  return isStyled ? "\x1b[2m" + text + "\x1b[0m" : text;
}

} // namespace

ReplyPrinter::ReplyPrinter(const IngotModel &model, const FrontendOptions &options,
                           const IngotChat *chat, std::span<const int32_t> prompt)
    : model(model), topLogprobs(options.topLogprobs),
      reply(createReply(model, chat, prompt, options.stops,
                        options.showsControlTokens ? INGOT_REPLY_SHOW_CONTROL_TOKENS : 0)) {}

ReplyPrinter::~ReplyPrinter() {
  // After a failure, its message should start a line.
  if (std::uncaught_exceptions() != 0) {
    std::fputs((printable(textWrap.finish()) + '\n').c_str(), stdout);
    std::fflush(stdout);
  }
}

void ReplyPrinter::startProse(std::string_view label) {
  print(label);
  textWrap = WordWrap(printsToTerminal() ? WordWrap::widthOf(STDOUT_FILENO) : 0, label.size());
  reasoningWrap = WordWrap(WordWrap::widthOf(STDERR_FILENO), label.size());
}

void ReplyPrinter::push(const IngotEvent &event) {
  if (topLogprobs && !hasStopped())
    score(event);
  check(ingot_reply_push(reply.get(), event.token));
  printParts();
}

void ReplyPrinter::finish() {
  check(ingot_reply_finish(reply.get()));
  printParts();
  if (text.empty() && calls.empty())
    switchTo(INGOT_PART_TEXT);
  switchTo(INGOT_PART_NONE);
  for (const std::string &line : scores)
    tell(line);
}

void ReplyPrinter::printParts() {
  forEachPart(*reply, [&](const IngotReplyPart &part) {
    const std::string_view more(part.text, part.text_size);
    if (part.kind == INGOT_PART_BROKEN_CALL) {
      calls.pop_back();
      switchTo(INGOT_PART_TEXT);
    } else if (part.kind == INGOT_PART_CALL ||
               (part.kind != INGOT_PART_ARGUMENTS && part.kind != currentKind)) {
      switchTo(part.kind);
    }
    if (part.kind == INGOT_PART_TEXT || part.kind == INGOT_PART_BROKEN_CALL) {
      text += more;
      print(textWrap.push(more));
    } else if (part.kind == INGOT_PART_REASONING) {
      reasoning += more;
      std::fputs(dimmed(printable(reasoningWrap.push(more))).c_str(), stderr);
    } else if (part.kind == INGOT_PART_CALL) {
      calls.push_back({part.call_id, std::string(more)});
      print(concat(R"({"name": ")", more, R"(", "arguments": )"));
    } else if (part.kind == INGOT_PART_ARGUMENTS) {
      calls.back().arguments += more;
      // In JSON a line break is only white space.
      std::string line(more);
      std::ranges::replace(line, '\n', ' ');
      print(line);
    }
  });
}

void ReplyPrinter::switchTo(uint32_t kind) {
  const uint32_t ended = std::exchange(currentKind, kind);
  if (ended == INGOT_PART_NONE)
    return;
  // Both start anew, since one line is shared.
  const std::string lastThought = reasoningWrap.finish();
  const std::string lastWord = textWrap.finish();
  if (ended == INGOT_PART_REASONING)
    std::fputs(((lastThought.empty() ? "" : dimmed(printable(lastThought))) + '\n').c_str(),
               stderr);
  else
    print(ended == INGOT_PART_CALL ? "}\n" : lastWord + '\n');
}

void ReplyPrinter::score(const IngotEvent &event) {
  const uint32_t vocabSize = infoOf(model).vocab_size;
  std::vector<IngotTokenScore> likeliest(std::min(*topLogprobs, vocabSize));
  IngotTokenScore chosen{event.token};
  check(ingot_logprobs(event.logits, vocabSize, event.token, &chosen.logprob, likeliest.data(),
                       likeliest.size()));
  const auto describe = [&](const IngotTokenScore &each) {
    return concat(each.token, " ", quote(bytesOf(model, each.token)), " ", each.logprob);
  };
  scores.push_back(concat("logprob: ", describe(chosen),
                          likeliest.empty() ? "" : "; likeliest: ", listed(likeliest, describe)));
}

} // namespace ingot::runner
