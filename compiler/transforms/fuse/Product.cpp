// Chooses the linears of a matmul stage, and the ops of its epilogue.
#include "compiler/transforms/fuse/Group.h"

using namespace mlir;

namespace ingot::fuse {
namespace {

using Ops = SetVector<Operation *>;

/// Each takes shared memory of its own on a GPU.
constexpr size_t MostLinears = 4;

/// A rounded value has one form in memory for linears, one for the cache and one for the rest. An
/// epilogue writes a single form, and never the cache.
bool fitsOneBuffer(Value value) {
  return llm::elementOf(value).isF32() ||
         llvm::all_of(value.getUsers(), llvm::IsaPred<llm::LinearOp>) ||
         llvm::none_of(value.getUsers(),
                       llvm::IsaPred<llm::LinearOp, llm::AttentionOp, llm::IndexOp>);
}

/// The linears, and each op that follows them value by value and waits for no later stage.
Ops findCandidates(ArrayRef<Operation *> linears, IsStored isStored) {
  Operation *first = linears.front();
  Operation *last = linears.back();
  Ops candidates;
  DenseSet<Operation *> ready;
  const auto isReady = [&](Value value) {
    Operation *source = value.getDefiningOp();
    return !source || source->isBeforeInBlock(first) || ready.contains(source) || isStored(value);
  };
  const auto isCandidate = [&](Value value) { return candidates.contains(value.getDefiningOp()); };
  for (Operation *op = first; op && !last->isBeforeInBlock(op); op = op->getNextNode()) {
    const bool follows =
        isa<llm::ValueByValue>(op) && fitsOneBuffer(op->getResult(0)) &&
        llvm::any_of(op->getOperands(), isCandidate) &&
        llvm::all_of(op->getOperands(), [&](Value v) { return isCandidate(v) || isReady(v); });
    if (follows || llvm::is_contained(linears, op)) {
      candidates.insert(op);
      for (Operation *user : op->getUsers())
        if (last->isBeforeInBlock(user))
          last = user;
    } else if (isa<llm::WeightOp, llm::ValueByValue, llm::AlongRow, llm::SelectRowsOp>(op) &&
               llvm::all_of(op->getOperands(), isReady)) {
      ready.insert(op);
    }
  }
  return candidates;
}

/// The candidates that lead to `exit`, in order. Empty unless no other op reads any of them but
/// `exit`, which then is all that need be stored.
SmallVector<Operation *> findEpilogue(Operation *exit, const Ops &candidates) {
  Ops ops;
  ops.insert(exit);
  for (size_t next = 0; next < ops.size(); ++next)
    for (const Value operand : ops[next]->getOperands())
      if (candidates.contains(operand.getDefiningOp()))
        ops.insert(operand.getDefiningOp());
  for (Operation *op : llvm::drop_begin(ops))
    if (!llvm::all_of(op->getUsers(), [&](Operation *user) { return ops.contains(user); }))
      return {};
  if (llvm::count_if(ops, llvm::IsaPred<llm::LinearOp>) >
      static_cast<ptrdiff_t>(stage::MatmulOp::MostProductsOfAnOutput))
    return {};
  SmallVector<Operation *> sorted(ops.getArrayRef());
  sortByPlace(sorted);
  return sorted;
}

template <typename Op>
Op onlyReaderOf(Operation *op) {
  return op->hasOneUse() ? dyn_cast<Op>(*op->user_begin()) : Op();
}

/// Appends the op that rounds the last of `ops` to int8 for linears, and any rotation before it, if
/// nothing else reads them and each panel gives one block.
void appendQuantizing(SmallVector<Operation *> &ops, llm::LinearOp linear) {
  const auto hadamard = onlyReaderOf<llm::HadamardOp>(ops.back());
  auto quantize = onlyReaderOf<llm::QuantizeOp>(hadamard ? hadamard : ops.back());
  if (!quantize || !llvm::all_of(quantize->getUsers(), llvm::IsaPred<llm::LinearOp>))
    return;
  const int64_t choices = linear.getRoute() ? llm::choicesOf(linear.getRoute()) : 1;
  if (llm::blockOf(quantize) != llm::Q8Type::BlockLength ||
      llm::widthOf(quantize) / choices % llm::Q8Type::BlockLength != 0)
    return;
  if (hadamard)
    ops.push_back(hadamard);
  ops.push_back(quantize);
}

} // namespace

Product::Product(llm::LinearOp first, const DenseSet<Operation *> &fused, IsStored isStored) {
  auto siblings = llvm::filter_to_vector(first.getInput().getUsers(), [&](Operation *user) {
    auto linear = dyn_cast<llm::LinearOp>(user);
    return linear && !fused.contains(user) && linear.getInput() == first.getInput() &&
           linear.getRoute() == first.getRoute() && linear.getExperts() == first.getExperts();
  });
  sortByPlace(siblings);
  siblings.truncate(std::min(siblings.size(), MostLinears));
  const Ops candidates = findCandidates(siblings, isStored);

  // Latest first, so that each epilogue is as long as it can be. A bare linear is the shortest.
  SmallVector<SmallVector<Operation *>> epilogues;
  DenseSet<Operation *> taken;
  for (Operation *exit : llvm::reverse(candidates)) {
    if (taken.contains(exit))
      continue;
    if (SmallVector<Operation *> ops = findEpilogue(exit, candidates); !ops.empty()) {
      appendQuantizing(ops, first);
      taken.insert_range(ops);
      epilogues.push_back(ops);
    }
  }
  llvm::sort(epilogues,
             [](const auto &a, const auto &b) { return a.front()->isBeforeInBlock(b.front()); });

  for (const SmallVector<Operation *> &ops : epilogues) {
    for (Operation *op : ops) {
      if (auto linear = dyn_cast<llm::LinearOp>(op)) {
        linears.push_back(linear);
        continue;
      }
      epilogue.ops.push_back(op);
      for (const Value operand : op->getOperands())
        if (!taken.contains(operand.getDefiningOp()))
          epilogue.inputs.insert(operand);
    }
    epilogue.results.push_back(ops.back()->getResult(0));
  }
}

} // namespace ingot::fuse
