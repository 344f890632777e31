#include "runner/serve/Server.h"

#include "runner/Api.h"
#include "runner/service/Service.h"
#include "runtime/support/FileGuard.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace ingot::serve {

using namespace runner;

namespace {

/// An empty key is more likely an unset variable than a wish to serve anyone.
std::string apiKeyOf(const ServerOptions &options) {
  const char *key = options.apiKey ? options.apiKey->c_str() : std::getenv("INGOT_API_KEY");
  if (!key)
    return "";
  const std::string text = key;
  if (text.empty() || !std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; }))
    fail("the API key must be printable ASCII without spaces, and not empty");
  return text;
}

IngotEngineOptions engineOptionsOf(const ServerOptions &options, const IngotModelInfo &model) {
  const uint64_t kvBytes = kvBytesOf(options.common, model);
  if (options.utilization && !(*options.utilization > 0 && *options.utilization <= 1))
    fail("--memory-utilization must be above 0 and at most 1, not ", *options.utilization);
  const uint64_t contextBytes =
      (model.context_length / model.kv_block_positions + 1) * model.kv_block_bytes;
  return {.size = sizeof(IngotEngineOptions),
          .threads = options.common.threads,
          .kv_cache_bytes = kvBytes,
          .batch_rows = options.batchSize,
          .prefix_cache_bytes =
              options.prefixMemory.value_or(kvBytes != 0 ? kvBytes : contextBytes),
          .memory_utilization =
              kvBytes != 0 ? 1 : options.utilization.value_or(ServerOptions::DefaultUtilization)};
}

void announce(const IngotModelInfo &model, const IngotEngineInfo &engine) {
  const double mebibytes =
      std::ldexp(static_cast<double>(engine.kv_blocks * model.kv_block_bytes), -20);
  if (!model.takes_whole_texts)
    note("KV cache: ", engine.kv_blocks, " blocks of ", model.kv_block_positions, " positions, ",
         std::fixed, std::setprecision(1), mebibytes, " MiB");
  if (engine.state_slots != 0)
    note("recurrent states: ", engine.state_slots, " of ", model.state_bytes,
         " bytes; a running request takes two");
  note("longest request: ", engine.max_positions, " tokens",
       engine.max_positions < model.context_length
           ? concat(", as the cache is smaller than the context of ", model.context_length)
           : ", the model's context");
}

} // namespace

void serveModel(const ServerOptions &options) {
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
  if (!info.generates)
    note("this model writes no text; it answers at ",
         info.label_count == 0 ? "/v1/embeddings" : "/v1/classify",
         info.label_count == 1 ? " and /v1/rerank" : "");
  else if (IngotChat *chat = nullptr; ingot_chat_create(model.get(), &chat) == INGOT_OK)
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
  dispatcher.checkEngine();
  checkInputs();
}

} // namespace ingot::serve
