// Grammar.h for a build without XGrammar.
#include "runtime/grammar/Grammar.h"
#include "runtime/support/Failures.h"

namespace ingot {

// NOLINTNEXTLINE(performance-unnecessary-value-param)
GrammarCompiler::GrammarCompiler(const Tokenizer &, uint32_t, std::vector<int32_t>) {}

std::shared_ptr<const Grammar> GrammarCompiler::compile(const Form &) const {
  failAs<Unsupported>("this build of Ingot cannot constrain replies: it was made without XGrammar");
}

} // namespace ingot
