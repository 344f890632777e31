// What a client asks for, in whichever protocol, and what the engine makes of it.
#pragma once

#include "runner/Api.h"

#include <optional>
#include <string>
#include <vector>

namespace ingot::serve {

class Output;
class Response;

struct ServedModel {
  const IngotModel &model;
  std::string name;
  IngotModelInfo info;
  /// Of a prompt and its completion together.
  uint32_t maxTokens;
};

struct Prompt {
  std::vector<int32_t> tokens;
  /// If it was given as text and is to be echoed.
  std::optional<std::string> text;
  uint32_t newTokens;
  /// Of a chat, or of a text to embed or score, which may have more to it than its ids.
  std::shared_ptr<IngotTokens> input;
};

/// A request for `choicesPerPrompt` continuations of each prompt.
struct Completion {
  /// The field that a refusal of the prompts names.
  std::string promptField;
  std::vector<Prompt> prompts;
  size_t choicesPerPrompt = 1;
  IngotRequestOptions sampling{};
  std::vector<IngotLogitBias> biases;
  std::vector<std::string> stops;
  /// If log-probabilities are wanted, how many of the likeliest tokens come with each.
  std::optional<size_t> topLogprobs;
  bool echo = false;
  bool stream = false;
  /// As IngotReplyOptions has them.
  uint32_t replyFlags = 0;
  bool isChat = false;
  /// What the prompt of a chat was rendered from, until there are parsers.
  std::shared_ptr<IngotChat> chat;
  /// One for the reply of each choice. Only the connection's thread uses them.
  std::vector<runner::Handle<IngotReply>> parsers;
  /// What `sampling` points to.
  std::shared_ptr<IngotGrammar> grammar;
  /// The field that gave the schema of the answer, if one did.
  std::string schemaField;
  /// Empty for any JSON object.
  std::string schema;
  /// Makes what writes the answer in the client's protocol.
  std::function<std::unique_ptr<Response>(const Completion &, const ServedModel &, Output &)>
      respond;

  size_t choices() const { return prompts.size() * choicesPerPrompt; }
  const Prompt &promptOf(size_t choice) const { return prompts[choice / choicesPerPrompt]; }
  bool scoresPrompts() const { return echo && topLogprobs; }
};

struct TokenScore {
  int32_t token;
  /// Nothing predicts the first token of a prompt.
  std::optional<float> logprob;
};

struct ScoredToken : TokenScore {
  std::vector<TokenScore> likeliest;
  /// Where its text starts in the choice's, in characters.
  size_t offset = 0;
};

/// News of one choice.
struct Update {
  /// The kinds from Stopped on end the choice.
  enum Kind { PromptToken, NewToken, Stopped, OutOfTokens };

  size_t choice;
  Kind kind;
  /// For Stopped, the stop token.
  ScoredToken scored;
  uint32_t reusedTokens = 0;
};

} // namespace ingot::serve
