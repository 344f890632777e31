#include "runtime/cache/PagePool.h"

#include "runtime/support/Limits.h"

#include <utility>

namespace ingot {

Window::Window(const IngotPool &pool, size_t blockPositions)
    : blockPositions(blockPositions),
      positions(pool.kind == INGOT_POOL_SLIDING ? pool.window : size_t{limits::MaxIndex} + 1) {}

size_t PagePool::resumable(const Prefix &prefix, size_t position) const {
  for (size_t block = window.blocksFor(position); block > window.firstBlock(position); --block)
    if (prefix.path[block - 1]->pages[index] == NoPage)
      position = (block - 1) * window.blockPositions;
  return position;
}

size_t PagePool::pagesToFork(const Path &path, size_t position, size_t length) const {
  const size_t first = window.firstBlock(position);
  size_t count = dueBlocks(position, length) - first;
  for (size_t block = first; block < window.blocksFor(position); ++block)
    count -= pages.isHeld(path[block]->pages[index]) ? 1 : 0;
  return count;
}

void PagePool::fork(Sequence &sequence, const Prefix &prefix) {
  Table &table = sequence.tables[index];
  table.pages.reserve(window.blocksFor(sequence.tokens.size()));
  table.first = window.firstBlock(sequence.cached);
  table.pages.resize(table.first);
  for (size_t block = table.first; block < window.blocksFor(sequence.cached); ++block)
    pages.hold(table.pages.emplace_back(prefix.path[block]->pages[index]));
}

void PagePool::demoteBehind(const Sequence &sequence) noexcept {
  for (size_t block = 0; block < sequence.tables[index].first; ++block)
    if (const int32_t page = sequence.path[block]->pages[index];
        page != NoPage && !isMarked(sequence, block))
      pages.demote(page);
}

size_t PagePool::dueBlocks(size_t cached, size_t length) const {
  return std::min(window.blocksFor(length), window.firstBlock(cached) + window.mostBlocks(length));
}

bool PagePool::reserve(Sequence &sequence, size_t endBlock) {
  std::vector<int32_t> &table = sequence.tables[index].pages;
  while (table.size() < endBlock && pages.freeCount() != 0) {
    // The entry must not fail once its page is taken.
    if (table.size() == table.capacity())
      table.reserve(2 * endBlock);
    table.push_back(pages.take());
  }
  return table.size() >= endBlock;
}

void PagePool::share(Sequence &sequence, size_t block, PrefixTree::Node &node) noexcept {
  // A restored sequence has nothing of what lies before its window.
  if (block < sequence.tables[index].first)
    return;
  int32_t &own = sequence.tables[index].pages[block];
  const int32_t known = node.pages[index];
  if (known == NoPage) {
    pages.attach(own, node, index);
    return;
  }
  // Another sequence computed the same, and one copy is enough.
  pages.hold(known);
  pages.release(std::exchange(own, known), Pages::Worth::Passed);
}

void PagePool::settle(Sequence &sequence) noexcept {
  Table &table = sequence.tables[index];
  for (; table.first < window.firstBlock(sequence.cached); ++table.first)
    pages.release(std::exchange(table.pages[table.first], 0),
                  isMarked(sequence, table.first) ? Pages::Worth::Kept : Pages::Worth::Passed);
  rollBack(sequence, dueBlocks(sequence.cached, sequence.tokens.size()));
}

void PagePool::rollBack(Sequence &sequence, size_t endBlock) noexcept {
  Table &table = sequence.tables[index];
  for (; table.pages.size() > std::max(endBlock, table.first); table.pages.pop_back())
    pages.release(table.pages.back(), Pages::Worth::Kept);
}

/// Whether a prompt that parts at a mark, or up to a block before it, reads this block. A chat's
/// next turn may spell the start of the last reply in another way.
bool PagePool::isMarked(const Sequence &sequence, size_t block) const {
  return std::ranges::any_of(sequence.marks, [&](size_t mark) {
    const size_t end = window.blocksFor(mark);
    const size_t earliest = (std::max<size_t>(end, 2) - 2) * window.blockPositions;
    return block >= window.firstBlock(earliest) && block < end;
  });
}

} // namespace ingot
