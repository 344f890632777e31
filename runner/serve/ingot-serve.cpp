#include "runner/Failure.h"
#include "runner/FrontendFlags.h"
#include "runner/Reply.h"
#include "runner/Version.h"
#include "runner/serve/Service.h"
#include "runtime/support/FileGuard.h"

#include <cmath>
#include <filesystem>
#include <iostream>

using namespace ingot;
using namespace ingot::runner;
using namespace ingot::serve;

namespace {

constexpr float DefaultUtilization = 0.8F;

struct Options {
  std::string modelPath;
  FrontendOptions common;
  std::string host = "127.0.0.1";
  uint16_t port = 8080;
  std::optional<std::string> apiKey;
  std::vector<std::string> origins;
  bool isUnlogged = false;
  std::optional<std::string> modelName;
  std::optional<uint64_t> kvMemory;
  std::optional<uint64_t> prefixMemory;
  std::optional<uint64_t> requestMemory;
  std::optional<float> utilization;
  uint32_t batchSize = 128;
  uint32_t maxRequests = 256;
  uint32_t maxConnections = 512;
};

uint64_t parseSize(const std::string &flag, const std::string &text) {
  const std::map<std::string, int> shifts = {{"", 0},     {"b", 0},    {"kib", 10},
                                             {"mib", 20}, {"gib", 30}, {"tib", 40}};
  double number = -1;
  const char *end = text.data() + text.size();
  const char *stop = std::from_chars(text.data(), end, number, std::chars_format::fixed).ptr;
  const auto unit = shifts.find(CLI::ignore_space(CLI::ignore_case({stop, end})));
  const double bytes = unit == shifts.end() ? -1 : std::ldexp(number, unit->second);
  if (!(bytes >= 0 && bytes < 0x1p63))
    throw CLI::ValidationError(flag, "expected bytes, or a number with KiB, MiB or GiB, not '" +
                                         text + "'");
  return static_cast<uint64_t>(bytes);
}

CLI::Option *addSize(CLI::App &app, const std::string &flag, std::optional<uint64_t> &target,
                     const std::string &help) {
  const auto assign = [&target, flag](const std::string &text) { target = parseSize(flag, text); };
  return app.add_option_function<std::string>(flag, assign, help)->type_name("SIZE");
}

CLI::Option *addText(CLI::App &app, const std::string &flag, std::optional<std::string> &target,
                     const std::string &help) {
  return app.add_option_function<std::string>(
      flag, [&target](const std::string &text) { target = text; }, help);
}

void addFlags(CLI::App &app, Options &options) {
  app.set_version_flag("--version", versionLine("ingot-serve"));
  app.add_option("model", options.modelPath, "A .so that `ingot export` made")->required();
  app.add_option("--host", options.host, "The address to listen on")->capture_default_str();
  addCount<uint16_t>(app, "--port", options.port, "Default: 8080; 0 takes any that is free");
  addText(app, "--api-key", options.apiKey, "Clients must send this; default: $INGOT_API_KEY");
  app.add_option("--allow-origin", options.origins,
                 "Web pages from here may call the server, or from anywhere with '*'; repeatable")
      ->allow_extra_args(false)
      ->delimiter(',');
  app.add_flag("--no-request-log", options.isUnlogged, "Write no line for each request");
  addText(app, "--model-name", options.modelName, "The one name that clients may ask for");
  CLI::Option *fixed =
      addSize(app, "--kv-memory", options.kvMemory, "For the KV cache: bytes, KiB, MiB or GiB");
  app.add_option_function<float>(
         "--memory-utilization", [&options](float share) { options.utilization = share; },
         concat("The share of memory for the model and the cache; default: ", DefaultUtilization))
      ->excludes(fixed);
  addSize(app, "--prefix-memory", options.prefixMemory,
          "How much of the cache keeps earlier prompts; 0 turns reuse off. Default: all of "
          "--kv-memory, or else one context");
  addSize(app, "--request-memory", options.requestMemory,
          "For the bodies and answers of all requests; one may take half. Default: 256MiB");
  addCount(app, "--threads", options.common.threads,
           "Default: the cores that this process may use");
  addCount(app, "--batch-size", options.batchSize,
           concat("Tokens in a step; default: ", options.batchSize), 1U);
  addCount(app, "--max-requests", options.maxRequests,
           concat("Running and waiting; default: ", options.maxRequests), 1U);
  addCount(app, "--max-connections", options.maxConnections,
           concat("Default: ", options.maxConnections), 1U);
  addSpeculationFlags(app, options.common);
  app.add_option("-z,--tokenizer-path", options.common.tokenizerPath, "Default: the model's own");
  app.add_option("--chat-template", options.common.chatTemplatePath,
                 "A Jinja file to use instead of the model's own template");
  app.add_option("--variant", options.common.variant, "The code to run; default: the best");
  app.footer("Example:\n  ingot-serve model.so --kv-memory 512MiB");
}

/// An empty key is more likely an unset variable than a wish to serve anyone.
std::string apiKeyOf(const Options &options) {
  const char *key = options.apiKey ? options.apiKey->c_str() : std::getenv("INGOT_API_KEY");
  if (!key)
    return "";
  const std::string text = key;
  if (text.empty() || !std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; }))
    fail("the API key must be printable ASCII without spaces, and not empty");
  return text;
}

IngotEngineOptions engineOptionsOf(const Options &options, const IngotModelInfo &model) {
  // To the library, a 0 would ask for the default.
  if (options.kvMemory == 0)
    fail("--kv-memory is 0, but one block needs ", model.kv_block_positions, " positions x ",
         model.kv_block_bytes / model.kv_block_positions, " bytes = ", model.kv_block_bytes,
         " bytes");
  if (options.utilization && !(*options.utilization > 0 && *options.utilization <= 1))
    fail("--memory-utilization must be above 0 and at most 1, not ", *options.utilization);
  const uint64_t contextBytes =
      (model.context_length / model.kv_block_positions + 1) * model.kv_block_bytes;
  return {.size = sizeof(IngotEngineOptions),
          .threads = options.common.threads,
          .kv_cache_bytes = options.kvMemory.value_or(0),
          .batch_rows = options.batchSize,
          .prefix_cache_bytes =
              options.prefixMemory.value_or(options.kvMemory.value_or(contextBytes)),
          .memory_utilization =
              options.kvMemory ? 1 : options.utilization.value_or(DefaultUtilization)};
}

void announce(const IngotModelInfo &model, const IngotEngineInfo &engine) {
  const double mebibytes =
      std::ldexp(static_cast<double>(engine.kv_blocks * model.kv_block_bytes), -20);
  note("KV cache: ", engine.kv_blocks, " blocks of ", model.kv_block_positions, " positions, ",
       std::fixed, std::setprecision(1), mebibytes, " MiB");
  note("longest request: ", engine.max_positions, " tokens",
       engine.max_positions < model.context_length
           ? concat(", as the cache is smaller than the context of ", model.context_length)
           : ", the model's context");
}

void serveModel(const Options &options) {
  economizeMemory();
  const std::string apiKey = apiKeyOf(options);
  std::vector<std::string> origins;
  std::ranges::transform(options.origins, std::back_inserter(origins), canonicalOrigin);
  const ModelHandle model = openModel(options.modelPath, options.common);
  const IngotModelInfo info = infoOf(*model);
  if (!info.has_tokenizer)
    fail(options.modelPath, " has no tokenizer; name a tokenizer file with -z");
  if (options.common.speculate == INGOT_SPECULATE_DRAFT && !info.has_draft)
    fail(options.modelPath,
         " has no draft model to speculate with; `ingot export --draft` adds one");
  if (IngotChat *chat = nullptr; ingot_chat_create(model.get(), &chat) == INGOT_OK)
    ingot_chat_destroy(chat);
  else if (!options.common.chatTemplatePath.empty())
    fail(ingot_last_error());
  else
    note("chats will be refused: ", ingot_last_error());
  if (info.assumed_chat_format)
    note("note: the model has no chat template; assuming the ", info.assumed_chat_format,
         " format (--chat-template selects another)");

  HttpServer server(options.host, options.port, options.maxConnections);
  // It outlives the dispatcher, whose last requests are in it, but is sized after the KV cache.
  std::optional<MemoryPool> memory;
  Dispatcher dispatcher(
      *model, engineOptionsOf(options, info),
      {.places = options.maxRequests,
       .flags = (options.prefixMemory == 0 ? uint32_t{INGOT_REQUEST_NO_REUSE} : 0) |
                (options.common.usesGumbel ? uint32_t{INGOT_REQUEST_GUMBEL} : 0),
       .speculate = options.common.speculate,
       .onFailure = [&] { server.drain(); }});
  const IngotEngineInfo engine = dispatcher.statistics().engine;
  memory.emplace(options.requestMemory.value_or(MemoryPool::usualSize()));
  Service service(
      {.model = *model,
       .name = options.modelName.value_or(std::filesystem::path(options.modelPath).stem()),
       .insistsOnName = options.modelName.has_value(),
       .vocabSize = info.vocab_size,
       .maxTokens = engine.max_positions},
      {.apiKey = apiKey,
       .origins = {origins, options.host, server.isLoopback()},
       .logs = !options.isUnlogged},
      dispatcher, *memory, server);
  announce(info, engine);
  if (!server.isLoopback() && apiKey.empty())
    note("warning: anyone who can reach this address can use the model; see --api-key");
  note("listening on ", server.url());
  server.run([&](Exchange &exchange) { service.answer(exchange); });
  if (const std::string failure = dispatcher.failure(); !failure.empty())
    fail(failure);
  checkInputs();
}

void run(int argc, char **argv) {
  Options options;
  CLI::App app("Serves a model that `ingot export` made, through OpenAI's API.", "ingot-serve");
  addFlags(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError &error) {
    fail(error.what(), "; --help lists the flags");
  }
  serveModel(options);
}

} // namespace

int main(int argc, char **argv) {
  guardFiles("error: ");
  const std::optional<std::string> failure = failureOf([&] { run(argc, argv); });
  if (failure)
    note("error: ", *failure);
  return failure ? Refused : 0;
}
