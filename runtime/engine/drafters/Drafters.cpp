#include "runtime/engine/drafters/Drafters.h"

#include "runtime/cache/MemoryBudget.h"
#include "runtime/engine/drafters/DraftModel.h"
#include "runtime/engine/drafters/PromptLookup.h"
#include "runtime/support/Error.h"

namespace ingot {

Drafters makeDrafters(Backend &model, IngotEngineOptions &options) {
  Drafters drafters;
  drafters.push_back(std::make_unique<PromptLookup>());
  std::unique_ptr<Backend> draft = model.openEntry(names::Draft);
  if (!draft)
    return drafters;

  // Both models get the same multiple of the least that they need.
  const uint64_t ownBlock = leastCacheBytes(model.shape());
  const uint64_t draftBlock = leastCacheBytes(draft->shape());
  const auto takeShare = [&](uint64_t &bytes) {
    const uint64_t share = bytes / (ownBlock + draftBlock) * draftBlock;
    bytes -= share;
    return share;
  };
  if (options.kv_cache_bytes != 0 && options.kv_cache_bytes < ownBlock + draftBlock)
    fail("a KV cache of ", options.kv_cache_bytes, " bytes is too small: one block needs ",
         ownBlock, " bytes, and ", draftBlock,
         " for the draft model (for a runner, raise --kv-memory)");
  const uint64_t cacheBytes = takeShare(options.kv_cache_bytes);
  const uint64_t prefixBytes = takeShare(options.prefix_cache_bytes);
  drafters.push_back(std::make_unique<DraftModel>(std::move(draft), model.shape().vocabSize,
                                                  cacheBytes, prefixBytes));
  return drafters;
}

uint64_t contextBudget(const ModelShape &model, const ModelShape &draft) {
  const auto multipleOf = [](const ModelShape &shape) {
    return (contextBudget(shape) + leastCacheBytes(shape) - 1) / leastCacheBytes(shape);
  };
  return multipleOf(model) * (leastCacheBytes(model) + leastCacheBytes(draft));
}

} // namespace ingot
