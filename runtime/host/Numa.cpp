#include "runtime/host/Numa.h"

#include <algorithm>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vector>

namespace ingot {

size_t interleave(std::string_view memory, std::span<const unsigned> nodes) {
  // A huge page moves as a whole.
  constexpr size_t BlockBytes = size_t{2} << 20;
  const auto address = reinterpret_cast<uintptr_t>(memory.data());
  std::vector<const char *> blocks;
  for (size_t at = -address % BlockBytes; at + BlockBytes <= memory.size(); at += BlockBytes)
    blocks.push_back(memory.data() + at);

  // With no nodes to move to, it tells where each page is. After the first start, all are in place.
  std::vector<int> present(blocks.size(), -1);
  syscall(SYS_move_pages, 0, blocks.size(), blocks.data(), nullptr, present.data(), 0);

  const size_t pageBytes = getpagesize();
  std::vector<const char *> pages(BlockBytes / pageBytes);
  std::vector<int> targets(pages.size());
  std::vector<int> outcomes(pages.size());
  size_t moved = 0;
  for (size_t block = 0; block < blocks.size(); ++block) {
    const auto node = static_cast<int>(nodes[block % nodes.size()]);
    if (present[block] < 0 || present[block] == node)
      continue;
    for (size_t page = 0; page < pages.size(); ++page)
      pages[page] = blocks[block] + page * pageBytes;
    std::ranges::fill(targets, node);
    syscall(SYS_move_pages, 0, pages.size(), pages.data(), targets.data(), outcomes.data(),
            MPOL_MF_MOVE);
    ++moved;
  }
  return moved;
}

} // namespace ingot
