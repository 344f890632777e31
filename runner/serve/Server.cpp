#include "runner/serve/Server.h"

#include "runner/http/HttpServer.h"
#include "runner/service/Service.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Quantities.h"
#include "runtime/support/Spelling.h"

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

std::vector<ModelSource> sourcesOf(const ServerOptions &options) {
  const size_t count = options.models.size();
  if (!options.modelNames.empty() && options.modelNames.size() != count)
    fail("give --model-name once for each of the ", count, " models, in their order");
  if (count > 1 && !(options.common.tokenizerPath + options.common.chatTemplatePath).empty())
    fail("-z and --chat-template are for one model, and there are ", count);
  std::vector<ModelSource> sources;
  for (const ModelFileToServe &file : options.models) {
    // A slip in a name is no damaged file, and would otherwise show only when a request fails.
    if (std::error_code ignored; !std::filesystem::exists(file.path, ignored))
      fail("cannot read ", file.path, ": No such file or directory", pathSuggestion(file.path));
    ModelSource &source = sources.emplace_back(ModelSource{
        .name = file.name.empty() ? std::filesystem::path(file.path).stem().string() : file.name,
        .aliases = file.aliases,
        .insistsOnName = !options.modelNames.empty(),
        .open = [&] { return openModel(file.path, options.common); },
        .onDamage = file.onDamage});
    if (source.insistsOnName)
      source.name = options.modelNames[sources.size() - 1];
  }
  return sources;
}

/// Says what a model that is alone cannot do.
void announceLimits(const ServedModel &served, const ServerOptions &options) {
  const IngotModelInfo &info = served.info;
  if (!info.generates)
    note("this model writes no text; it answers at ",
         info.label_count == 0 ? "/v1/embeddings" : "/v1/classify",
         info.label_count == 1 ? " and /v1/rerank" : "");
  else if (IngotChat *chat = nullptr; ingot_chat_create(&served.model, &chat) == INGOT_OK)
    ingot_chat_destroy(chat);
  else if (!options.common.chatTemplatePath.empty())
    fail(ingot_last_error());
  else
    note("chats will be refused: ", ingot_last_error());
  if (info.assumed_chat_format)
    note("note: the model has no chat template; assuming the ", info.assumed_chat_format,
         " format (--chat-template selects another)");
}

void announceCache(const IngotModelInfo &model, const IngotEngineInfo &engine) {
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

void announce(ModelHost &models, const ServerOptions &options) {
  if (models.catalog.hasOne()) {
    const ModelHost::Lease model(models, 0, [] { return false; });
    announceLimits(model->served, options);
    announceCache(model->served.info, model->dispatcher.statistics().engine);
    return;
  }
  for (const Catalog::Entry &entry : models.catalog.entries())
    if (entry.failure.empty())
      note(entry.source.name, ": ", describeBytes(entry.memory.model_bytes),
           entry.cacheBytes == 0 ? ""
                                 : ", and a KV cache of up to " + describeBytes(entry.cacheBytes));
}

} // namespace

void serveModels(const ServerOptions &options) {
  economizeMemory();
  const std::string apiKey = apiKeyOf(options);
  std::vector<std::string> origins;
  std::ranges::transform(options.origins, std::back_inserter(origins), canonicalOrigin);
  const Catalog catalog(sourcesOf(options), options);
  // The record of files only grows, and models may be opened any number of times from here on.
  if (!catalog.hasOne())
    closeRecordOfInputs();

  HttpServer server(options.host, options.port, options.maxConnections,
                    catalog.takesImages() ? limits::MaxBodyBytesWithImages
                                          : limits::MaxRequestBodyBytes);
  const auto stop = [&] { server.drain(); };
  // It outlives the models, whose last requests are in it, but is sized after their KV caches.
  std::optional<MemoryPool> memory;
  ModelHost models(catalog, stop);
  memory.emplace(options.requestMemory.value_or(MemoryPool::usualSize(catalog.takesImages())));
  Service service({.apiKey = apiKey,
                   .origins = {origins, options.host, server.isLoopback()},
                   .logs = !options.isUnlogged,
                   .stop = stop,
                   .countConnections = [&] { return server.connections(); }},
                  models, *memory);
  announce(models, options);
  if (!server.isLoopback() && apiKey.empty())
    note("warning: anyone who can reach this address can use the models; see --api-key");
  note("listening on ", server.url());
  server.run([&](Exchange &exchange) { service.answer(exchange); });
  models.checkEngine();
  if (catalog.hasOne())
    checkInputs();
}

} // namespace ingot::serve
