#include "compiler/export/SparseReads.h"

#include "dialects/stage/Layout.h"

#include <map>

using namespace mlir;

namespace ingot {
namespace {

/// Nothing if `reader` may read all of the weight.
std::optional<IngotSparseRead> sparseReadOf(stage::WeightOp weight, Operation *reader) {
  auto lookup = dyn_cast<stage::EmbedOp>(reader);
  auto matmul = dyn_cast<stage::MatmulOp>(reader);
  const bool looksUpIds = lookup && lookup.getIds() != stage::Integers::Positions;
  if (!looksUpIds &&
      !(matmul && matmul.getRoute() && llvm::is_contained(matmul.getWeights(), weight.getResult())))
    return std::nullopt;
  const stage::PanelLayout layout(weight.getType());
  const stage::Placement placement = *stage::placementOf(weight);
  const uint64_t parts = lookup ? layout.panels() : matmul.getExpertsAttr().getInt();
  const uint64_t panelsInPart = layout.panels() / parts;
  const stage::Placement port =
      lookup && lookup.getPort() ? *stage::placementOf(lookup.getPort()) : stage::Placement();
  return IngotSparseRead{
      .size = sizeof(IngotSparseRead),
      .first_id = static_cast<uint32_t>(lookup ? lookup.getFirstId().value_or(0) : 0),
      .ids_per_part = static_cast<uint32_t>(lookup ? stage::PanelLayout::Rows : 1),
      .parts = parts,
      .offset = static_cast<uint64_t>(placement.offset),
      .part_stride = panelsInPart * placement.stride,
      .part_bytes = (panelsInPart - 1) * placement.stride + layout.panelBytes(),
      .port_offset = static_cast<uint64_t>(port.offset),
      .port_stride = static_cast<uint64_t>(port.stride)};
}

/// What lies between the weights and constants of this entry.
void addUnread(func::FuncOp step, std::vector<IngotSparseRead> &reads) {
  std::map<uint64_t, uint64_t> ends;
  for (Operation &op : step.front()) {
    if (!isa<stage::WeightOp, stage::ConstantOp>(op))
      continue;
    const Value value = op.getResult(0);
    const stage::Placement placement = *stage::placementOf(value);
    const int64_t bytes = cast<ShapedType>(value.getType()).getRank() == 1
                              ? llvm::alignTo(llm::widthOf(value), stage::PanelLayout::Rows) * 4
                              : stage::PanelLayout(value.getType()).panels() * placement.stride;
    ends[placement.offset] = placement.offset + bytes;
  }
  ends[step->getAttrOfType<IntegerAttr>(stage::WeightBytes).getInt()] = 0;
  uint64_t covered = 0;
  for (const auto [offset, end] : ends) {
    if (offset >= covered + INGOT_CHUNK_BYTES)
      reads.push_back({.size = sizeof(IngotSparseRead),
                       .first_id = UINT32_MAX,
                       .ids_per_part = 1,
                       .parts = 1,
                       .offset = covered,
                       .part_stride = offset - covered,
                       .part_bytes = offset - covered});
    covered = std::max(covered, end);
  }
}

} // namespace

std::vector<IngotSparseRead> sparseReadsOf(func::FuncOp step) {
  DenseMap<Operation *, uint32_t> numbers;
  for (const auto [number, op] : llvm::enumerate(step.getOps<stage::Stage>()))
    numbers[stage::leaderOf(op)] = number;

  std::vector<IngotSparseRead> reads;
  for (stage::WeightOp weight : step.getOps<stage::WeightOp>()) {
    const size_t before = reads.size();
    for (Operation *reader : weight->getUsers()) {
      std::optional<IngotSparseRead> read = sparseReadOf(weight, reader);
      if (!read) {
        reads.resize(before);
        break;
      }
      read->stage = numbers.at(reader);
      reads.push_back(*read);
    }
  }
  addUnread(step, reads);
  return reads;
}

} // namespace ingot
