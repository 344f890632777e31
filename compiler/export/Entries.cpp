#include "compiler/export/Entries.h"

#include "compiler/frontend/model/Types.h"
#include "dialects/stage/Layout.h"
#include "runtime/model/Entry.h"
#include "runtime/support/Error.h"
#include "runtime/support/Text.h"

using namespace mlir;

namespace ingot {
namespace {

std::string_view checkedName(std::string_view name) {
  if (name.empty() || name.size() >= sizeof IngotPort::name)
    fail("the name of an entry or a port must have 1 to ", sizeof IngotPort::name - 1,
         " bytes, unlike ", quote(name));
  return name;
}

IngotPort portAt(Value memory, StringRef name, uint32_t flags, uint64_t limit) {
  const stage::RowsType rows = stage::rowsOf(memory);
  const stage::Placement placement = *stage::placementOf(memory);
  return named<IngotPort>(
      checkedName(name),
      {.flags = flags | (rows.getSet() == stage::RowSet::Wanted ? INGOT_PORT_WANTED_ROWS : 0U),
       .element = rows.getElement().isInteger()
                      ? uint32_t{INGOT_I32}
                      : static_cast<uint32_t>(std::get<FloatType>(formatOf(rows.getElement()))),
       .width = static_cast<uint32_t>(rows.getWidth()),
       .offset = static_cast<uint64_t>(placement.offset),
       .stride = static_cast<uint64_t>(placement.stride),
       .limit = limit});
}

} // namespace

IngotEntry headerOf(func::FuncOp entry, int64_t vocabSize, int64_t contextLength) {
  const auto bytes = [&](StringRef attribute) -> uint64_t {
    const auto value = entry->getAttrOfType<IntegerAttr>(attribute);
    return value ? value.getInt() : 0;
  };
  return named<IngotEntry>(checkedName(entry.getName()),
                           {.takes_whole_texts = entry->hasAttr(stage::LongestText),
                            .vocab_size = static_cast<uint32_t>(vocabSize),
                            .context_length = static_cast<uint32_t>(contextLength),
                            .max_rows = static_cast<uint32_t>(stage::maxRowsOf(entry)),
                            .kv_block_positions = stage::CacheLayout::BlockPositions,
                            .kv_block_bytes = bytes(stage::CacheBlockBytes),
                            .state_bytes = bytes(stage::StateBytes),
                            .arena_bytes = bytes(stage::ArenaBytes),
                            .lookup_bytes = bytes(stage::LookupBytes),
                            .expert_bytes = bytes(stage::ExpertBytes),
                            .invariant_rows = bytes(stage::InvariantRows),
                            .borrows_cache = entry->hasAttr(stage::BorrowsCache)});
}

std::vector<IngotPort> portsOf(func::FuncOp entry) {
  std::vector<IngotPort> ports;
  for (OpOperand &result : entry.front().getTerminator()->getOpOperands())
    ports.push_back(portAt(result.get(), llm::portOf(entry, result.getOperandNumber()), 0, 0));
  for (stage::InputOp input : entry.getOps<stage::InputOp>())
    ports.push_back(
        portAt(input, input.getLabel(), INGOT_PORT_INPUT, input.getLimit().value_or(0)));
  return ports;
}

std::vector<IngotPool> poolsOf(func::FuncOp entry) {
  std::vector<IngotPool> pools;
  for (const int64_t window :
       entry->getAttrOfType<DenseI64ArrayAttr>(stage::PoolWindows).asArrayRef())
    pools.push_back({.size = sizeof(IngotPool),
                     .kind = window == 0 ? INGOT_POOL_FULL : INGOT_POOL_SLIDING,
                     .window = static_cast<uint32_t>(window)});
  return pools;
}

} // namespace ingot
