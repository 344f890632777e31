// The JSON that clients get. An answer is written as text, piece by piece: as a
// tree of values, its log-probabilities would take ten times the memory.
#pragma once

#include "runner/request/ChoiceText.h"
#include "runner/request/Refusal.h"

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
  /// What a silent stream gets, and clients skip.
  virtual std::string_view keepAliveEvent() const { return ": keep-alive\n\n"; }

  /// Whether it takes each delta as it comes even without a stream, since it may end the text
  /// itself.
  virtual bool watchesText() const { return false; }
  virtual bool hasEnded() const { return false; }
};

/// As a JSON string. What an error quotes, or a token, need not be valid UTF-8.
std::string literal(std::string_view text);
/// Whether that keeps every byte.
bool isUtf8(std::string_view text);
/// Such as "chatcmpl-1f0c...".
std::string randomId(std::string_view prefix);

} // namespace ingot::serve
