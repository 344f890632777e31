// Chooses the ops of a row stage.
#include "compiler/transforms/fuse/Group.h"

using namespace mlir;

namespace ingot::fuse {
namespace {

/// A kernel computes a value anew for each pass over the row that needs it, so code grows with the
/// square of this.
constexpr size_t MostOps = 16;

/// Such an op computes its input again at the other column, so two in a row would do that squared.
bool movesColumns(Operation *op) { return isa<llm::RopeOp, llm::PermuteOp, llm::HadamardOp>(op); }

struct Demand {
  bool needsMemory = false;
  bool isMoved = false;
};

} // namespace

Group gatherRowOps(ArrayRef<Value> wanted, ArrayRef<OpOperand *> cached, IsStored isStored) {
  // Latest first, so that an op is judged once all its readers in the group are known.
  const auto isLater = [](Operation *a, Operation *b) { return b->isBeforeInBlock(a); };
  std::map<Operation *, Demand, decltype(isLater)> pending;
  for (const Value value : wanted)
    pending[value.getDefiningOp()];

  Group group;
  while (!pending.empty()) {
    const auto [op, demand] = *pending.begin();
    pending.erase(pending.begin());
    const Value value = op->getResult(0);
    // A rounded value is never read back, only written.
    const bool canBeRead = !llm::isRounded(value);
    if (isa<llm::WeightOp>(op) ||
        (canBeRead && (isStored(value) || demand.needsMemory || group.ops.size() >= MostOps ||
                       (demand.isMoved && movesColumns(op))))) {
      group.inputs.insert(value);
      continue;
    }
    group.ops.push_back(op);
    for (OpOperand &operand : op->getOpOperands()) {
      if (Operation *source = operand.get().getDefiningOp()) {
        pending[source].needsMemory |= stage::isReadFromMemory(operand);
        pending[source].isMoved |= demand.isMoved || movesColumns(op);
      }
    }
  }
  std::ranges::reverse(group.ops);
  group.inputs = {group.inputs.rbegin(), group.inputs.rend()};

  const auto leaves = [&](OpOperand &use) {
    return !llvm::is_contained(group.ops, use.getOwner()) && !llvm::is_contained(cached, &use);
  };
  for (Operation *op : group.ops)
    if (!llm::isRounded(op->getResult(0)) && llvm::any_of(op->getUses(), leaves))
      group.results.push_back(op->getResult(0));
  return group;
}

} // namespace ingot::fuse
