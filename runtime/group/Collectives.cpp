#include "runtime/group/Collectives.h"

#include "runtime/support/Bytes.h"
#include "runtime/support/Failures.h"

#include <algorithm>
#include <cstring>
#include <functional>

namespace ingot {
namespace {

/// A second exchange costs about as much time as this many bytes do, on 10 Gb/s Ethernet.
constexpr size_t ExchangeWorthBytes = size_t{64} << 10;

size_t spareBytes(const LoadedModel &model) {
  const IngotModelManifest &manifest = model.manifest();
  size_t most = 0;
  for (const IngotStage &stage : model.main().stages) {
    if (stage.kind != INGOT_STAGE_COLLECTIVE)
      continue;
    const auto collective = readSized<IngotCollective>(stage.collective);
    if (collective.kind > INGOT_COLLECTIVE_GATHER)
      failAs<Unsupported>(model.file().name(), " needs a newer version of Ingot for its stage ",
                          stage.name);
    const size_t copies = collective.kind == INGOT_COLLECTIVE_GATHER ? 1 : manifest.ranks;
    most = std::max<size_t>(most,
                            copies * model.main().entry.header.max_rows * collective.output_stride);
  }
  return most;
}

} // namespace

Collectives::Collectives(Group &group, const LoadedModel &model)
    : group(group), spare(spareBytes(model), 0, "what the other ranks send") {}

void Collectives::run(const IngotStage &stage, const IngotStep &step) {
  const size_t rows = stage.only_wanted_rows ? step.wanted_rows : step.rows;
  if (rows == 0)
    return;
  const auto collective = readSized<IngotCollective>(stage.collective);
  char *arena = static_cast<char *>(step.arena);
  if (collective.kind == INGOT_COLLECTIVE_GATHER) {
    gather(collective, arena, rows);
    return;
  }
  // The padding between rows travels along, which is cheaper than packing them.
  allReduce(reinterpret_cast<const float *>(arena + collective.input_offset),
            reinterpret_cast<float *>(arena + collective.output_offset),
            ((rows - 1) * collective.input_stride + collective.output_row_bytes) / sizeof(float));
}

void Collectives::allReduce(const float *input, float *output, size_t count) {
  const size_t ranks = group.ranks();
  // Either each rank adds everything, or it adds one part and passes that on. The second way has
  // fewer bytes but two exchanges. Both give the same bits.
  const bool inParts =
      count * sizeof(float) * (ranks - 1) * (ranks - 2) / ranks > ExchangeWorthBytes;
  const auto first = [&](size_t rank) { return inParts ? count * rank / ranks : 0; };
  const auto length = [&](size_t rank) { return inParts ? first(rank + 1) - first(rank) : count; };
  const size_t self = group.rank();
  const size_t ownBytes = length(self) * sizeof(float);
  group.exchange([&](uint32_t peer) {
    return IngotTransfer{.send = input + first(peer),
                         .send_bytes = length(peer) * sizeof(float),
                         .receive = spare.data() + peer * ownBytes,
                         .receive_bytes = ownBytes};
  });
  add(input + first(self), output + first(self), length(self));
  if (inParts)
    group.exchange([&](uint32_t peer) {
      return IngotTransfer{.send = output + first(self),
                           .send_bytes = ownBytes,
                           .receive = output + first(peer),
                           .receive_bytes = length(peer) * sizeof(float)};
    });
}

void Collectives::add(const float *own, float *output, size_t count) const {
  const auto valuesOf = [&](size_t rank) {
    return rank == group.rank() ? own
                                : reinterpret_cast<const float *>(spare.data()) + rank * count;
  };
  for (size_t rank = 1; rank < group.ranks(); ++rank) {
    const float *sum = rank == 1 ? valuesOf(0) : output;
    std::transform(sum, sum + count, valuesOf(rank), output, std::plus());
  }
}

void Collectives::gather(const IngotCollective &collective, char *arena, size_t rows) {
  const auto width = [&](size_t rank) { return collective.cuts[rank + 1] - collective.cuts[rank]; };
  const auto packed = [&](size_t rank) { return spare.data() + rows * collective.cuts[rank]; };
  const size_t self = group.rank();
  for (size_t row = 0; row < rows; ++row)
    std::memcpy(packed(self) + row * width(self),
                arena + collective.input_offset + row * collective.input_stride, width(self));
  group.exchange([&](uint32_t peer) {
    return IngotTransfer{.send = packed(self),
                         .send_bytes = peer == 0 ? rows * width(self) : 0,
                         .receive = packed(peer),
                         .receive_bytes = self == 0 ? rows * width(peer) : 0};
  });
  if (self != 0)
    return;
  for (size_t rank = 0; rank < group.ranks(); ++rank)
    for (size_t row = 0; row < rows; ++row)
      std::memcpy(arena + collective.output_offset + row * collective.output_stride +
                      collective.cuts[rank],
                  packed(rank) + row * width(rank), width(rank));
}

} // namespace ingot
