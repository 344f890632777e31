// The stage dialect. Stage.td documents it.
#pragma once

#include "dialects/llm/Llm.h"

#include "mlir/IR/BuiltinOps.h"

#include "dialects/stage/Stage.dialect.h.inc"
#include "dialects/stage/Stage.enum.h.inc"
#include "dialects/stage/Stage.op-interface.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/stage/Stage.typedef.h.inc"
#define GET_OP_CLASSES
#include "dialects/stage/Stage.op.h.inc"

namespace ingot::stage {

/// Attributes that the passes leave on the function: the bytes of each kind of memory.
constexpr llvm::StringLiteral ArenaBytes = "stage.arena_bytes";
constexpr llvm::StringLiteral CacheBlockBytes = "stage.cache_block_bytes";
constexpr llvm::StringLiteral StateBytes = "stage.state_bytes";
constexpr llvm::StringLiteral WeightBytes = "stage.weight_bytes";
/// For each pool of the KV cache, its window, or 0 if it keeps every position.
constexpr llvm::StringLiteral PoolWindows = "stage.pool_windows";
/// On an entry that has no cache but that of the first.
constexpr llvm::StringLiteral BorrowsCache = "stage.borrows_cache";
/// The end of the weights that is only looked up by row.
constexpr llvm::StringLiteral LookupBytes = "stage.lookup_bytes";
/// Only for a GPU: the start of the weights that only matmuls with a route read.
constexpr llvm::StringLiteral ExpertBytes = "stage.expert_bytes";
/// Only for a GPU: as IngotEntry has it.
constexpr llvm::StringLiteral InvariantRows = "stage.invariant_rows";
/// Only on an entry that takes whole texts: the tokens of the longest.
constexpr llvm::StringLiteral LongestText = "stage.longest_text";

/// The most rows in a step of the entry that `op` is, or lies in.
int64_t maxRowsOf(mlir::Operation *op);

/// Whether it is a stage that the runtime carries out with the other ranks, and so has no kernel.
bool isCollective(mlir::Operation *op);

/// All that a stage reads or writes, each once. Their offsets are its kernel's arguments.
llvm::SmallVector<mlir::Value> memoryOf(mlir::Operation *stage);
llvm::SmallVector<mlir::Value> writesOf(mlir::Operation *stage);
/// Whether a buffer holds no `llm` value. Such a one has room for a whole context, of which most
/// steps touch little.
bool isWorkspace(mlir::Value buffer);

/// The array among the attributes of an `llm` op, which a stage keeps in memory; null without one.
mlir::DenseArrayAttr tableOf(mlir::Operation *op);

/// Whether an operand of an `llm` op has other rows or columns than the result, so that a row stage
/// cannot compute it on the way.
bool isReadFromMemory(mlir::OpOperand &operand);

/// Whether the two can be in a `stage.joined`, if nothing else runs between them.
bool areJoinable(mlir::Operation *leader, RowsOp rows);
/// The first stage in a `stage.joined`, and any other stage itself.
mlir::Operation *leaderOf(mlir::Operation *stage);

inline mlir::OperandRange yieldedBy(mlir::Region &region) {
  return region.front().getTerminator()->getOperands();
}

inline RowsType rowsOf(mlir::Value buffer) { return mlir::cast<RowsType>(buffer.getType()); }

struct Placement {
  int64_t offset;
  int64_t stride;
};

/// Where the result of a memory op lies; nothing until a pass has placed it.
std::optional<Placement> placementOf(mlir::Value memory);
void place(mlir::Value memory, Placement placement);

/// The stages of a module's functions, in order. Emits an error if one uses unplaced memory.
llvm::FailureOr<llvm::SmallVector<mlir::Operation *>> placedStages(mlir::ModuleOp module);

} // namespace ingot::stage
