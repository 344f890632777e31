// The GPU's two kinds of memory. Every access is checked.
#pragma once

#include "test/cuda/double/Program.h"

#include <memory>
#include <span>

namespace ingot::ptx {

/// Each allocation has a window of addresses to itself, which is never used again.
class GlobalMemory {
public:
  /// Its bytes start as NaN in every float type.
  uint64_t allocate(size_t size);
  /// The address of the allocation whose bytes lie here.
  uint64_t addressOf(const void *bytes) const;
  static bool areInOneAllocation(uint64_t one, uint64_t other);
  void release(uint64_t address);
  /// Fails unless all the bytes lie in one live allocation.
  char *at(uint64_t address, size_t size);
  size_t used() const { return total; }

private:
  std::vector<std::vector<char>> allocations;
  size_t total = 0;
};

/// A block's shared variables. It knows who has touched each word since the last barrier, and so
/// finds a race in whatever order the threads run.
class SharedMemory {
public:
  explicit SharedMemory(std::span<const size_t> sizes);

  void startBlock() { firstEpoch = ++epoch; }
  void passBarrier() { ++epoch; }
  char *at(uint64_t address, size_t size, unsigned thread, bool writes);
  /// An asynchronous copy may write these bytes at any time, so none may read them until it has.
  void startCopy(uint64_t address, size_t size, unsigned thread);

private:
  struct Touch {
    uint32_t epoch = 0;
    uint32_t thread = 0;
  };
  struct Word {
    Touch written;
    Touch read;
    /// A bit for each byte that was written since the last barrier.
    unsigned writtenBytes = 0;
  };
  struct Variable {
    std::vector<char> bytes;
    std::vector<Word> words;
  };

  void touch(Word &word, unsigned bytes, unsigned thread, bool writes) const;

  std::vector<Variable> variables;
  uint32_t epoch = 0;
  uint32_t firstEpoch = 0;
};

} // namespace ingot::ptx
