#include "runtime/cache/States.h"

#include "runtime/backend/Backend.h"

#include <numeric>

namespace ingot {

States::States(uint32_t slots, size_t mostKept, size_t blockPositions)
    : mostKept(mostKept), blockPositions(blockPositions), holders(slots), unused(slots) {
  std::iota(unused.rbegin(), unused.rend(), 0);
}

bool States::Kept::begins(const Sequence &sequence) const {
  return scope == sequence.scope &&
         std::ranges::mismatch(tokens, sequence.tokens).in1 == tokens.end();
}

size_t States::resumable(const Sequence &sequence, size_t position, size_t sharedEnd) const {
  if (holders.empty())
    return position;
  size_t best = 0;
  for (const Kept &snapshot : kept)
    if (const size_t length = snapshot.tokens.size();
        length > best && length <= position &&
        (length > sharedEnd || length % blockPositions == 0) && snapshot.begins(sequence))
      best = length;
  return best;
}

int32_t States::find(const Sequence &sequence, size_t position) const {
  for (const Kept &snapshot : kept)
    if (snapshot.tokens.size() == position && snapshot.begins(sequence))
      return snapshot.slot;
  return NoSlot;
}

bool States::hasStateAt(const Sequence &sequence, size_t position) const {
  return holders.empty() || position == 0 ||
         std::ranges::count(sequence.states, position, &Snapshot::position) != 0;
}

void States::open(Sequence &sequence) noexcept {
  if (holders.empty())
    return;
  claimed += SlotsOfSequence;
  const int32_t slot = find(sequence, sequence.cached);
  if (slot == NoSlot)
    return;
  ++holders[slot];
  sequence.states.push_back({sequence.cached, slot});
  kept.splice(kept.end(), kept, std::ranges::find(kept, slot, &Kept::slot));
}

/// Half a block or more before each mark, since a chat's next turn may spell the end of this prompt
/// in another way.
std::array<size_t, 2> States::markedPositions(const Sequence &sequence) const {
  std::array<size_t, 2> positions = sequence.marks;
  for (size_t &mark : positions)
    mark = (mark - std::min(mark, blockPositions / 2)) / blockPositions * blockPositions;
  return positions;
}

size_t States::plan(Sequence &sequence, size_t from, size_t end) {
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

void States::settle(Sequence &sequence) noexcept {
  for (size_t index = sequence.states.size(); index-- > 0;) {
    const Snapshot state = sequence.states[index];
    if (state.position <= sequence.cached &&
        std::ranges::count(markedPositions(sequence), state.position) != 0)
      keep(sequence, state);
    if (state.position != sequence.cached)
      drop(sequence, index);
  }
}

void States::close(Sequence &sequence) noexcept {
  if (holders.empty())
    return;
  settle(sequence);
  if (!sequence.states.empty()) {
    keep(sequence, sequence.states.front());
    drop(sequence, 0);
  }
  claimed -= SlotsOfSequence;
}

bool States::add(Sequence &sequence, size_t position) noexcept {
  if (sequence.states.size() >= SlotsOfSequence) {
    if (claimed == holders.size())
      return false;
    ++claimed;
  }
  // Sequences hold fewer than they have claimed, so some slot is only a snapshot's.
  while (unused.empty())
    forgetOldest();
  sequence.states.push_back({position, unused.back()});
  ++holders[unused.back()];
  unused.pop_back();
  return true;
}

void States::drop(Sequence &sequence, size_t index) noexcept {
  claimed -= sequence.states.size() > SlotsOfSequence ? 1 : 0;
  release(sequence.states[index].slot);
  sequence.states.erase(sequence.states.begin() + static_cast<ptrdiff_t>(index));
}

void States::keep(const Sequence &sequence, Snapshot state) noexcept try {
  const auto tokens = std::span(sequence.tokens).first(state.position);
  if (!sequence.shares || find(sequence, state.position) != NoSlot)
    return;
  kept.push_back({sequence.scope, {tokens.begin(), tokens.end()}, state.slot});
  ++holders[state.slot];
  if (kept.size() > mostKept)
    forgetOldest();
} catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): a snapshot only saves time.
}

void States::forgetOldest() noexcept {
  release(kept.front().slot);
  kept.pop_front();
}

void States::release(int32_t slot) noexcept {
  if (--holders[slot] == 0)
    unused.push_back(slot);
}

} // namespace ingot
