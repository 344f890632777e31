#include "runner/terminal/Prompt.h"
#include "runner/terminal/Reply.h"
#include "runner/terminal/ReplyPrinter.h"

#include <algorithm>
#include <chrono>

namespace ingot::runner {
namespace {

/// Times the prompt, which ends with the first new token, apart from the tokens after that.
class Stopwatch {
public:
  void countToken() {
    last = Clock::now();
    if (tokens++ == 0)
      first = last;
  }

  void report(size_t promptTokens) {
    if (tokens == 0)
      first = Clock::now();
    const double promptSeconds = Seconds(first - start).count();
    std::fprintf(stderr, "prompt: %zu tokens in %.1f ms; new tokens: %zu\n", promptTokens,
                 promptSeconds * 1e3, tokens);
    std::fprintf(stderr, "achieved tok/s: %f\n",
                 tokens > 1 ? static_cast<double>(tokens - 1) / Seconds(last - first).count()
                            : 1 / promptSeconds);
  }

private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  Clock::time_point start = Clock::now();
  Clock::time_point first;
  Clock::time_point last;
  size_t tokens = 0;
};

void generateOne(const IngotModel &model, const FrontendOptions &options, const std::string &text,
                 const IngotGrammar *grammar) {
  const std::vector<int32_t> prompt = tokenizePrompt(model, text);
  Session session(model, options);
  IngotRequestOptions request = samplingOf(model, options);
  request.max_new_tokens =
      std::min(replyLimit(options), newTokensWithin(stepLimit(options, session), prompt.size()));
  request.grammar = grammar;
  session.loadPromptCache();
  session.submit(prompt, request);
  announceSampling(options, request);

  ReplyPrinter printer(model, options, nullptr, prompt);
  print(text);
  Stopwatch stopwatch;
  const IngotEvent ending = session.finish(
      [&](const IngotEvent &event) {
        stopwatch.countToken();
        printer.push(event);
      },
      [&] { return printer.hasStopped(); });
  printer.finish();
  session.savePromptCache(prompt);

  if (grammar && ending.finish_reason == INGOT_FINISH_LENGTH)
    note("stopped: the JSON was cut at ", request.max_new_tokens, " tokens; see --max-new-tokens");
  if (ending.finish_reason == INGOT_FINISH_CONTEXT)
    note("stopped: the context of ", session.info().max_positions, " positions is full");
  const bool isNamed =
      request.speculate != INGOT_SPECULATE_OFF && request.speculate != INGOT_SPECULATE_AUTO;
  if ((isNamed || infoOf(model).has_draft) && ending.kind == INGOT_EVENT_FINISHED)
    note("speculation: ", ending.accepted_tokens, " of ", ending.drafted_tokens,
         " drafted tokens accepted");
  session.reportProfile();
  stopwatch.report(prompt.size());
}

} // namespace

void generate(const IngotModel &model, const FrontendOptions &options) {
  const std::string text = promptText(options);
  Handle<IngotGrammar> grammar(nullptr, ingot_grammar_destroy);
  if (const std::string schema = readJson(options.schemaPath); !schema.empty())
    grammar = create(ingot_grammar_destroy, ingot_grammar_from_schema, &model, schema.data(),
                     schema.size());
  FrontendOptions next = options;
  for (uint32_t sample = 0; sample < options.samples; ++sample) {
    generateOne(model, next, text, grammar.get());
    if (next.seed)
      ++*next.seed;
  }
}

} // namespace ingot::runner
