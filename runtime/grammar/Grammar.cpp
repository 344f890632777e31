#include "runtime/grammar/Grammar.h"

#include "runtime/grammar/FormRules.h"
#include "runtime/grammar/Utf8State.h"
#include "runtime/support/Failures.h"
#include "runtime/support/Limits.h"

#include <xgrammar/xgrammar.h>

#include <mutex>

namespace ingot {
namespace {

using grammar::Utf8State;

/// What all grammars of one model share.
struct Vocabulary {
  xgrammar::TokenizerInfo info;
  /// The tokens that are not whole characters.
  std::vector<int32_t> fragments;
};

class XMatcher final : public Matcher {
public:
  XMatcher(const xgrammar::CompiledGrammar &compiled, std::shared_ptr<const Vocabulary> shared)
      : vocabulary(std::move(shared)), matcher(compiled),
        mask(xgrammar::GetBitmaskSize(vocabulary->info.GetVocabSize())) {}

  std::span<const uint32_t> allowed() override {
    int64_t words = std::ssize(mask);
    DLTensor tensor{.data = mask.data(),
                    .device = {kDLCPU, 0},
                    .ndim = 1,
                    .dtype = xgrammar::GetBitmaskDLType(),
                    .shape = &words};
    matcher.FillNextTokenBitmask(&tensor);
    // XGrammar lets some invalid UTF-8 pass for one character, which would be decoded as several.
    for (const int32_t id : vocabulary->fragments)
      if (const uint32_t bit = 1U << id % 32; (mask[id / 32] & bit) != 0 && !textAfter(id))
        mask[id / 32] &= ~bit;
    return mask;
  }

  void accept(int32_t token) override {
    if (!matcher.AcceptToken(token))
      throw GrammarFault();
    text = textAfter(token).value_or(Utf8State());
  }

  bool isComplete() const override { return matcher.IsCompleted(); }

private:
  std::optional<Utf8State> textAfter(int32_t id) const {
    return text.after(vocabulary->info.GetDecodedVocab()[id]);
  }

  std::shared_ptr<const Vocabulary> vocabulary;
  xgrammar::GrammarMatcher matcher;
  Utf8State text;
  std::vector<uint32_t> mask;
};

class XGrammar final : public Grammar {
public:
  XGrammar(xgrammar::CompiledGrammar compiled, std::shared_ptr<const Vocabulary> vocabulary)
      : compiled(std::move(compiled)), vocabulary(std::move(vocabulary)) {}

  std::unique_ptr<Matcher> start() const override {
    return std::make_unique<XMatcher>(compiled, vocabulary);
  }

private:
  xgrammar::CompiledGrammar compiled;
  std::shared_ptr<const Vocabulary> vocabulary;
};

/// Tokens such as <think> and [TOOL_CALLS] give a reply its structure, so they are never text.
bool isMarker(const Tokenizer &tokenizer, int32_t id) {
  const std::string_view piece = tokenizer.piece(id);
  return tokenizer.isControl(id) || ((piece.starts_with('<') || piece.starts_with('[')) &&
                                     piece.size() > 2 && tokenizer.findAddedToken(piece) == id);
}

Vocabulary vocabularyOf(const Tokenizer &tokenizer, uint32_t size,
                        const std::vector<int32_t> &stopIds) {
  std::vector<std::string> pieces(size);
  std::vector<int32_t> fragments;
  for (int32_t id = 0; id < std::ssize(pieces); ++id) {
    if (isMarker(tokenizer, id)) {
      pieces[id] = concat('\xFF', grammar::MarkerSign, id, '\xFF');
      continue;
    }
    pieces[id] = tokenizer.piece(id);
    if (const auto end = Utf8State().after(pieces[id]); !end || end->missing != 0)
      fragments.push_back(id);
  }
  return {{pieces, xgrammar::VocabType::RAW, size, stopIds}, std::move(fragments)};
}

} // namespace

struct GrammarCompiler::State {
  void prepare() {
    const std::scoped_lock lock(mutex);
    if (compiler)
      return;
    vocabulary = std::make_shared<Vocabulary>(vocabularyOf(tokenizer, vocabSize, stopIds));
    compiler.emplace(vocabulary->info, /*max_threads=*/1, /*cache_enabled=*/true,
                     limits::MaxGrammarCacheBytes);
  }

  Tokenizer tokenizer;
  uint32_t vocabSize;
  std::vector<int32_t> stopIds;
  std::mutex mutex;
  std::shared_ptr<const Vocabulary> vocabulary;
  std::optional<xgrammar::GrammarCompiler> compiler;
};

GrammarCompiler::GrammarCompiler(const Tokenizer &tokenizer, uint32_t vocabSize,
                                 std::vector<int32_t> stopIds)
    : state(new State{tokenizer, vocabSize, std::move(stopIds)}) {}

std::shared_ptr<const Grammar> GrammarCompiler::compile(const Form &form) const {
  return refusingAs<InvalidArgument>([&] {
    const std::string rules = grammar::ebnfOf(form);
    state->prepare();
    return std::make_shared<XGrammar>(state->compiler->CompileGrammar(rules), state->vocabulary);
  });
}

} // namespace ingot
