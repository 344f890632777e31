#include "test/cuda/double/Races.h"

#include "runtime/support/Error.h"

#include <algorithm>

namespace ingot::ptx {

void GlobalRaces::startBlock() {
  now = {now.block + 1, 0};
  acquired.clear();
}

void GlobalRaces::count(uint64_t counter) {
  Arrivals &arrivals = counters[counter];
  arrivals[now.block] = ++now.phase;
  acquired.push_back(&arrivals);
}

bool GlobalRaces::isOrdered(Touch earlier) const {
  return earlier.block == 0 || earlier.block == now.block ||
         std::ranges::any_of(acquired, [&](const Arrivals *arrivals) {
           const auto found = arrivals->find(earlier.block);
           return found != arrivals->end() && earlier.phase < found->second;
         });
}

void GlobalRaces::touch(uint64_t address, size_t size, bool writes) {
  // An access is aligned, and so lies in one page.
  auto &page = pages[address / WordBytes / PageWords];
  const unsigned bytes = ((1U << std::min(size, WordBytes)) - 1) << (address % WordBytes);
  for (uint64_t number = address / WordBytes; number * WordBytes < address + size; ++number) {
    Word &word = page[number % PageWords];
    const bool overlaps = (word.writtenBytes & bytes) != 0 && !isOrdered(word.written);
    if (overlaps || (writes && !isOrdered(word.read)))
      fail("race in global memory: another block has ", overlaps ? "written" : "read",
           " this word, and no counter orders the two");
    if (writes) {
      word.written = now;
      word.writtenBytes |= bytes;
    } else if (isOrdered(word.read)) {
      word.read = now;
    }
  }
}

} // namespace ingot::ptx
