// Constrains a reply to a Form, token by token. docs/schemas.md says what a schema may hold.
#pragma once

#include "runtime/grammar/Form.h"
#include "runtime/text/Tokenizer.h"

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

/// Safe to use from several threads at once.
class GrammarCompiler {
public:
  /// `vocabSize` is the model's, which may be padded. Nothing is read before the first `compile`.
  GrammarCompiler(const Tokenizer &tokenizer, uint32_t vocabSize, std::vector<int32_t> stopIds);

  /// May take seconds, unless the form was compiled lately. Fails, naming the keyword, if a schema
  /// cannot be enforced.
  std::shared_ptr<const Grammar> compile(const Form &form) const;

private:
  struct State;
  std::shared_ptr<State> state;
};

} // namespace ingot
