#include "runtime/cpu/WeightChecker.h"

#include "runtime/model/Routes.h"
#include "runtime/support/Bytes.h"

#include <algorithm>

namespace ingot {

WeightChecker::WeightChecker(const LoadedModel &model, const LoadedEntry &entry,
                             StageWalker &walker)
    : model(model), entry(entry), walker(walker), readsOfStage(entry.stages.size()) {
  size_t parts = 0;
  size_t chunks = 0;
  for (const IngotSparseRead &read : entry.entry.sparseReads) {
    readsOfStage.at(read.stage).push_back({read, std::vector<bool>(read.parts)});
    parts += read.parts;
    chunks += read.parts * (read.part_bytes / INGOT_CHUNK_BYTES + 2);
  }
  unchecked.reserve(parts);
  uncheckedChunks.reserve(chunks);
  check(entry.chunks.dense());
}

void WeightChecker::noteReads(size_t stage, const IngotStep &step) noexcept {
  const IngotStage &reader = entry.stages[stage];
  for (Read &read : readsOfStage[stage]) {
    const char *port = static_cast<const char *>(step.arena) + read.layout.port_offset;
    if (read.layout.port_stride != 0)
      for (size_t row = 0; row < step.rows; ++row)
        note(read, load<int32_t>(port + row * read.layout.port_stride));
    else if (reader.experts == 0)
      for (const int32_t token : std::span(step.tokens, step.rows))
        note(read, token);
    else
      forEachChosenExpert(reader, step, [&](int64_t expert) { note(read, expert); });
  }
}

void WeightChecker::note(Read &read, int64_t id) noexcept {
  // An id below the first wraps around, and so lies in no part either.
  const uint64_t part = static_cast<uint64_t>(id - read.layout.first_id) / read.layout.ids_per_part;
  if (part < read.layout.parts && !read.isNoted[part]) {
    read.isNoted[part] = true;
    unchecked.emplace_back(&read, part);
  }
}

void WeightChecker::checkNoted() {
  if (unchecked.empty())
    return;
  std::vector<uint64_t> &chunks = uncheckedChunks;
  chunks.clear();
  for (const auto &[read, part] : unchecked)
    entry.chunks.addPart(read->layout, part, chunks);
  // Each thread then reads a run of the file, and matrices that are interleaved are read once.
  std::ranges::sort(chunks);
  chunks.erase(std::ranges::unique(chunks).begin(), chunks.end());
  check(chunks);
  unchecked.clear();
}

void WeightChecker::check(const std::vector<uint64_t> &chunks) {
  // In pieces, between which other models may have the threads.
  constexpr size_t ChunksPerThread = 256;
  const size_t piece = ChunksPerThread * walker.threads();
  for (size_t first = 0; first < chunks.size(); first += piece)
    walker.forEach(std::min(piece, chunks.size() - first),
                   [&](size_t index) { entry.chunks.check(chunks[first + index]); });
  // A file that is being overwritten has a message of its own.
  model.checkFile();
  entry.chunks.requirePassed(chunks);
}

} // namespace ingot
