// What a client asks for, and what the engine makes of it.
#pragma once

#include "runner/Api.h"

#include <optional>
#include <string>
#include <vector>

namespace ingot::serve {

struct ServedModel {
  const IngotModel &model;
  std::string name;
  /// Whether a request must use that name.
  bool insistsOnName;
  uint32_t vocabSize;
  /// Of a prompt and its completion together.
  uint32_t maxTokens;
};

struct Prompt {
  std::vector<int32_t> tokens;
  /// If it was given as text and is to be echoed.
  std::optional<std::string> text;
  uint32_t newTokens;
  /// Of a text to embed or score, which has more to it than its ids.
  std::shared_ptr<IngotTokens> input;

  size_t textBytes() const { return text ? text->size() : 0; }
};

/// Of the routes /v1/completions, /v1/chat/completions and /v1/responses.
enum class Protocol { Text, Chat, Responses };

/// A request for `choicesPerPrompt` continuations of each prompt.
struct Completion {
  Protocol protocol = Protocol::Text;
  std::vector<Prompt> prompts;
  size_t choicesPerPrompt = 1;
  IngotRequestOptions sampling{};
  std::vector<IngotLogitBias> biases;
  std::vector<std::string> stops;
  /// If log-probabilities are wanted, how many of the likeliest tokens come with each.
  std::optional<size_t> topLogprobs;
  bool echo = false;
  bool stream = false;
  bool streamUsage = false;
  bool showsControlTokens = false;
  /// What the prompt of a chat was rendered from, and its memory, until there are parsers.
  std::shared_ptr<IngotChat> chat;
  size_t chatBytes = 0;
  /// One for the reply of each choice. Only the connection's thread uses them.
  std::vector<runner::Handle<IngotReply>> parsers;
  /// What `sampling` points to.
  std::shared_ptr<IngotGrammar> grammar;
  /// The field that gave the schema of the answer, if one did.
  std::string schemaField;
  /// Empty for any JSON object.
  std::string schema;
  /// For /v1/responses, the members of JSON in which its answer repeats the request.
  std::string repeated;

  bool isChat() const { return protocol != Protocol::Text; }
  size_t choices() const { return prompts.size() * choicesPerPrompt; }
  const Prompt &promptOf(size_t choice) const { return prompts[choice / choicesPerPrompt]; }
  bool scoresPrompts() const { return echo && topLogprobs; }
  /// The heap's block for the likeliest tokens of one position.
  size_t likeliestBytes() const;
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

inline size_t Completion::likeliestBytes() const {
  return topLogprobs.value_or(0) == 0 ? 0 : (*topLogprobs + 3) * sizeof(TokenScore);
}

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
