// Attention ops with the same key, value and window share one cache, which the first of them fills.
#pragma once

#include "dialects/llm/Llm.h"

#include "mlir/IR/BuiltinOps.h"

namespace ingot::llm {

/// The ops that read the same cache, this one included.
inline llvm::SmallVector<AttentionOp> sharersOf(AttentionOp op) {
  llvm::SetVector<AttentionOp> sharers;
  for (mlir::Operation *user : op.getKey().getUsers())
    if (auto other = llvm::dyn_cast<AttentionOp>(user);
        other && other.getKey() == op.getKey() && other.getValue() == op.getValue() &&
        other.getWindow() == op.getWindow() && other.getHeadDim() == op.getHeadDim())
      sharers.insert(other);
  return llvm::SmallVector<AttentionOp>(sharers.getArrayRef());
}

/// Such an op stores nothing, so its queries may be those of the wanted rows alone.
inline bool readsEarlierCache(mlir::Operation *op) {
  auto attention = llvm::dyn_cast<AttentionOp>(op);
  return attention && !attention.getChosen() &&
         llvm::any_of(sharersOf(attention),
                      [&](AttentionOp other) { return other->isBeforeInBlock(op); });
}

inline bool borrowsCache(mlir::func::FuncOp entry) {
  return !entry.getOps<BorrowedAttentionOp>().empty();
}

/// The attention of this layer in the first entry of the module that `op` lies in; null if it has
/// none.
inline AttentionOp lenderIn(mlir::Operation *op, int64_t layer) {
  auto first = *op->getParentOfType<mlir::ModuleOp>().getOps<mlir::func::FuncOp>().begin();
  for (const AttentionOp attention : first.getOps<AttentionOp>())
    if (layerOf(attention) == layer)
      return attention;
  return {};
}

inline AttentionOp lenderOf(BorrowedAttentionOp op) {
  return lenderIn(op, op.getLenderAttr().getInt());
}

} // namespace ingot::llm
