#include "runtime/grammar/Grammar.h"

#include "runtime/grammar/Escapes.h"
#include "runtime/grammar/FormRules.h"
#include "runtime/grammar/Rules.h"
#include "runtime/grammar/Utf8State.h"
#include "runtime/support/Failures.h"
#include "runtime/support/Limits.h"

#include <list>
#include <mutex>

namespace ingot {
namespace {

using grammar::Escapes;
using grammar::Utf8State;

/// What all grammars of one model share.
struct Vocabulary {
  xgrammar::TokenizerInfo info;
  /// The tokens that are not whole characters.
  std::vector<int32_t> fragments;
  /// Those that could begin an escape, and those that could go on with one.
  std::vector<int32_t> escapeStarts;
  std::vector<int32_t> escapeRests;
};

class XMatcher final : public Matcher {
public:
  XMatcher(const xgrammar::CompiledGrammar &compiled, std::shared_ptr<const Vocabulary> shared,
           bool countsCharacters)
      : vocabulary(std::move(shared)), matcher(compiled), countsCharacters(countsCharacters),
        mask(xgrammar::GetBitmaskSize(vocabulary->info.GetVocabSize())) {}

  std::span<const uint32_t> allowed() override {
    int64_t words = std::ssize(mask);
    DLTensor tensor{.data = mask.data(),
                    .device = {kDLCPU, 0},
                    .ndim = 1,
                    .dtype = xgrammar::GetBitmaskDLType(),
                    .shape = &words};
    if (escapes.isOpen())
      std::ranges::fill(mask, 0);
    else
      matcher.FillNextTokenBitmask(&tensor);
    if (countsCharacters)
      for (const int32_t id : escapes.isOpen() ? vocabulary->escapeRests : vocabulary->escapeStarts)
        if (const uint32_t bit = 1U << id % 32;
            (mask[id / 32] & bit) == 0 && escapes.allows(pieceOf(id)))
          mask[id / 32] |= bit;
    // XGrammar lets some invalid UTF-8 pass for one character, which would be decoded as several.
    for (const int32_t id : vocabulary->fragments)
      if (const uint32_t bit = 1U << id % 32; (mask[id / 32] & bit) != 0 && !textAfter(id))
        mask[id / 32] &= ~bit;
    return mask;
  }

  void accept(int32_t token) override {
    const bool isPlain = !escapes.isOpen() && matcher.AcceptToken(token);
    if (!isPlain && !(countsCharacters && escapes.accept(pieceOf(token))))
      throw GrammarFault();
    text = textAfter(token).value_or(Utf8State());
  }

  bool isComplete() const override { return matcher.IsCompleted(); }

private:
  std::string_view pieceOf(int32_t id) const { return vocabulary->info.GetDecodedVocab()[id]; }
  std::optional<Utf8State> textAfter(int32_t id) const { return text.after(pieceOf(id)); }

  std::shared_ptr<const Vocabulary> vocabulary;
  xgrammar::GrammarMatcher matcher;
  const bool countsCharacters;
  Escapes escapes{matcher};
  Utf8State text;
  std::vector<uint32_t> mask;
};

class XGrammar final : public Grammar {
public:
  XGrammar(xgrammar::CompiledGrammar compiled, std::shared_ptr<const Vocabulary> vocabulary,
           bool countsCharacters)
      : compiled(std::move(compiled)), vocabulary(std::move(vocabulary)),
        countsCharacters(countsCharacters) {}

  std::unique_ptr<Matcher> start() const override {
    return std::make_unique<XMatcher>(compiled, vocabulary, countsCharacters);
  }

  /// It grows with each mask that is made.
  size_t bytes() const { return compiled.MemorySizeBytes(); }

private:
  xgrammar::CompiledGrammar compiled;
  std::shared_ptr<const Vocabulary> vocabulary;
  bool countsCharacters;
};

/// The latest grammars, by their rules. XGrammar keeps none that grow after they are compiled.
class GrammarCache {
public:
  /// Null if there is none.
  std::shared_ptr<const XGrammar> find(const std::string &rules) {
    const std::scoped_lock lock(mutex);
    const auto found = std::ranges::find(entries, rules, &Entry::rules);
    if (found == entries.end())
      return nullptr;
    entries.splice(entries.begin(), entries, found);
    std::shared_ptr<const XGrammar> grammar = found->grammar;
    trim();
    return grammar;
  }

  void add(const std::string &rules, std::shared_ptr<const XGrammar> grammar) {
    const std::scoped_lock lock(mutex);
    entries.push_front({rules, std::move(grammar)});
    trim();
  }

private:
  /// Each is measured again whenever one is asked for.
  static constexpr size_t MostEntries = 64;

  struct Entry {
    std::string rules;
    std::shared_ptr<const XGrammar> grammar;
  };

  void trim() {
    size_t bytes = 0;
    size_t count = 0;
    std::erase_if(entries, [&](const Entry &entry) {
      bytes += entry.rules.size() + entry.grammar->bytes();
      return ++count > MostEntries || bytes > limits::MaxGrammarCacheBytes;
    });
  }

  std::mutex mutex;
  std::list<Entry> entries;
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
  std::vector<int32_t> escapeStarts;
  std::vector<int32_t> escapeRests;
  for (int32_t id = 0; id < std::ssize(pieces); ++id) {
    if (isMarker(tokenizer, id)) {
      pieces[id] = concat('\xFF', grammar::MarkerSign, id, '\xFF');
      continue;
    }
    pieces[id] = tokenizer.piece(id);
    if (const auto end = Utf8State().after(pieces[id]); !end || end->missing != 0)
      fragments.push_back(id);
    if (std::ranges::count(stopIds, id) != 0)
      continue;
    if (Escapes::begins(pieces[id]))
      escapeStarts.push_back(id);
    if (Escapes::continues(pieces[id]))
      escapeRests.push_back(id);
  }
  return {{pieces, xgrammar::VocabType::RAW, size, stopIds},
          std::move(fragments),
          std::move(escapeStarts),
          std::move(escapeRests)};
}

} // namespace

struct GrammarCompiler::State {
  void prepare() {
    const std::scoped_lock lock(mutex);
    if (compiler)
      return;
    vocabulary = std::make_shared<Vocabulary>(vocabularyOf(tokenizer, vocabSize, stopIds));
    // A mask costs a walk over the vocabulary, and a reply visits few of a large grammar's states.
    // So each is made when it is first needed.
    compiler.emplace(vocabulary->info, /*max_threads=*/1, /*cache_enabled=*/true,
                     limits::MaxGrammarCacheBytes, /*enable_dynamic_compilation=*/true);
  }

  Tokenizer tokenizer;
  uint32_t vocabSize;
  std::vector<int32_t> stopIds;
  std::mutex mutex;
  std::shared_ptr<const Vocabulary> vocabulary;
  std::optional<xgrammar::GrammarCompiler> compiler;
  GrammarCache cache;
};

GrammarCompiler::GrammarCompiler(const Tokenizer &tokenizer, uint32_t vocabSize,
                                 std::vector<int32_t> stopIds)
    : state(new State{tokenizer, vocabSize, std::move(stopIds)}) {}

std::shared_ptr<const Grammar> GrammarCompiler::compile(const Form &form) const {
  return refusingAs<InvalidArgument>([&] {
    const grammar::Ebnf rules = grammar::ebnfOf(form);
    std::shared_ptr<const XGrammar> grammar = state->cache.find(rules.text);
    if (!grammar) {
      state->prepare();
      grammar = std::make_shared<XGrammar>(state->compiler->CompileGrammar(rules.text),
                                           state->vocabulary, rules.countsCharacters);
      state->cache.add(rules.text, grammar);
    }
    return grammar;
  });
}

} // namespace ingot
