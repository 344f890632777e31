#include "runtime/cache/KvCache.h"

#include "runtime/cache/MemoryBudget.h"

namespace ingot {
namespace {

/// Those of one block, as far as they lie before `end`.
std::span<const int32_t> tokensOf(const Sequence &sequence, const ModelShape &shape, size_t block,
                                  size_t end) {
  const auto rest = std::span(sequence.tokens).first(end).subspan(block * shape.kvBlockPositions);
  return rest.first(std::min<size_t>(rest.size(), shape.kvBlockPositions));
}

PrefixTree::Node *lastOf(const Path &path) { return path.empty() ? nullptr : path.back(); }

} // namespace

KvCache::KvCache(const ModelShape &shape, uint64_t budgetBytes, uint64_t prefixBytes)
    : shape(shape), totalBlocks(cacheBlocks(shape, budgetBytes)),
      longest(longestSequence(shape, totalBlocks)), keepsPrefixes(prefixBytes != 0),
      tree(shape.pools.size()),
      pages(tree, totalBlocks * shape.pools.size(),
            keepsPrefixes ? std::optional(keptBlocks(shape, prefixBytes) * shape.pools.size())
                          : std::nullopt),
      states(stateSlots(shape, budgetBytes), keptStates(shape, prefixBytes), shape.kvBlockPositions,
             tree),
      allPools{&states} {
  for (const IngotPool &pool : shape.pools)
    pools.emplace_back(pools.size(), Window(pool, shape.kvBlockPositions), pages);
  for (PagePool &pool : pools)
    allPools.push_back(&pool);
}

size_t KvCache::growthOf(const Sequence &sequence, size_t length) const {
  size_t most = 0;
  for (const PagePool &pool : pools)
    most += pool.window.mostBlocks(length);
  return most - std::min(most, sequence.heldPages());
}

size_t KvCache::positionsRead(size_t position) const {
  size_t sum = 0;
  for (const PagePool &pool : pools)
    sum += pool.window.positionsRead(position);
  return sum / pools.size();
}

/// Where the sequence leaves the tree within an idle block, it goes on writing in that block, at
/// the cost of all that followed there. A cache that keeps prefixes gives up only a leaf for this.
KvCache::Match KvCache::match(const Sequence &sequence, size_t reusable) {
  if (!sequence.shares)
    reusable = 0;
  Match found;
  const auto next = [&] { return tokensOf(sequence, shape, found.path.size(), reusable); };
  while (found.path.size() < reusable / shape.kvBlockPositions) {
    PrefixTree::Node *node = tree.find(sequence.scope, lastOf(found.path), next());
    if (!node)
      break;
    found.path.push_back(node);
  }
  found.agreed = found.path.size() * shape.kvBlockPositions;
  const auto [branch, shared] =
      tree.nearestIdle(sequence.scope, lastOf(found.path), next(), keepsPrefixes);
  if (shared != 0)
    found.path.push_back(branch);

  // Going back for one pool may lead into a gap of another.
  found.position = found.agreed + shared;
  for (size_t before = SIZE_MAX; found.position != before;) {
    before = found.position;
    for (const Pool *pool : allPools)
      found.position = pool->resumable(found, found.position);
  }
  if (!keepsPrefixes || found.position > found.agreed)
    found.branch = branch;
  return found;
}

size_t KvCache::pagesToOpen(const Sequence &sequence, size_t reusable) {
  const Match found = match(sequence, reusable);
  size_t count = 0;
  for (const PagePool &pool : pools)
    count += pool.pagesToFork(found.path, found.position, sequence.tokens.size());
  return count;
}

void KvCache::open(Sequence &sequence, size_t reusable) try {
  fork(sequence, match(sequence, reusable));
  reserve(sequence);
} catch (const std::bad_alloc &) {
  sequence.cached = 0;
  close(sequence);
  throw;
}

void KvCache::fork(Sequence &sequence, const Match &from) {
  const std::vector<int32_t> givenUp =
      from.branch ? tree.pagesFrom(*from.branch) : std::vector<int32_t>();
  sequence.states.reserve(1);
  sequence.cached = from.position;
  const auto wholeBlocks = std::span(from.path).first(from.position / shape.kvBlockPositions);
  sequence.path.assign(wholeBlocks.begin(), wholeBlocks.end());
  for (PrefixTree::Node *node : sequence.path)
    ++node->users;
  // A sequence with tables has claimed its states, so nothing may fail between the two.
  sequence.tables.resize(pools.size());
  for (Pool *pool : allPools)
    pool->fork(sequence, from);
  for (const int32_t page : givenUp)
    pages.detach(page);

  if (keepsPrefixes) {
    sequence.marks[1] = std::max(sequence.marks[1], from.agreed);
    return;
  }
  for (PagePool &pool : pools)
    pool.demoteBehind(sequence);
}

bool KvCache::isAboutToShare(const Sequence &open, const Sequence &closed, size_t reusable) const {
  const size_t end = (open.path.size() + 1) * shape.kvBlockPositions;
  return open.shares && closed.shares && open.scope == closed.scope &&
         end <= std::min(reusable, open.tokens.size()) &&
         std::ranges::equal(std::span(open.tokens).first(end), std::span(closed.tokens).first(end));
}

bool KvCache::reserve(Sequence &sequence) {
  return std::ranges::all_of(pools, [&](PagePool &pool) {
    return pool.reserve(sequence, pool.dueBlocks(sequence.cached, sequence.tokens.size()));
  });
}

size_t KvCache::grow(Sequence &sequence, size_t from, size_t positions) {
  // A block at a time, so that no pool takes what another needs for an earlier block.
  for (size_t block = sequence.cached / shape.kvBlockPositions; block < shape.blocksFor(positions);
       ++block)
    for (PagePool &pool : pools)
      if (!pool.reserve(sequence, block + 1))
        return states.plan(sequence, from, block * shape.kvBlockPositions);
  return states.plan(sequence, from, positions);
}

void KvCache::settle(Sequence &sequence) noexcept {
  publish(sequence, sequence.cached / shape.kvBlockPositions);
  for (Pool *pool : allPools)
    pool->settle(sequence);
}

void KvCache::close(Sequence &sequence) noexcept {
  publish(sequence, shape.blocksFor(sequence.cached));
  if (!sequence.tables.empty())
    states.close(sequence);
  // From the end, so that a block is given up before those that it depends on.
  for (size_t end = shape.blocksFor(sequence.tokens.size()); sequence.heldPages() != 0; --end)
    for (PagePool &pool : pools)
      pool.rollBack(sequence, end);
  for (; !sequence.path.empty(); sequence.path.pop_back())
    tree.removeUser(*sequence.path.back());
  sequence.tables.clear();
  sequence.cached = 0;
}

KvCache::Contents KvCache::find(std::span<const int32_t> prompt) {
  const Sequence sequence{.tokens = {prompt.begin(), prompt.end()}};
  const Match found = match(sequence, prompt.size() - 1);
  Contents contents{.position = found.position, .state = states.find(found.path, found.position)};
  for (size_t pool = 0; pool < pools.size(); ++pool)
    for (size_t block = pools[pool].window.firstBlock(found.position);
         block < shape.blocksFor(found.position); ++block)
      contents.pages.push_back(found.path[block]->pages[pool]);
  return contents;
}

std::optional<KvCache::Contents> KvCache::openToFill(Sequence &sequence) {
  Contents contents{.position = sequence.tokens.size()};
  const size_t end = shape.blocksFor(contents.position);
  size_t needed = 0;
  for (const PagePool &pool : pools)
    needed += end - pool.window.firstBlock(contents.position);
  if (needed > freePages() || !states.canOpen())
    return std::nullopt;
  sequence.tables.resize(pools.size());
  states.fork(sequence, {});
  for (size_t pool = 0; pool < pools.size(); ++pool) {
    Table &table = sequence.tables[pool];
    table.pages.resize(pools[pool].window.firstBlock(contents.position));
    table.first = table.pages.size();
    pools[pool].reserve(sequence, end);
    std::ranges::copy(std::span(table.pages).subspan(table.first),
                      std::back_inserter(contents.pages));
  }
  states.plan(sequence, 0, contents.position);
  contents.state = sequence.states.empty() ? NoSlot : sequence.states.back().slot;
  return contents;
}

void KvCache::publish(Sequence &sequence, size_t endBlock) noexcept try {
  Path &path = sequence.path;
  while (sequence.shares && path.size() < endBlock) {
    const size_t block = path.size();
    // The entry must not fail once its node is there.
    if (block == path.capacity())
      path.reserve(2 * endBlock);
    PrefixTree::Node &node = tree.insert(sequence.scope, lastOf(path),
                                         tokensOf(sequence, shape, block, sequence.cached));
    path.push_back(&node);
    ++node.users;
    for (PagePool &pool : pools)
      pool.share(sequence, block, node);
  }
} catch (const std::bad_alloc &) {
  // Sharing only saves time.
  sequence.shares = false;
}

} // namespace ingot
