// `ingot eval`: perplexity, of the eager model or of an export.
#include "compiler/diff/Logits.h"
#include "compiler/tools/Commands.h"
#include "runner/Api.h"
#include "runner/FrontendFlags.h"
#include "runtime/support/MappedFile.h"
#include "runtime/support/TokenIds.h"

#include <cmath>

namespace ingot::tools {
namespace {

/// torchchat's.
constexpr uint32_t DefaultWindow = 2048;

struct EvalFlags {
  RunFlags model;
  std::string textPath;
  std::string tokensPath;
  std::optional<uint32_t> window;
  runner::FrontendOptions frontend;
  bool json = false;
};

struct Score {
  size_t tokens = 0;
  size_t windows = 0;
  double loss = 0; ///< Summed, in nats.
};

/// Predicts each of `ids` but the first once. Every window after the first starts with `lead`.
Score scoreWindows(runner::Session &session, std::span<const int32_t> ids,
                   std::span<const int32_t> lead, size_t window, size_t vocabSize) {
  Score score;
  for (; score.tokens + 1 < ids.size(); ++score.windows) {
    const size_t skipped = score.windows == 0 ? 0 : lead.size();
    const auto fresh =
        ids.subspan(score.tokens, std::min(window - skipped, ids.size() - 1 - score.tokens));
    std::vector<int32_t> input(lead.begin(), lead.begin() + static_cast<int64_t>(skipped));
    input.insert(input.end(), fresh.begin(), fresh.end());
    session.submit(input, {.flags = INGOT_REQUEST_SCORE});
    session.finish([&](const IngotEvent &event) {
      if (event.position < skipped)
        return;
      const diff::Logits logits(event.logits, vocabSize);
      if (!diff::isFinite(logits))
        fail("the logits after token ", score.tokens, " are not finite; `ingot diff` finds where");
      score.loss += diff::logSumExp(logits) - logits[ids[++score.tokens]];
    });
  }
  return score;
}

void evaluate(const IngotModel &model, const EvalFlags &flags, const std::string &text,
              std::vector<int32_t> ids) {
  const IngotModelInfo info = runner::infoOf(model);
  const uint32_t window = flags.window.value_or(std::min(DefaultWindow, info.context_length));
  if (window > info.context_length)
    fail("--max-seq-length ", window, " is more than the model's context of ", info.context_length,
         " positions");
  std::vector<int32_t> lead;
  if (!flags.textPath.empty()) {
    ids = runner::tokenizePrompt(model, text);
    if (window > 1)
      lead = runner::tokenizePrompt(model, "");
  }
  const std::string origin = flags.textPath + flags.tokensPath;
  if (ids.size() < 2)
    fail(origin, " gives ", ids.size(), " tokens, and perplexity needs at least 2");
  for (const int32_t id : ids)
    if (id < 0 || std::cmp_greater_equal(id, info.vocab_size))
      fail(origin, " gives the token ", id, ", but the vocabulary has ", info.vocab_size);

  runner::Session session(model, flags.frontend);
  const Score score = scoreWindows(session, ids, lead, window, info.vocab_size);
  const double loss = score.loss / static_cast<double>(score.tokens);
  // JSON has no infinity.
  const double perplexity = std::min(std::exp(loss), 1e308);
  if (flags.json)
    runner::print(concat(std::setprecision(9), "{\"perplexity\": ", perplexity, ", \"mean_nll\": ",
                         loss, ", \"tokens\": ", score.tokens, ", \"windows\": ", score.windows,
                         ", \"max_seq_length\": ", window, "}\n"));
  else
    runner::print(concat("perplexity ", perplexity, " over ", score.tokens, " tokens, in ",
                         score.windows, score.windows == 1 ? " window" : " windows", " of up to ",
                         window, "\n"));
}

void run(EvalFlags &flags) {
  if (flags.textPath.empty() && flags.tokensPath.empty())
    fail("name the text to score with --text-file, or its ids with --tokens");
  // A mistyped path should not have to wait for a download.
  const std::string text = flags.textPath.empty() ? "" : readTextFile(flags.textPath);
  const auto ids = flags.tokensPath.empty() ? std::vector<int32_t>() : readIds(flags.tokensPath);
  evaluate(*flags.model.open(flags.frontend, "cpu"), flags, text, ids);
}

} // namespace

void addEvalCommand(CLI::App &app) {
  const auto flags = std::make_shared<EvalFlags>();
  CLI::App &command = *app.add_subcommand("eval", "Measure perplexity, in eager or by a .so");
  flags->model.addTo(command, flags->frontend);
  CLI::Option *text = command.add_option("--text-file", flags->textPath, "The text to score");
  command.add_option("--tokens", flags->tokensPath, "A file of ids, separated by white space")
      ->excludes(text);
  runner::addCount(command, "--max-seq-length", flags->window,
                   "Positions in a window; default: 2048, or the context if that is shorter", 1U);
  runner::addCount(command, "--threads", flags->frontend.threads,
                   "Default: the cores that this process may use");
  command.add_flag("--json", flags->json, "Print JSON");
  command.footer("Example:\n  ingot eval --dso-path model.so --text-file text.txt");
  command.callback([flags] { run(*flags); });
}

} // namespace ingot::tools
