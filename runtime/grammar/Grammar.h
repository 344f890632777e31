// Constrains a reply to a Form, token by token. docs/schemas.md says what a schema may hold.
#pragma once

#include "runtime/grammar/Form.h"
#include "runtime/grammar/Matcher.h"
#include "runtime/text/Tokenizer.h"

namespace ingot {

/// Safe to use from several threads at once.
class GrammarCompiler {
public:
  /// `vocabSize` is the model's, which may be padded. Nothing is read before the first `compile`.
  GrammarCompiler(const Tokenizer &tokenizer, uint32_t vocabSize, std::vector<int32_t> stopIds);

  /// May take a second or two, unless the form was compiled lately. Fails, naming the keyword, if a
  /// schema cannot be enforced.
  std::shared_ptr<const Grammar> compile(const Form &form) const;

private:
  struct State;
  std::shared_ptr<State> state;
};

} // namespace ingot
