#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace ingot::ptx {

/// Finds races in global memory between the blocks of one launch, which run one after the other.
/// Only a counter orders two blocks: what one did before it counted is seen by those that count
/// after it.
class GlobalRaces {
public:
  void startBlock();
  void count(uint64_t counter);
  void touch(uint64_t address, size_t size, bool writes);

private:
  /// A block's *phases* are the stretches between its counts. Blocks are numbered from 1.
  struct Touch {
    uint32_t block = 0;
    uint32_t phase = 0;
  };
  struct Word {
    Touch written;
    Touch read;
    unsigned writtenBytes = 0;
  };
  static constexpr size_t WordBytes = 4;
  static constexpr size_t PageWords = 64;
  /// For each block that has counted, the phases that it had completed by then.
  using Arrivals = std::unordered_map<uint32_t, uint32_t>;

  bool isOrdered(Touch earlier) const;

  Touch now;
  std::unordered_map<uint64_t, Arrivals> counters;
  std::vector<const Arrivals *> acquired;
  std::unordered_map<uint64_t, std::array<Word, PageWords>> pages;
};

} // namespace ingot::ptx
