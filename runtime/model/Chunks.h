// The chunks of a file that lie wholly within an entry's weights. There are too many to check them
// all at each start, so a back end has them checked as they are needed, on its own threads.
#pragma once

#include "runtime/model/ModelFile.h"

#include <atomic>
#include <span>

namespace ingot {

/// Chunks are numbered from the start of the file.
struct ChunkRange {
  bool contains(uint64_t chunk) const { return chunk >= begin && chunk < end; }

  uint64_t begin = 0;
  uint64_t end = 0;
};

/// Those that lie wholly within the extent.
ChunkRange chunksWithin(IngotExtent extent);

/// Knows which have passed. Any number of threads may use it at once.
class WeightChunks {
public:
  /// `weights` is where the code reads them, so that checking maps no page a second time. Without
  /// `needsChecks`, or without digests, all count as having passed.
  WeightChunks(const ModelFile &file, const Entry &entry, const void *weights, bool needsChecks);

  /// Those that every step reads, and that have yet to pass.
  std::vector<uint64_t> dense() const;
  /// Adds those of one part of a sparse read that have yet to pass.
  void addPart(const IngotSparseRead &read, uint64_t part, std::vector<uint64_t> &chunks) const;

  /// Reads the chunk, unless it has passed before.
  void check(uint64_t chunk) const noexcept;
  /// Fails, as BadModel, unless all these have passed.
  void requirePassed(std::span<const uint64_t> chunks) const;
  /// Checks and requires all, on this thread.
  void checkAll() const;

private:
  bool hasPassed(uint64_t chunk) const {
    return !range.contains(chunk) || passed[chunk - range.begin];
  }

  const ModelFile &file;
  const Entry &entry;
  const char *weights;
  ChunkRange range;
  mutable std::vector<std::atomic<bool>> passed;
};

} // namespace ingot
