#include "runner/Api.h"
#include "runner/FrontendFlags.h"
#include "runner/Modes.h"

#include <iostream>

using namespace ingot;
using namespace ingot::runner;

namespace {

constexpr int Refused = 2;

struct Options {
  std::string modelPath;
  std::string mode = "generate";
  FrontendOptions common;
  LogitsOptions logits;
  BenchOptions bench;
  uint32_t ignored = 0;
};

void addFlags(CLI::App &app, Options &options) {
  app.set_version_flag("--version", ingot_version());
  app.add_option("model", options.modelPath, "A .so that `ingot export` made")->required();
  app.add_option("-m,--mode", options.mode)
      ->transform(
          CLI::IsMember({"generate", "chat", "tokenize", "logits", "bench"}, CLI::ignore_case))
      ->capture_default_str();
  app.add_option("-z,--tokenizer-path", options.common.tokenizerPath, "Default: the model's own");
  app.add_option("--variant", options.common.variant, "The code to run; default: the best");
  app.add_flag("--profile", options.common.profile, "Print time, GB/s and GMAC/s per stage");
  addPromptFlags(app, options.common);
  addChatFlags(app, options.common);
  addSamplingFlags(app, options.common);
  addCount(app, "-v", options.ignored, "Ignored: the model knows its vocabulary");
  addCount(app, "-l", options.ignored, "Ignored: the model knows its Llama version");

  app.option_defaults()->group("For -m logits");
  app.add_option("--tokens", options.logits.tokensPath, "A file of ids, separated by white space");
  app.add_option("-o,--output", options.logits.outputPath, "Gets float32 [tokens, vocab] as .npy");
  addCount(app, "--batch-size", options.logits.batchSize, "Tokens in a step; for bench too", 1U);

  app.option_defaults()->group("For -m bench");
  addCount(app, "--prompt-tokens", options.bench.promptTokens, "Default: 512; 0 skips prefill");
  addCount(app, "--new-tokens", options.bench.newTokens, "Default: 64; 0 skips decode");
  addCount(app, "--depth", options.bench.depth, "Tokens already in the context; default: 0");
  addCount(app, "--repeat", options.bench.repeat, "Default: 5", 1U);
  app.add_flag("--json", options.bench.json, "Print JSON");
}

void printIds(const IngotModel &model, const FrontendOptions &options) {
  std::string line;
  for (const int32_t id : tokenizePrompt(model, promptText(options)))
    line.append(line.empty() ? "" : " ").append(std::to_string(id));
  print(line + '\n');
}

int run(int argc, char **argv) {
  Options options;
  CLI::App app("Runs a model that `ingot export` made.", "ingot-run");
  addFlags(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    fail(error.what(), "; --help lists the flags");
  }
  options.bench.batchSize = options.logits.batchSize;

  const ModelHandle model = openModel(options.modelPath, options.common);
  if (options.mode == "generate")
    generate(*model, options.common);
  else if (options.mode == "chat")
    chat(*model, options.common);
  else if (options.mode == "tokenize")
    printIds(*model, options.common);
  else if (options.mode == "logits")
    writeLogits(*model, options.common, options.logits);
  else
    bench(*model, options.common, options.bench);
  return 0;
}

} // namespace

int main(int argc, char **argv) {
  try {
    return run(argc, argv);
  } catch (const std::bad_alloc &) {
    std::cerr << "error: out of memory\n";
  } catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return Refused;
}
