#include "runtime/model/Chunks.h"

#include "runtime/support/Digest.h"
#include "runtime/support/Failures.h"

#include <algorithm>
#include <array>
#include <unistd.h>

namespace ingot {

ChunkRange chunksWithin(IngotExtent extent) {
  const uint64_t begin = (extent.offset + INGOT_CHUNK_BYTES - 1) / INGOT_CHUNK_BYTES;
  return {begin, std::max(begin, (extent.offset + extent.size) / INGOT_CHUNK_BYTES)};
}

WeightChunks::WeightChunks(const ModelFile &file, const Entry &entry, const void *weights,
                           bool needsChecks)
    : file(file), entry(entry), weights(static_cast<const char *>(weights)),
      range(needsChecks && file.manifest().digests.size != 0 ? chunksWithin(entry.header.weights)
                                                             : ChunkRange()),
      passed(range.end - range.begin) {}

std::vector<uint64_t> WeightChunks::dense() const {
  std::vector<bool> isSparse(range.end);
  for (const IngotSparseRead &read : entry.sparseReads) {
    const ChunkRange own = chunksWithin({entry.header.weights.offset + read.offset,
                                         (read.parts - 1) * read.part_stride + read.part_bytes});
    for (uint64_t chunk = own.begin; chunk < std::min(own.end, range.end); ++chunk)
      isSparse[chunk] = true;
  }
  std::vector<uint64_t> chunks;
  for (uint64_t chunk = range.begin; chunk < range.end; ++chunk)
    if (!isSparse[chunk] && !hasPassed(chunk))
      chunks.push_back(chunk);
  return chunks;
}

void WeightChunks::addPart(const IngotSparseRead &read, uint64_t part,
                           std::vector<uint64_t> &chunks) const {
  const uint64_t start = entry.header.weights.offset + read.offset + part * read.part_stride;
  for (uint64_t chunk = start / INGOT_CHUNK_BYTES;
       chunk * INGOT_CHUNK_BYTES < start + read.part_bytes; ++chunk)
    if (!hasPassed(chunk))
      chunks.push_back(chunk);
}

void WeightChunks::check(uint64_t chunk) const noexcept {
  if (hasPassed(chunk))
    return;
  const uint64_t start = chunk * INGOT_CHUNK_BYTES;
  const uint64_t offset = start - entry.header.weights.offset;
  std::string_view bytes(weights + offset, INGOT_CHUNK_BYTES);
  // A table that is only looked up is copied, since each touch of it would map 2 MiB.
  std::array<char, INGOT_CHUNK_BYTES> copy; // NOLINT(*-member-init): pread fills it.
  if (offset >= entry.header.weights.size - entry.header.lookup_bytes) {
    if (pread(file.file().descriptor(), copy.data(), copy.size(), static_cast<off_t>(start)) !=
        std::ssize(copy))
      return;
    bytes = {copy.data(), copy.size()};
  }
  if (digestOf(bytes) == file.digest(chunk))
    passed[chunk - range.begin] = true;
}

void WeightChunks::requirePassed(std::span<const uint64_t> chunks) const {
  if (!std::ranges::all_of(chunks, [&](uint64_t chunk) { return hasPassed(chunk); }))
    failAs<BadModel>(file.name(), " is damaged: its weights have changed since the export");
}

void WeightChunks::checkAll() const {
  for (uint64_t chunk = range.begin; chunk < range.end; ++chunk) {
    check(chunk);
    requirePassed({&chunk, 1});
  }
}

} // namespace ingot
