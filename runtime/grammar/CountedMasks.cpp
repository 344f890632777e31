// After each new mask, XGrammar walks the whole grammar to see whether the mask is that of a
// counted class of characters. That takes many times longer than most masks do, and only a rule
// that is one class can be such. So cmake/XGrammar.cmake leads the call here, where the rule is
// looked at first. NOLINTBEGIN(misc-use-internal-linkage): XGrammar's own header declares it under
// this name.
#include <compiled_grammar_impl.h>
#include <grammar_impl.h>

#include <algorithm>

namespace xgrammar {

void populateIfCounted(const Grammar &grammar, const TokenizerInfo &vocabulary,
                       decltype(CompiledGrammar::Impl::adaptive_token_mask_cache) *masks) {
  using Type = Grammar::Impl::GrammarExprType;
  const auto isOneClass = [&](const auto &entry) {
    auto body = grammar->GetGrammarExpr(grammar->GetRule(entry.first.rule_id).body_expr_id);
    while ((body.type == Type::kChoices || body.type == Type::kSequence) && body.size() == 1)
      body = grammar->GetGrammarExpr(body[0]);
    return body.type == Type::kCharacterClass;
  };
  if (std::ranges::any_of(*masks, isOneClass))
    PopulateRepeatInteriorBitsets(grammar, vocabulary, masks);
}

} // namespace xgrammar
// NOLINTEND(misc-use-internal-linkage)
