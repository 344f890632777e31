#include "dialects/stage/Layout.h"
#include "dialects/stage/Passes.h"

#include <map>

using namespace mlir;

namespace ingot::stage {
#define GEN_PASS_DEF_PLANMEMORY
#include "dialects/stage/Passes.h.inc"

namespace {

/// Hands out the lowest range that is free.
class Arena {
public:
  int64_t take(int64_t bytes) {
    int64_t offset = 0;
    for (const auto [begin, end] : taken) {
      if (offset + bytes <= begin)
        break;
      offset = end;
    }
    taken[offset] = offset + bytes;
    peak = std::max(peak, offset + bytes);
    return offset;
  }
  void release(int64_t offset) { taken.erase(offset); }
  int64_t size() const { return peak; }

private:
  std::map<int64_t, int64_t> taken;
  int64_t peak = 0;
};

struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    SmallVector<BufferOp> dense;
    SmallVector<BufferOp> sparse;
    for (BufferOp buffer : getOperation().getOps<BufferOp>()) {
      const bool isReturned = llvm::any_of(buffer->getUsers(), llvm::IsaPred<func::ReturnOp>);
      (isReturned || isa<PartialsType>(buffer.getType()) ? sparse : dense).push_back(buffer);
    }
    const int64_t arenaBytes = planBuffers(sparse, planBuffers(dense, 0));
    Builder builder(&getContext());
    getOperation()->setAttr(ArenaBytes, builder.getI64IntegerAttr(arenaBytes));
    getOperation()->setAttr(CacheBlockBytes, builder.getI64IntegerAttr(planCaches()));
  }

  /// Places the buffers from `base` on, and returns their end.
  int64_t planBuffers(ArrayRef<BufferOp> buffers, int64_t base) {
    DenseMap<Value, int64_t> usesLeft;
    for (BufferOp buffer : buffers)
      usesLeft[buffer] = buffer.getResult().getNumUses();
    Arena arena;
    DenseMap<Value, int64_t> offsets;
    for (Operation &op : getOperation().getOps()) {
      for (const Value operand : op.getOperands()) {
        if (!usesLeft.contains(operand) || offsets.contains(operand))
          continue;
        const auto partials = dyn_cast<PartialsType>(operand.getType());
        const int64_t stride = partials ? 0 : rowStride(rowsOf(operand));
        offsets[operand] =
            arena.take(partials ? PartialsLayout(partials).totalBytes : MaxRows * stride);
        place(operand, {.offset = base + offsets[operand], .stride = stride});
      }
      for (const Value operand : op.getOperands())
        if (usesLeft.contains(operand) && --usesLeft[operand] == 0)
          arena.release(offsets[operand]);
    }
    return base + arena.size();
  }

  int64_t planCaches() {
    int64_t blockBytes = 0;
    for (CacheOp cache : getOperation().getOps<CacheOp>())
      blockBytes += CacheLayout(cache.getType()).layerBytes;
    int64_t offset = 0;
    for (CacheOp cache : getOperation().getOps<CacheOp>()) {
      place(cache, {.offset = offset, .stride = blockBytes});
      offset += CacheLayout(cache.getType()).layerBytes;
    }
    return blockBytes;
  }
};

} // namespace
} // namespace ingot::stage
