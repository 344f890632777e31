// What the generator of a stage's GPU kernels works with.
#pragma once

#include "compiler/codegen/cuda/Tuning.h"
#include "compiler/codegen/kernels/Emitter.h"
#include "dialects/stage/Layout.h"

namespace ingot::cuda {

using namespace kernels;

constexpr int64_t WarpSize = 32;
/// The widest load.
constexpr int64_t LoadBytes = 16;
/// What a block can declare, and what it can have in all, on every GPU.
constexpr int64_t MostDeclaredBytes = 48 << 10;
constexpr int64_t MostSharedBytes = 99 << 10;
/// In steps of up to so many rows, all kernels add in the same order, and so give the same bits.
constexpr int64_t InvariantRows = 8;
/// Up to so many rows, attention and the experts take each row by itself.
constexpr int64_t FewRows = stage::PartialsLayout::MaxRows;

/// When a kernel runs, and in what grid; see IngotLaunch.
struct Launch {
  stage::RowSet set = stage::RowSet::All;
  int64_t leastRows = 1;
  int64_t mostRows = INT32_MAX;
  int64_t rowsPerBlock = 1;
  int64_t blocksY = 1;
  int64_t blocksZ = 1;
  int64_t threads = WarpSize;
  /// ptxas must use so few registers that these fit on a multiprocessor.
  int64_t residentBlocks = 1;
  uint32_t flags = 0;
  /// The body calls `awaitInputs` itself, having started on what does not depend on them.
  bool startsEarly = false;
};

struct Range {
  Val begin;
  Val end;
};

/// Emits the kernels of one stage into a `gpu.module`.
class Kernel : public Emitter {
public:
  Kernel(mlir::ModuleOp module, mlir::Block &target, mlir::Operation *op, llvm::StringRef name)
      : Emitter(module), target(target), memory(stage::memoryOf(op)), name(name) {}

  /// Adds the kernel `<name>_<suffix>`, of which `body` is one thread.
  void kernel(llvm::StringRef suffix, const Launch &launch, llvm::function_ref<void()> body);
  /// For the stage's `launches` attribute.
  mlir::ArrayAttr launches() { return builder.getArrayAttr(launchList); }

  Val thread();
  Val lane() { return thread() % WarpSize; }
  Val warp() { return thread() / WarpSize; }
  int64_t threads() const { return current.threads; }
  Val blockX();
  Val blockY();
  Val blockZ();
  /// The first of this block's rows, unless it is launched by runs.
  Val firstRow() { return blockX() * current.rowsPerBlock; }
  /// These three are of the set of rows that the launch names.
  Val rowCount() const;
  Val runCount() const;
  Range run(Val number) const;

  Val token(Val row) const;
  Val position(Val row) const;
  Val lastVisible(Val row) const;
  Val stateSource(Val row) const;
  Val stateTarget(Val row) const;
  Val wantedRow(Val number) const;
  /// The first byte of one of the stage's operands; for a cache or a state, within the first page.
  Val address(mlir::Value operand) const;
  /// Likewise, for a matrix that is read by a route.
  Val expertsAt(mlir::Value matrix) const;
  static int64_t stride(mlir::Value operand) { return stage::placementOf(operand)->stride; }
  /// A row of a buffer, a panel of a matrix, or a slot of a state.
  Val row(mlir::Value operand, Val number) const {
    return address(operand) + number * stride(operand);
  }
  /// One head's keys in the block of the cache that holds a position of the row's sequence.
  Val cachedHead(mlir::Value cache, Val row, Val position, Val head) const;
  /// Where the runtime looks for the IngotGpuMaximums.
  Val maxima() const;

  /// Until this, only the weights and the description of the step may be read.
  void awaitInputs();
  /// Marks one of the places at which the next kernel might be let start.
  void mayRelease(Release place);
  /// Each of so many blocks calls this once with the same `counter`. The last runs `body`, and
  /// sees all that the others have written.
  void whenLast(Val counter, const Operand &arrivals, llvm::function_ref<void()> body);

  /// Memory that the threads of a block share.
  Val shared(int64_t bytes);
  /// The same, but it may be larger, and all calls give the same address.
  Val workspace(int64_t bytes);
  void barrier();

  /// Combines a 32-bit value, or each lane of a vector, with those of the threads whose numbers
  /// differ only in the bits from `first` up to `end`, both powers of two. The whole warp takes
  /// part.
  Val acrossWarp(Val value, Combine combine, int64_t first = 1, int64_t end = WarpSize);
  /// The same for floats and the whole block. In a loop, a barrier must come between two rounds.
  Val acrossBlock(Val value, Combine combine);

  Val pack(llvm::ArrayRef<Val> scalars);
  /// The vector of what `lane` gives for 0 up to `count`.
  Val pack(int64_t count, llvm::function_ref<Val(int64_t)> lane) {
    return pack(llvm::map_to_vector(llvm::seq(count), lane));
  }

  bool hasFma() const override { return true; }
  bool convertsF16() const override { return true; }
  unsigned alignmentOf(int64_t bytes) const override { return std::min(bytes, LoadBytes); }
  Val lookUp(Val codes, llvm::ArrayRef<int> table) override;

  /// The most that any of the kernels declares, and that any takes in all.
  int64_t mostDeclaredBytes = 0;
  int64_t mostSharedBytes = 0;

private:
  Val field(Val row, size_t offset) const;
  Val detail(Val number, size_t offset) const;
  Val offsetOf(mlir::Value operand) const;
  Val sharedVariable(const std::string &variable, int64_t bytes);

  mlir::Block &target;
  llvm::SmallVector<mlir::Value> memory;
  std::string name;
  llvm::SmallVector<mlir::Attribute> launchList;

  // Of the kernel being emitted.
  std::string symbol;
  Launch current;
  llvm::SmallVector<Val> parameters;
  llvm::SmallVector<Val> offsets;
  int64_t sharedCount = 0;
  int64_t declaredBytes = 0;
  int64_t workspaceBytes = 0;
};

} // namespace ingot::cuda
