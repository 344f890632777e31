// How much of a device's memory the KV cache may have, and what fits into that.
#pragma once

#include "runtime/backend/Backend.h"

namespace ingot {

/// What is left for the cache of a `share` of the memory, or `wantedBytes` unless that is 0. Fails,
/// showing the arithmetic, if what is left does not hold one block, or those bytes.
uint64_t cacheBudget(const ModelShape &shape, const MemoryUse &memory, float share,
                     uint64_t wantedBytes);

/// The budget of a cache whose size nobody chose: 0, which stands for one whole context, unless
/// there is less `room` than that takes.
uint64_t usualBudget(const ModelShape &shape, std::optional<uint64_t> room);

uint32_t blocksWithin(const ModelShape &shape, uint64_t bytes);

/// The recurrent states of a cache of `budgetBytes`. They get up to half of it.
uint32_t stateSlots(const ModelShape &shape, uint64_t budgetBytes);

/// How `prefixBytes` are divided: into snapshots of recurrent states, and blocks.
size_t keptStates(const ModelShape &shape, uint64_t prefixBytes);
uint32_t keptBlocks(const ModelShape &shape, uint64_t prefixBytes);

/// The least budget: one block, and the states of one sequence.
uint64_t leastCacheBytes(const ModelShape &shape);

/// The blocks that those states leave room for, which must be one. With 0 bytes, enough for one
/// sequence as long as the context, of which a sliding pool keeps only its window, a step's rows,
/// and the window at the end of the prompt.
uint32_t cacheBlocks(const ModelShape &shape, uint64_t budgetBytes);

/// A budget that holds one sequence as long as the context. 0 for an entry without a cache.
uint64_t contextBudget(const ModelShape &shape);

/// The most positions of a sequence that has so many blocks to itself.
uint32_t longestSequence(const ModelShape &shape, uint32_t blocks);

} // namespace ingot
