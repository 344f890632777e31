#include "runtime/cache/MemoryBudget.h"

#include "runtime/cache/PagePool.h"
#include "runtime/cache/StatePool.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <bit>
#include <cmath>

namespace ingot {
namespace {

/// Enough for a chat: the ends of its last two prompts and replies.
constexpr size_t LeastKeptStates = 4;
/// For one sequence, its longest draft, and its snapshots.
constexpr uint32_t UsualStateSlots = 16;

std::string blockArithmetic(const ModelShape &shape) {
  return concat(
      "one block needs ", shape.kvBlockPositions, " positions x ",
      shape.kvBlockBytes / shape.kvBlockPositions, " bytes = ", shape.kvBlockBytes, " bytes",
      shape.stateBytes == 0 ? ""
                            : concat(", beside ", StatePool::SlotsOfSequence,
                                     " recurrent states of ", shape.stateBytes, " bytes"));
}

} // namespace

uint64_t cacheBudget(const ModelShape &shape, const MemoryUse &memory, float share,
                     uint64_t wantedBytes) {
  if (std::isnan(share) || share <= 0 || share > 1)
    fail("the memory utilization must be above 0 and at most 1, not ", share);
  const auto left = static_cast<int64_t>(static_cast<double>(memory.total) * share) -
                    static_cast<int64_t>(memory.taken);
  const std::string arithmetic =
      concat(share, " x ", memory.total, " bytes of ", memory.device, " memory - ", memory.taken,
             " taken with the model = ", left, " bytes");
  if (left < static_cast<int64_t>(leastCacheBytes(shape)))
    fail("there is no room for a KV cache: ", arithmetic, ", but ", blockArithmetic(shape),
         share < 1 ? " (for ingot-serve, raise --memory-utilization)"
                   : " (quantize the model further)");
  if (wantedBytes > static_cast<uint64_t>(left))
    fail("there is no room for a KV cache of ", wantedBytes, " bytes: ", arithmetic,
         " (for ingot-serve, lower --kv-memory)");
  return wantedBytes != 0 ? wantedBytes : left;
}

uint64_t usualBudget(const ModelShape &shape, std::optional<uint64_t> room) {
  if (!room || shape.cacheBytes(cacheBlocks(shape, 0)) <= *room)
    return 0;
  // With no room even for that, the allocation fails, and says how much is free.
  return std::max(*room, leastCacheBytes(shape));
}

uint32_t blocksWithin(const ModelShape &shape, uint64_t bytes) {
  return std::min<uint64_t>(bytes / std::max<uint64_t>(shape.kvBlockBytes, 1),
                            limits::MaxIndex / shape.pools.size());
}

uint32_t stateSlots(const ModelShape &shape, uint64_t budgetBytes) {
  if (shape.stateBytes == 0)
    return 0;
  if (budgetBytes == 0)
    return UsualStateSlots;
  const uint64_t spare = budgetBytes - std::min(budgetBytes, shape.kvBlockBytes);
  return std::clamp<uint64_t>(
      std::min(budgetBytes / 2, spare) / shape.stateBytes, StatePool::SlotsOfSequence,
      UsualStateSlots + uint64_t{StatePool::SlotsOfSequence} * shape.maxRows);
}

size_t keptStates(const ModelShape &shape, uint64_t prefixBytes) {
  return std::max(LeastKeptStates, prefixBytes / 4 / std::max<uint64_t>(shape.stateBytes, 1));
}

uint32_t keptBlocks(const ModelShape &shape, uint64_t prefixBytes) {
  return blocksWithin(shape, prefixBytes - (shape.stateBytes != 0 ? prefixBytes / 4 : 0));
}

uint64_t leastCacheBytes(const ModelShape &shape) {
  return shape.kvBlockBytes + StatePool::SlotsOfSequence * shape.stateBytes;
}

uint32_t cacheBlocks(const ModelShape &shape, uint64_t budgetBytes) {
  // Its pages hold nothing, and only count the texts that are about to run.
  if (shape.takesWholeTexts)
    return shape.blocksFor(shape.contextLength) + shape.maxRows;
  if (budgetBytes != 0) {
    if (budgetBytes < leastCacheBytes(shape))
      fail("a KV cache of ", budgetBytes, " bytes is too small: ", blockArithmetic(shape),
           " (for a runner, raise --kv-memory)");
    return blocksWithin(shape, budgetBytes - stateSlots(shape, budgetBytes) * shape.stateBytes);
  }
  uint64_t pages = 0;
  for (const IngotPool &pool : shape.pools) {
    const size_t window = Window(pool, shape.kvBlockPositions).mostBlocks(shape.contextLength);
    pages += std::min<size_t>(shape.blocksFor(shape.contextLength),
                              2 * (window + 1) + shape.blocksFor(shape.maxRows));
  }
  const uint64_t pools = shape.pools.size();
  return std::min((pages + pools - 1) / pools, limits::MaxIndex / pools);
}

uint64_t contextBudget(const ModelShape &shape) {
  if (shape.takesWholeTexts)
    return 0;
  const uint64_t blockBytes = shape.cacheBytes(cacheBlocks(shape, 0));
  // The states take up to half of any budget.
  const uint64_t stateBytes = std::clamp(blockBytes, UsualStateSlots * shape.stateBytes,
                                         stateSlots(shape, UINT64_MAX) * shape.stateBytes);
  return stateBytes + std::max(blockBytes, stateBytes);
}

uint32_t longestSequence(const ModelShape &shape, uint32_t blocks) {
  const auto fits = [&](uint64_t length) {
    uint64_t pages = 0;
    for (const IngotPool &pool : shape.pools)
      pages += Window(pool, shape.kvBlockPositions).mostBlocks(length);
    return pages <= blocks * shape.pools.size();
  };
  uint32_t longest = 0;
  for (uint32_t bit = std::bit_floor(shape.contextLength); bit != 0; bit /= 2)
    if (longest + bit <= shape.contextLength && fits(longest + bit))
      longest += bit;
  return longest;
}

} // namespace ingot
