#pragma once

#include "runner/terminal/ReplyPrinter.h"
#include "runner/terminal/Transcript.h"

namespace ingot::runner {

/// A chat's messages, and the model that adds to them. It reads no input.
class Conversation {
public:
  /// Announces the format and the sampling.
  Conversation(const IngotModel &model, const FrontendOptions &options);

  const Transcript &transcript() const { return history; }
  void replace(Transcript other);
  const IngotRequestOptions &currentSampling() const { return sampling; }
  /// Comes after a change to the options of sampling.
  void resample();
  /// The positions that the conversation may fill.
  uint32_t positions() const { return window; }
  /// For the next turn. Fails if the model cannot take it.
  void showImage(const std::string &path);
  /// Fails, and adds nothing, if the turn does not fit even alone.
  void addTurn(const std::string &text);
  void addResult(const Call &call, const std::string &result);
  /// Takes back all that followed the user's latest message, and moves on to the next seed.
  void takeBackReply();

  /// Prints the next reply after `label`, adds it, and returns its calls. With `canBeStopped`,
  /// Ctrl-C ends only the reply.
  std::vector<Call> reply(std::string_view label, bool canBeStopped);
  void reportProfile() const { session.reportProfile(); }

private:
  /// The system prompt and these messages, with the tools and the other options.
  Transcript shown(size_t begin, size_t end) const;
  /// The index of the user's latest message.
  size_t latestTurn() const;
  void addReply(const ReplyPrinter &printer);
  Handle<IngotTokens> fittingPrompt(IngotChat &chat);
  void explain(const IngotEvent &ending) const;

  const IngotModel &model;
  const FrontendOptions &options;
  const std::string tools;
  const std::string schema;
  Session session;
  IngotRequestOptions sampling;
  uint32_t steps;
  uint32_t window;
  Transcript history;
  /// A user's message for each image that waits for the next turn.
  Transcript waitingImages;
  /// The messages before this one no longer fit the context.
  size_t firstShown = 0;
};

} // namespace ingot::runner
