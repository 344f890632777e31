#include "runner/Api.h"
#include "runner/terminal/Modes.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <chrono>
#include <random>

namespace ingot::runner {
namespace {

/// Times requests of random tokens that all start from the same cached context.
class Benchmark {
public:
  Benchmark(Session &session, uint32_t vocabSize, uint32_t depth)
      : session(session), vocabSize(vocabSize), depth(depth) {
    if (depth == 0)
      return;
    appendRandom(depth);
    session.submit(tokens, {.max_new_tokens = 1});
    session.finish();
  }

  /// Tokens per second of each run after the first, which warms up. A run feeds a prompt and then
  /// each new token but the last, so `promptTokens + newTokens - 1` in all.
  std::vector<double> measure(uint32_t promptTokens, uint32_t newTokens, uint32_t repeat) {
    std::vector<double> rates;
    if (promptTokens == 0 || newTokens == 0)
      return rates;
    run(promptTokens, std::min(newTokens, WarmUpTokens));
    while (rates.size() < repeat)
      rates.push_back((promptTokens + newTokens - 1) / run(promptTokens, newTokens));
    return rates;
  }

private:
  static constexpr uint32_t WarmUpTokens = 4;

  void appendRandom(size_t count) {
    for (; count > 0; --count)
      tokens.push_back(static_cast<int32_t>(random() % vocabSize));
  }

  double run(uint32_t promptTokens, uint32_t newTokens) {
    tokens.resize(depth);
    // Differing from the last run at once leaves exactly the depth to be found in the cache.
    tokens.push_back(static_cast<int32_t>(++runs % vocabSize));
    appendRandom(promptTokens - 1);
    const auto start = std::chrono::steady_clock::now();
    // No token comes twice: the same one would find its experts in the CPU's caches.
    session.submit(tokens, {.flags = INGOT_REQUEST_IGNORE_STOP,
                            .max_new_tokens = newTokens,
                            .presence_penalty = 1e4F});
    const uint32_t reused = session.finish().reused_tokens;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (reused != depth)
      fail("a run began with ", reused, " tokens in the cache instead of ", depth);
    return elapsed.count();
  }

  Session &session;
  uint32_t vocabSize;
  uint32_t depth;
  uint32_t runs = 0;
  std::minstd_rand random;
  std::vector<int32_t> tokens;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string jsonFields(std::string_view part, const std::vector<double> &rates) {

  return concat('"', part, "_tokens_per_s\": ", rates.empty() ? "null" : concat(median(rates)),
                ", \"", part, "_runs\": [", listed(rates), "]");
}

std::string textLine(std::string_view part, const std::vector<double> &rates) {
  return rates.empty() ? "" : concat(part, "_tokens_per_s: ", median(rates), '\n');
}

} // namespace

void bench(const IngotModel &model, const FrontendOptions &common, const BenchOptions &options) {
  Session session(model, common, options.batchSize);
  const IngotEngineInfo engine = session.info();
  const bool promptIsLonger = options.promptTokens > options.newTokens;
  const uint64_t longest = promptIsLonger ? options.promptTokens : options.newTokens;
  if (options.depth + longest > engine.max_positions)
    fail("--depth ", options.depth, " and ", promptIsLonger ? "--prompt-tokens " : "--new-tokens ",
         longest, " need ", options.depth + longest, " positions, but the model's context holds ",
         engine.max_positions);

  Benchmark benchmark(session, infoOf(model).vocab_size, options.depth);
  const std::vector<double> prefill = benchmark.measure(options.promptTokens, 1, options.repeat);
  const std::vector<double> decode = benchmark.measure(1, options.newTokens, options.repeat);
  if (options.json)
    print(concat("{", jsonFields("prefill", prefill), ", ", jsonFields("decode", decode),
                 ", \"prompt_tokens\": ", options.promptTokens,
                 ", \"new_tokens\": ", options.newTokens, ", \"depth\": ", options.depth,
                 ", \"threads\": ", engine.threads, ", \"variant\": \"", infoOf(model).variant,
                 "\"}\n"));
  else
    print(textLine("prefill", prefill) + textLine("decode", decode));
  session.reportProfile();
}

} // namespace ingot::runner
