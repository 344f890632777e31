#include "runtime/cache/StatePool.h"

#include "runtime/backend/Backend.h"

#include <numeric>

namespace ingot {

StatePool::StatePool(uint32_t slots, size_t mostKept, size_t blockPositions, PrefixTree &tree)
    : mostKept(mostKept), blockPositions(blockPositions), holders(slots), unused(slots) {
  std::iota(unused.rbegin(), unused.rend(), 0);
  tree.releaseSnapshots = [this](PrefixTree::Node &node) {
    while (!node.snapshots.empty())
      forget(node.snapshots.back().slot);
  };
}

/// Others may hold the pages of the blocks that agree, so none can go on from within one.
size_t StatePool::resumable(const Prefix &prefix, size_t position) const {
  if (holders.empty())
    return position;
  size_t best = 0;
  for (const PrefixTree::Node *node : prefix.path)
    for (const auto [at, slot] : node->snapshots)
      if (at <= position && (at > prefix.agreed || at % blockPositions == 0))
        best = std::max(best, at);
  return best;
}

int32_t StatePool::find(const Path &path, size_t position) const {
  if (position != 0 && position <= path.size() * blockPositions)
    for (const auto [at, slot] : path[(position - 1) / blockPositions]->snapshots)
      if (at == position)
        return slot;
  return NoSlot;
}

bool StatePool::hasStateAt(const Sequence &sequence, size_t position) const {
  return holders.empty() || position == 0 ||
         std::ranges::count(sequence.states, position, &Snapshot::position) != 0;
}

void StatePool::fork(Sequence &sequence, const Prefix &prefix) noexcept {
  if (holders.empty())
    return;
  claimed += SlotsOfSequence;
  const int32_t slot = find(prefix.path, sequence.cached);
  if (slot == NoSlot)
    return;
  ++holders[slot];
  sequence.states.push_back({sequence.cached, slot});
  kept.splice(kept.end(), kept, std::ranges::find(kept, slot, &Kept::slot));
}

/// Half a block or more before each mark, since a chat's next turn may spell the end of this prompt
/// in another way.
std::array<size_t, 2> StatePool::markedPositions(const Sequence &sequence) const {
  std::array<size_t, 2> positions = sequence.marks;
  for (size_t &mark : positions)
    mark = (mark - std::min(mark, blockPositions / 2)) / blockPositions * blockPositions;
  return positions;
}

size_t StatePool::plan(Sequence &sequence, size_t from, size_t end) {
  if (holders.empty())
    return end;
  std::vector<Snapshot> &states = sequence.states;
  const size_t own = std::min(end, sequence.tokens.size());
  states.reserve(states.size() + end - own + 1 + sequence.marks.size());
  // What is planned beyond it belongs to a step that did not run.
  while (!states.empty() && states.back().position > from)
    drop(sequence, states.size() - 1);
  if (from < own) {
    add(sequence, own);
    for (const size_t mark : markedPositions(sequence))
      if (sequence.shares && mark > from && mark < own && !hasStateAt(sequence, mark))
        add(sequence, mark);
    std::ranges::sort(states, {}, &Snapshot::position);
  }
  size_t reached = std::max(from, own);
  while (reached < end && add(sequence, reached + 1))
    ++reached;
  return std::min(reached, end);
}

void StatePool::settle(Sequence &sequence) noexcept {
  for (size_t index = sequence.states.size(); index-- > 0;) {
    const Snapshot state = sequence.states[index];
    if (state.position <= sequence.cached &&
        std::ranges::count(markedPositions(sequence), state.position) != 0)
      keep(sequence, state);
    if (state.position != sequence.cached)
      drop(sequence, index);
  }
}

void StatePool::close(Sequence &sequence) noexcept {
  if (holders.empty())
    return;
  settle(sequence);
  if (!sequence.states.empty()) {
    keep(sequence, sequence.states.front());
    drop(sequence, 0);
  }
  claimed -= SlotsOfSequence;
}

bool StatePool::add(Sequence &sequence, size_t position) noexcept {
  if (sequence.states.size() >= SlotsOfSequence) {
    if (claimed == holders.size())
      return false;
    ++claimed;
  }
  // Sequences hold fewer than they have claimed, so some slot is only a snapshot's.
  while (unused.empty())
    forget(kept.front().slot);
  sequence.states.push_back({position, unused.back()});
  ++holders[unused.back()];
  unused.pop_back();
  return true;
}

void StatePool::drop(Sequence &sequence, size_t index) noexcept {
  claimed -= sequence.states.size() > SlotsOfSequence ? 1 : 0;
  release(sequence.states[index].slot);
  sequence.states.erase(sequence.states.begin() + static_cast<ptrdiff_t>(index));
}

void StatePool::keep(const Sequence &sequence, Snapshot state) noexcept try {
  // A sequence that shares nothing has no path.
  const size_t block = (state.position - 1) / blockPositions;
  if (block >= sequence.path.size() || find(sequence.path, state.position) != NoSlot)
    return;
  PrefixTree::Node &node = *sequence.path[block];
  node.snapshots.reserve(node.snapshots.size() + 1);
  kept.push_back({&node, state.slot});
  node.snapshots.push_back(state);
  ++holders[state.slot];
  if (kept.size() > mostKept)
    forget(kept.front().slot);
} catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): a snapshot only saves time.
}

void StatePool::forget(int32_t slot) noexcept {
  const auto entry = std::ranges::find(kept, slot, &Kept::slot);
  std::erase_if(entry->node->snapshots, [&](const Snapshot &each) { return each.slot == slot; });
  kept.erase(entry);
  release(slot);
}

void StatePool::release(int32_t slot) noexcept {
  if (--holders[slot] == 0)
    unused.push_back(slot);
}

} // namespace ingot
