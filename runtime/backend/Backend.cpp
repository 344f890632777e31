#include "runtime/backend/Backend.h"

#include "runtime/host/HostMemory.h"
#include "runtime/support/Error.h"
#include "runtime/support/Float16.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <chrono>

namespace ingot {
namespace {

std::optional<size_t> findPort(const std::vector<Port> &ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? std::nullopt : std::optional<size_t>(found - ports.begin());
}

} // namespace

uint64_t ModelShape::cacheBytes(uint32_t blocks) const {
  if (blocks > limits::MaxBufferBytes / kvBlockBytes)
    fail("cannot reserve ", blocks, " blocks of ", kvBlockBytes, " bytes for the KV cache");
  return blocks * kvBlockBytes;
}

std::optional<size_t> ModelShape::findOutput(std::string_view name) const {
  return findPort(outputs, name);
}

std::optional<size_t> ModelShape::findInput(std::string_view name) const {
  return findPort(inputs, name);
}

uint32_t ModelShape::widthOf(std::string_view output) const {
  const std::optional<size_t> port = findOutput(output);
  return port ? outputs[*port].width : 0;
}

ModelShape shapeOf(const Entry &entry, const Task &task) {
  const IngotEntry &header = entry.header;
  ModelShape shape{.vocabSize = header.vocab_size,
                   .contextLength = header.context_length,
                   .maxRows = header.max_rows,
                   .kvBlockPositions = header.kv_block_positions,
                   .kvBlockBytes = header.kv_block_bytes,
                   .pools = entry.pools,
                   .stateBytes = header.state_bytes,
                   .takesWholeTexts = header.takes_whole_texts != 0,
                   .borrowsCache = header.borrows_cache != 0,
                   .outputs = {},
                   .task = task};
  for (const IngotPort &port : entry.ports)
    (isInput(port) ? shape.inputs : shape.outputs)
        .push_back({port.name, port.width, port.element == INGOT_I32 ? port.limit : 0});
  return shape;
}

std::span<const float> readRow(const Entry &entry, const IngotPort &port, const void *row,
                               RowBuffer &buffer) {
  std::span values(static_cast<const float *>(row), port.width);
  if (port.element != INGOT_F32) {
    buffer.widened.resize(values.size());
    widen(static_cast<FloatType>(port.element), row, values.size(), buffer.widened.data());
    values = buffer.widened;
  }
  const std::vector<int32_t> &ids = entry.logitIds;
  if (ids.empty() || port.name != names::Logits)
    return values;
  buffer.spread.resize(entry.header.vocab_size, std::numeric_limits<float>::lowest());
  for (size_t number = 0; number < ids.size(); ++number)
    buffer.spread[ids[number]] = values[number];
  return buffer.spread;
}

std::span<const float> Backend::output(size_t port, size_t index) {
  buffers.resize(std::max(buffers.size(), port + 1));
  return outputIn(port, index, buffers[port]);
}

double Backend::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

MemoryUse Backend::memoryUse() const { return {"host", hostMemory(), 0}; }

void Backend::forEach(uint32_t count, const std::function<void(size_t)> &task) {
  for (size_t number = 0; number < count; ++number)
    task(number);
}

const Profile &Backend::startProfile() { fail("only an exported model has stages to profile"); }

} // namespace ingot
