#include "runtime/engine/drafters/Drafters.h"

#include "runtime/cache/MemoryBudget.h"
#include "runtime/engine/drafters/Assistant.h"
#include "runtime/engine/drafters/DraftModel.h"
#include "runtime/engine/drafters/OwnDrafter.h"
#include "runtime/engine/drafters/PromptLookup.h"
#include "runtime/support/Error.h"

namespace ingot {

namespace {

/// Takes a drafter's part out of `bytes`, as `own` is to `model`, and leaves at least `least`.
uint64_t takeShare(uint64_t &bytes, uint64_t own, uint64_t model, uint64_t least) {
  const uint64_t share =
      std::min(bytes / (model + own), (bytes - std::min(bytes, least)) / own) * own;
  bytes -= share;
  return share;
}

} // namespace

Drafters makeDrafters(Backend &model, IngotEngineOptions &options) {
  Drafters drafters;
  drafters.push_back(std::make_unique<PromptLookup>());
  const ModelShape shape = model.shape();
  const uint64_t least = leastCacheBytes(shape);
  // A draft model gets the same multiple of the least that it needs.
  if (std::unique_ptr<Backend> draft = model.openEntry(names::Draft)) {
    const uint64_t block = leastCacheBytes(draft->shape());
    if (options.kv_cache_bytes != 0 && options.kv_cache_bytes < least + block)
      fail("a KV cache of ", options.kv_cache_bytes, " bytes is too small: one block needs ", least,
           " bytes, and ", block, " for the draft model (for a runner, raise --kv-memory)");
    const uint64_t cacheBytes = takeShare(options.kv_cache_bytes, block, least, least);
    const uint64_t prefixBytes = takeShare(options.prefix_cache_bytes, block, least, 0);
    drafters.push_back(
        std::make_unique<DraftModel>(std::move(draft), shape.vocabSize, cacheBytes, prefixBytes));
  }
  std::unique_ptr<Backend> own = model.openEntry(names::Guess);
  if (own && own->shape().borrowsCache) {
    drafters.push_back(std::make_unique<Assistant>(std::move(own), shape));
  } else if (own) {
    // It gets as many blocks. Nobody asked for it, so it yields to a tight budget.
    const uint64_t block = own->shape().kvBlockBytes;
    const uint64_t cacheBytes = takeShare(options.kv_cache_bytes, block, shape.kvBlockBytes, least);
    const uint64_t prefixBytes =
        takeShare(options.prefix_cache_bytes, block, shape.kvBlockBytes, 0);
    if (cacheBytes != 0 || options.kv_cache_bytes == 0)
      drafters.push_back(
          std::make_unique<OwnDrafter>(std::move(own), shape, cacheBytes, prefixBytes));
  }
  return drafters;
}

uint64_t contextBudget(const ModelFile &file) {
  const ModelShape shape = shapeOf(file.main(), file.task());
  uint64_t bytes = contextBudget(shape);
  const auto addShare = [&](uint64_t own, uint64_t model) {
    bytes = (bytes + model - 1) / model * (model + own);
  };
  if (const Entry *own = file.findEntry(names::Guess); own && own->header.borrows_cache == 0)
    addShare(own->header.kv_block_bytes, shape.kvBlockBytes);
  if (const Entry *draft = file.findEntry(names::Draft))
    addShare(leastCacheBytes(shapeOf(*draft, file.task())), leastCacheBytes(shape));
  return bytes;
}

} // namespace ingot
