#pragma once

#include "runner/request/Completion.h"

#include <deque>

namespace ingot::serve {

/// A stretch of one kind. A call's text is its arguments, as far as they have come.
struct Part {
  bool isOfCall() const { return kind == INGOT_PART_CALL || kind == INGOT_PART_ARGUMENTS; }

  uint32_t kind;
  std::string text;
  std::string name;
  std::string callId;
  size_t callIndex = 0;
};

enum class Ending { None, EndOfTurn, StopString, Calls, Length };

/// A stretch of a choice.
struct Delta {
  std::vector<Part> parts;
  /// The tokens that start in it, if log-probabilities are wanted.
  std::vector<ScoredToken> tokens;
  /// Set in the last.
  Ending ending = Ending::None;
  std::string stopString;

  bool isEmpty() const { return parts.empty() && tokens.empty() && ending == Ending::None; }
  /// The text of all parts of this kind.
  std::string joined(uint32_t kind) const;
};

/// Turns the updates of one choice into the parts of its reply, with the tokens that each has.
class ChoiceText {
public:
  ChoiceText(const IngotModel &model, const Completion &completion, size_t choice);

  void apply(Update update);
  /// What has become certain since the last call.
  Delta take();

  bool isFinished() const { return finished; }
  size_t newTokens() const { return generated; }
  size_t reusedTokens() const { return reused; }
  size_t reasoningTokens() const { return runner::infoOf(*reply).reasoning_tokens; }

private:
  void echo(ScoredToken scored);
  /// Takes what the reply has ready.
  void collect(bool isCutOff = false);
  void add(const IngotReplyPart &part);
  /// The latest one, which has turned out to be text.
  void withdrawCall();
  /// For a reply that was not cut off.
  Ending ownEnding() const;
  /// Of all text so far, in characters.
  size_t length() const;
  void finish(Update last);

  const Completion &completion;
  const Prompt &prompt;
  IngotReply *reply;
  /// For the prompt, if that is echoed.
  runner::Handle<IngotDecoder> decoder;
  Delta ready;
  std::deque<ScoredToken> heldTokens;
  /// Of the text that has been released.
  size_t characters = 0;
  size_t calls = 0;
  size_t echoedTokens = 0;
  size_t generated = 0;
  size_t reused = 0;
  /// A stream has sent the start of one.
  bool hasBrokenCall = false;
  bool finished = false;
};

} // namespace ingot::serve
