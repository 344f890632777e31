#include "runner/models/RunningModel.h"

namespace ingot::serve {
namespace {

using namespace runner;

std::shared_ptr<const IngotModel> openSame(const Catalog::Entry &entry) {
  std::shared_ptr<const IngotModel> model = entry.source.open();
  // Its answers would change at whatever moment it happens to be loaded again.
  if (infoOf(*model).identity != entry.identity)
    fail("its file now holds another export; restart the server to use that");
  // The first chat reads the template, which is for all requests, and so not on one's account.
  if (IngotChat *chat = nullptr;
      infoOf(*model).generates && ingot_chat_create(model.get(), &chat) == INGOT_OK)
    ingot_chat_destroy(chat);
  return model;
}

IngotEngineOptions engineOptionsOf(const Catalog::Entry &entry, const IngotModelInfo &model,
                                   const HostOptions &options, IngotThreadPool *threads) {
  const uint64_t fixedBytes = kvBytesOf(options.common, model);
  const uint64_t contextBytes =
      (model.context_length / model.kv_block_positions + 1) * model.kv_block_bytes;
  // A model that is alone gets all that it leaves of the share. The catalog has planned for
  // several.
  const float share =
      options.utilization.value_or(fixedBytes != 0 ? 1 : HostOptions::DefaultUtilization);
  return {.size = sizeof(IngotEngineOptions),
          .threads = options.common.threads,
          .kv_cache_bytes = threads ? entry.cacheBytes : fixedBytes,
          .batch_rows = options.batchSize,
          .prefix_cache_bytes =
              options.prefixMemory.value_or(fixedBytes != 0 ? fixedBytes : contextBytes),
          .memory_utilization = threads ? 0 : share,
          .thread_pool = threads};
}

Dispatcher::Settings settingsOf(const IngotModelInfo &model, const HostOptions &options,
                                std::function<void()> onFailure) {
  const bool lacksDraft = options.common.speculate == INGOT_SPECULATE_DRAFT && !model.has_draft;
  return {.places = options.maxRequests,
          .flags = (options.prefixMemory == 0 ? uint32_t{INGOT_REQUEST_NO_REUSE} : 0) |
                   (options.common.usesGumbel ? uint32_t{INGOT_REQUEST_GUMBEL} : 0),
          .speculate = lacksDraft ? uint32_t{INGOT_SPECULATE_AUTO} : options.common.speculate,
          .onFailure = std::move(onFailure)};
}

} // namespace

RunningModel::RunningModel(const Catalog::Entry &entry, const HostOptions &options,
                           IngotThreadPool *threads, std::function<void()> onFailure)
    : model(openSame(entry)), entry(entry),
      dispatcher(*model, engineOptionsOf(entry, infoOf(*model), options, threads),
                 settingsOf(infoOf(*model), options, std::move(onFailure))),
      served{*model, entry.source.name, infoOf(*model),
             dispatcher.statistics().engine.max_positions} {}

RunningModel::~RunningModel() {
  if (dispatcher.isBroken() && entry.source.onDamage)
    entry.source.onDamage();
}

bool RunningModel::isSound() const {
  // Like all that reads the file, this first looks whether it has changed.
  const char *bytes = nullptr;
  size_t size = 0;
  return !dispatcher.isBroken() && ingot_token_bytes(model.get(), 0, &bytes, &size) == INGOT_OK;
}

} // namespace ingot::serve
