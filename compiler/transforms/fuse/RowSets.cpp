#include "compiler/transforms/fuse/RowSets.h"

#include "dialects/llm/SharedCaches.h"

using namespace mlir;

namespace ingot::fuse {
namespace {

using stage::Integers;
using stage::RowSet;

static_assert(static_cast<int>(Integers::Tokens) == llm::Tokens &&
              static_cast<int>(Integers::Positions) == llm::Positions &&
              static_cast<int>(Integers::Wanted) == llm::WantedRows);

LogicalResult checkIntegers(Operation &op, Value operand) {
  const bool selects = isa<llm::SelectRowsOp>(op);
  const Integers given = integersOf(operand);
  if (given == (selects ? Integers::Wanted : Integers::Positions) ||
      (given == Integers::Tokens && isa<llm::EmbeddingOp>(op)))
    return success();
  return emitError(op.getLoc()) << op.getName() << " must take the step's "
                                << (selects ? "wanted rows" : "positions");
}

FailureOr<RowSet> rowSetOfOperands(Operation &op, const RowSets &sets) {
  SmallVector<RowSet> found;
  for (const Value operand : op.getOperands()) {
    if (operand.getDefiningOp<llm::GatherOp>() && !op.hasTrait<OpTrait::IsTerminator>())
      return emitError(op.getLoc(), "only rank 0 has what is gathered, so it can only be returned");
    if (operand.getDefiningOp<llm::InputOp>() && llm::elementOf(operand).isInteger() &&
        !isa<llm::EmbeddingOp, llm::AnglesOp>(op))
      return emitError(op.getLoc(), "the ids of a port serve only for lookups and for angles");
    if (sets.contains(operand))
      found.push_back(sets.at(operand));
    else if (isa<BlockArgument>(operand) && !llm::elementOf(operand).isInteger())
      return emitError(op.getLoc(), "a step's arguments are tokens, positions and wanted rows");
    else if (isa<BlockArgument>(operand) && failed(checkIntegers(op, operand)))
      return failure();
  }
  if (llm::readsEarlierCache(&op))
    return found.front();
  if (isa<llm::AcrossRows>(op) && llvm::is_contained(found, RowSet::Wanted))
    return emitError(op.getLoc()) << op.getName() << " needs all rows, not only the wanted ones";
  if (!llvm::all_equal(found) && !op.hasTrait<OpTrait::IsTerminator>())
    return emitError(op.getLoc(), "one operand has all rows, and another only the wanted ones");
  return found.empty() ? RowSet::All : found.front();
}

} // namespace

Integers integersOf(Value value) {
  if (value.getDefiningOp<llm::InputOp>())
    return Integers::Port;
  return static_cast<Integers>(cast<BlockArgument>(value).getArgNumber());
}

FailureOr<RowSets> findRowSets(Block &step) {
  RowSets sets;
  for (Operation &op : step) {
    if (&op != &step.back() && !isa_and_present<llm::LlmDialect>(op.getDialect()))
      return emitError(op.getLoc()) << "a step holds only llm ops, not " << op.getName();
    if (isa<llm::AttentionOp, llm::IndexOp>(op) && !step.getOps<llm::UncachedAttentionOp>().empty())
      return emitError(op.getLoc(), "an entry that takes whole texts has no cache");
    const FailureOr<RowSet> set = rowSetOfOperands(op, sets);
    if (failed(set))
      return failure();
    if (op.getNumResults() == 1 && !isa<llm::WeightOp>(op))
      sets[op.getResult(0)] = isa<llm::SelectRowsOp>(op) ? RowSet::Wanted : *set;
  }
  return sets;
}

} // namespace ingot::fuse
