// The JSON that clients get, in OpenAI's forms. An answer is written as text, piece by piece: as a
// tree of values, its log-probabilities would take ten times the memory.
#pragma once

#include "runner/request/ChoiceText.h"
#include "runner/request/Refusal.h"
#include "runner/request/RequestMemory.h"

#include <utility>

namespace ingot::serve {

struct Usage {
  size_t promptTokens = 0;
  size_t reusedTokens = 0;
  size_t newTokens = 0;
  size_t reasoningTokens = 0;
};

/// Collects text, and passes it on whenever there is much of it.
class Output {
public:
  explicit Output(std::function<void(std::string_view)> overflow) : overflow(std::move(overflow)) {}

  Output &operator<<(std::string_view text) {
    pending += text;
    if (pending.size() >= size_t{128} << 10)
      overflow(take());
    return *this;
  }
  Output &operator<<(size_t number) { return *this << std::to_string(number); }

  std::string take() { return std::exchange(pending, {}); }

private:
  std::function<void(std::string_view)> overflow;
  std::string pending;
};

/// Writes the answer to one completion, either whole or as the events of a stream.
class Response {
public:
  virtual ~Response() = default;

  virtual void whole(std::span<const Delta> choices, const Usage &usage) = 0;

  virtual void firstEvents() = 0;
  virtual void deltaEvent(size_t choice, const Delta &delta) = 0;
  virtual void lastEvents(const Usage &usage) = 0;
  /// Takes the place of the last events.
  virtual void fail(const Refusal &refusal) = 0;
};

/// For /v1/completions and /v1/chat/completions.
std::unique_ptr<Response> makeChoicesResponse(const Completion &completion,
                                              const ServedModel &served, Output &out);
/// For /v1/responses.
std::unique_ptr<Response> makeItemsResponse(const Completion &completion, const ServedModel &served,
                                            Account &account, Output &out);

/// As a JSON string. What an error quotes, or a token, need not be valid UTF-8.
std::string literal(std::string_view text);
/// Such as "chatcmpl-1f0c...".
std::string randomId(std::string_view prefix);

std::string errorJson(const Refusal &refusal);
std::string modelJson(const ServedModel &served, int64_t created);

} // namespace ingot::serve
