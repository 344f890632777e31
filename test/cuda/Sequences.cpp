// Usage: cuda-sequences MODEL.so
// Compares several sequences in one step with each alone.
#include "runtime/device/RunnableModel.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>

using namespace ingot;

namespace {

/// The model must be fp32, with room for 64 positions.
void compareSequences(const std::string &path) {
  constexpr int32_t Sequences = 3;
  const auto model = std::make_shared<const RunnableModel>(path);
  const auto together = makeBackend(model, 1);
  together->reserveCache(2 * Sequences);
  std::vector<std::unique_ptr<Backend>> alone;
  for (int32_t sequence = 0; sequence < Sequences; ++sequence)
    alone.emplace_back(makeBackend(model, 1))->reserveCache(2);

  std::array<int32_t, Sequences> lengths{};
  const auto step = [&](std::array<int32_t, Sequences> counts, uint32_t stride) {
    const auto pools = static_cast<uint32_t>(model->file().main().pools.size());
    Batch batch{.blockTables = std::vector<int32_t>(size_t{Sequences} * pools * stride),
                .blockTableStride = stride,
                .pools = pools};
    const auto tables = static_cast<int32_t>(Sequences * pools);
    for (int32_t table = 0; table < tables; ++table) {
      batch.blockTables[table * stride] = tables + table;
      batch.blockTables[table * stride + 1] = tables - 1 - table;
    }
    for (int32_t sequence = 0; sequence < Sequences; ++sequence) {
      const int32_t first = lengths[sequence];
      for (int32_t &position = lengths[sequence]; position < first + counts[sequence]; ++position) {
        batch.tokens.push_back(7 * sequence + position);
        batch.positions.push_back(position);
        batch.sequences.push_back(sequence);
      }
      batch.wanted.push_back(static_cast<int32_t>(batch.tokens.size()) - 1);
      alone[sequence]->run(Batch::ofSequence(
          together->shape(), std::span(batch.tokens).last(counts[sequence]), first));
    }
    together->run(batch);
    for (int32_t sequence = 0; sequence < Sequences; ++sequence)
      if (!std::ranges::equal(together->logits(sequence),
                              alone[sequence]->logits(counts[sequence] - 1),
                              [](float a, float b) { return std::abs(a - b) < 1e-4; }))
        fail("sequence ", sequence, " differs at position ", lengths[sequence] - 1);
  };
  step({33, 5, 31}, 2);
  step({1, 1, 1}, 2);
  step({2, 4, 3}, 2);
  // Tables this long move the batch on the GPU, from under the graph that the second step made.
  step({1, 1, 1}, 20000);
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 2)
    fail("usage: cuda-sequences MODEL.so");
  compareSequences(argv[1]);
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
