#include "runner/terminal/Command.h"

#include "runner/Api.h"
#include "runner/FrontendFlags.h"
#include "runner/Version.h"
#include "runner/batch/Batch.h"
#include "runner/terminal/Prompt.h"
#include "runner/terminal/Question.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"

namespace ingot::runner {
namespace {

/// A prompt that the mode would not read is refused, lest its answer pass for one to that prompt.
void refuseUnreadPrompts(const Command &command) {
  const std::string mode = command.mode.empty() ? "chat" : command.mode;
  const FrontendOptions &common = command.common;
  if (mode != "chat" && !common.systemPrompt.value_or("").empty())
    fail("-y is the system prompt of a chat, and -m ", mode, " would not read it; give -m chat");
  if (mode != "chat" && !(common.toolsPath + common.templateVariables).empty())
    fail("--tools and --chat-template-kwargs are for a chat, and -m ", mode,
         " would not read them; give -m chat");
  if (mode != "chat" && !common.imagePaths.empty())
    fail("--image is for a question or a chat, and -m ", mode, " would not read it");
  if (mode != "chat" && mode != "generate" && !common.schemaPath.empty())
    fail("--json-schema is for a reply, and -m ", mode, " makes none");
  if (mode != "chat" && mode != "generate" && !common.promptCachePath.empty())
    fail("--prompt-cache is for a reply, and -m ", mode, " makes none");
  if (mode != "logits" && !command.logits.tokensPath.empty())
    fail("--tokens is for -m logits, and -m ", mode, " would not read it");
  if (mode != "embed" && (command.embed.truncates || command.embed.promptName))
    fail("--truncate and --prompt-name are for -m embed, and -m ", mode, " would not read them");
  if ((mode == "logits" || mode == "bench") && (common.prompt || !common.promptPath.empty()))
    fail("-m ", mode, " would not read the prompt of -i or -f; it takes ",
         mode == "logits" ? "ids from --tokens, which -m tokenize prints"
                          : "random tokens, as many as --prompt-tokens says");
}

/// A flag that asks for something is never passed over.
void refuseUnreadFlags(const CLI::App &app, const std::string &given) {
  const std::string mode = given.empty() ? "chat" : given;
  if (app.count("--json") != 0 && !isReadInMode("--json", mode))
    fail("--json is for -m bench and -m tokenize; for a reply in JSON give --json-schema, and for "
         "answers with their details, -m batch");
  for (const char *flag : {"--prompt-tokens", "--new-tokens", "--depth", "--repeat", "--output"})
    if (app.count(flag) != 0 && !isReadInMode(flag, mode))
      fail(flag, " would not be read ", given.empty() ? "for a reply" : "by -m " + mode,
           std::string_view(flag) == "--new-tokens" ? "; did you mean '--max-new-tokens'?" : "");
  for (const std::string &flag : flagsOf(app))
    if (mode == "batch" && app.count(flag) != 0 && !isReadInMode(flag, mode))
      fail(flag, " would not be read by -m batch, where each request's body has its own settings");
}

void answerBatch(const IngotModel &model, const Command &command) {
  FrontendOptions source = command.common;
  source.defaultPrompt.clear();
  std::error_code unknown;
  if (const uintmax_t size = std::filesystem::file_size(source.promptPath, unknown);
      !unknown && size > limits::MaxBatchBytes)
    fail(source.promptPath, " has ", size, " bytes, and a batch at most ", limits::MaxBatchBytes,
         "; split it");
  serve::runBatch(model, command.common, promptText(source),
                  {.modelName = std::filesystem::path(command.common.modelPath).stem(),
                   .outputPath = command.logits.outputPath,
                   .batchSize = command.logits.batchSize});
}

void printIds(const IngotModel &model, const FrontendOptions &options, bool asJson) {
  const std::string text = promptText(options);
  const IngotString whole{text.data(), text.size()};
  const char *separator = asJson ? ", " : " ";
  std::string line;
  for (const int32_t id : infoOf(model).generates
                              ? tokenizePrompt(model, text)
                              : idsOf(create(ingot_tokens_destroy, ingot_tokenize_input, &model,
                                             &whole, nullptr, nullptr)))
    line.append(line.empty() ? "" : separator).append(std::to_string(id));
  print(asJson ? "[" + line + "]\n" : line + '\n');
}

} // namespace

void addCommandFlags(CLI::App &app, Command &options) {
  app.add_option_function<std::string>(
      "PROMPT", [&options](const std::string &text) { options.question = text; },
      "A question to answer, after any piped text");
  app.add_option("-m,--mode", options.mode)
      ->transform(CLI::IsMember(
          {"generate", "chat", "tokenize", "logits", "embed", "batch", "bench"}, CLI::ignore_case));
  addCodeFlags(app, options.common);
  app.add_flag("--profile", options.common.profile, "Print time, GB/s and GMAC/s per stage");
  addPromptFlags(app, options.common);
  addChatFlags(app, options.common);
  addSamplingFlags(app, options.common);
  addCount(app, "-v", options.ignored, "Ignored: the model knows its vocabulary");
  addCount(app, "-l", options.ignored, "Ignored: the model knows its Llama version");

  app.option_defaults()->group("For -m logits");
  app.add_option("--tokens", options.logits.tokensPath, "A file of ids, separated by white space");
  app.add_option(
      "-o,--output", options.logits.outputPath,
      "Gets float32 [tokens, vocab] as .npy; for embed, [texts, width]; for batch, JSONL");
  addCount(app, "--batch-size", options.logits.batchSize,
           "Tokens in a step; for bench, embed and batch too", 1U);

  app.option_defaults()->group("For -m embed, which takes one text on each line of its prompt");
  app.add_flag_function(
      "--truncate,!--no-truncate",
      [&options](int64_t count) { options.embed.truncates = count > 0; },
      "Cut a text that is too long; default: as the checkpoint says");
  app.add_option_function<std::string>(
      "--prompt-name", [&options](const std::string &name) { options.embed.promptName = name; },
      "One of the checkpoint's prompts to put first, such as query");

  app.option_defaults()->group("For -m bench");
  addCount(app, "--prompt-tokens", options.bench.promptTokens, "Default: 512; 0 skips prefill");
  addCount(app, "--new-tokens", options.bench.newTokens, "Default: 64; 0 skips decode");
  addCount(app, "--depth", options.bench.depth, "Tokens already in the context; default: 0");
  addCount(app, "--repeat", options.bench.repeat, "Default: 5", 1U);
  app.add_flag("--json", options.bench.json, "Print JSON; for tokenize too");
}

void completeCommand(const CLI::App &app, Command &command) {
  FrontendOptions &common = command.common;
  if (command.question) {
    if (common.prompt || !common.promptPath.empty())
      fail("give the prompt once: as PROMPT, with -i or with -f");
    common.prompt = command.question;
    common.defaultSampling = defaultSampling(INGOT_DEFAULTS_ANSWER);
    command.takesQuestion = true;
  }
  // Only a chat template has a place for an image.
  command.takesQuestion |= command.mode.empty() && !common.imagePaths.empty();
  if (command.mode.empty() && !command.takesQuestion)
    command.mode = "generate";
  refuseUnreadPrompts(command);
  refuseUnreadFlags(app, command.mode);
  command.bench.batchSize = command.embed.batchSize = command.logits.batchSize;
  command.embed.outputPath = command.logits.outputPath;
}

std::optional<Command> parseCommand(const Program &program, int argc, char **argv,
                                    std::ostream &help) {
  Command command;
  CLI::App app(program.summary, program.name);
  app.footer(program.examples);
  app.set_version_flag("--version", versionLine(program.name));
  app.add_option("model", command.common.modelPath, "A .so that `ingot export` made")->required();
  app.add_option("-z,--tokenizer-path", command.common.tokenizerPath, "Default: the model's own");
  addCommandFlags(app, command);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    app.exit(request, help);
    return std::nullopt;
  } catch (const CLI::ParseError &error) {
    refuseUsage(app, error, argc, argv);
  }
  completeCommand(app, command);
  return command;
}

void runCommand(const IngotModel &model, Command command) {
  FrontendOptions &common = command.common;
  const bool isTyped = common.prompt || !common.promptPath.empty();
  if (command.takesQuestion) {
    // Only a chat that was asked for by name takes piped lines as turns and commands.
    if (command.mode.empty() || command.mode == "generate" || command.mode == "tokenize") {
      common.prompt = pipedAndGivenPrompt(common);
      common.promptPath.clear();
    }
    // A chat starts at once, and /system is there for those who want it.
    common.systemPrompt = common.systemPrompt.value_or("");
  }
  if (command.mode.empty())
    runAsSuits(model, common, isTyped);
  else if (command.mode == "batch")
    answerBatch(model, command);
  else if (command.mode == "generate")
    generate(model, command.common);
  else if (command.mode == "chat")
    chat(model, command.common);
  else if (command.mode == "tokenize")
    printIds(model, command.common, command.bench.json);
  else if (command.mode == "logits")
    writeLogits(model, command.common, command.logits);
  else if (command.mode == "embed")
    writeEmbeddings(model, command.common, command.embed);
  else
    bench(model, command.common, command.bench);
}

} // namespace ingot::runner
