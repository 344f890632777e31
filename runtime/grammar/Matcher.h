// What the engine asks of a grammar.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <span>

namespace ingot {

/// A reply cannot go on within its grammar.
class GrammarFault : public std::exception {};

/// Follows one reply.
class Matcher {
public:
  virtual ~Matcher() = default;

  /// A bit for each token, set if it may come next; valid until the next call. The model's stop
  /// tokens are allowed once the reply is complete.
  virtual std::span<const uint32_t> allowed() = 0;
  /// It must not be a stop token. Throws GrammarFault if it is not allowed.
  virtual void accept(int32_t token) = 0;
  virtual bool isComplete() const = 0;
};

/// A form, compiled for one vocabulary. Any number of threads may share it.
class Grammar {
public:
  virtual ~Grammar() = default;
  virtual std::unique_ptr<Matcher> start() const = 0;
};

} // namespace ingot
