#pragma once

#include "runner/Api.h"
#include "runner/terminal/WordWrap.h"

namespace ingot::runner {

struct Call {
  std::string id, name, arguments;
};

/// Prints a reply as its tokens arrive, and keeps it. The answer and the calls, one line of JSON
/// each, go to the standard output; reasoning and log-probabilities to the standard error.
class ReplyPrinter {
public:
  /// For the next reply of `chat` or, if that is null, the continuation of `prompt`.
  ReplyPrinter(const IngotModel &model, const FrontendOptions &options, const IngotChat *chat,
               std::span<const int32_t> prompt);
  ReplyPrinter(const ReplyPrinter &) = delete;
  ReplyPrinter &operator=(const ReplyPrinter &) = delete;
  ~ReplyPrinter();

  /// Prints the label, and from there on breaks lines between words, where a terminal shows them.
  void startProse(std::string_view label);
  void push(const IngotEvent &event);
  /// At a stop string.
  bool hasStopped() const { return infoOf(*reply).has_stopped != 0; }
  /// Ends the line.
  void finish();

  std::string text;
  std::string reasoning;
  std::vector<Call> calls;

private:
  void printParts();
  void switchTo(uint32_t kind);
  void score(const IngotEvent &event);

  const IngotModel &model;
  std::optional<uint32_t> topLogprobs;
  Handle<IngotReply> reply;
  WordWrap textWrap;
  WordWrap reasoningWrap;
  uint32_t currentKind = INGOT_PART_NONE;
  /// A line for each token, kept until the end so as not to break up the text.
  std::vector<std::string> scores;
};

} // namespace ingot::runner
