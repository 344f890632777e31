#include "dialects/stage/Layout.h"
#include "dialects/stage/Passes.h"

#include "llvm/ADT/MapVector.h"

#include <map>
#include <set>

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

using CachesByWindow = llvm::MapVector<int64_t, SmallVector<CacheOp>>;

int64_t bytesOf(CacheOp cache) { return CacheLayout(cache.getType()).layerBytes; }

/// Deals the caches, in order, into pools whose pages have `pageBytes`.
SmallVector<SmallVector<CacheOp>> deal(ArrayRef<CacheOp> caches, int64_t pageBytes) {
  SmallVector<SmallVector<CacheOp>> pools;
  int64_t room = 0;
  for (const CacheOp cache : caches) {
    if (bytesOf(cache) > room) {
      pools.emplace_back();
      room = pageBytes;
    }
    pools.back().push_back(cache);
    room -= bytesOf(cache);
  }
  return pools;
}

/// The largest page, and so the fewest pools, that pads sliding layers by at most a quarter, and
/// the others, whose memory grows with the text, not at all. Failing that, the largest layer.
int64_t choosePageBytes(const CachesByWindow &groups) {
  int64_t largestLayer = CacheLine;
  std::set<int64_t, std::greater<>> candidates;
  DenseMap<int64_t, int64_t> totals;
  for (const auto &[window, caches] : groups)
    for (const CacheOp cache : caches) {
      largestLayer = std::max(largestLayer, bytesOf(cache));
      candidates.insert(totals[window] += bytesOf(cache));
    }
  for (const int64_t bytes : candidates) {
    const auto padsLittle = [&](const auto &group) {
      const int64_t total = totals[group.first];
      return std::ssize(deal(group.second, bytes)) * bytes <= total + (group.first ? total / 4 : 0);
    };
    if (bytes >= largestLayer && llvm::all_of(groups, padsLittle))
      return bytes;
  }
  return largestLayer;
}

struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  using PlanMemoryBase::PlanMemoryBase;

  void runOnOperation() override {
    SmallVector<Value> dense;
    SmallVector<Value> sparse;
    for (BufferOp buffer : getOperation().getOps<BufferOp>()) {
      const bool isReturned = llvm::any_of(buffer->getUsers(), llvm::IsaPred<func::ReturnOp>);
      (isReturned || isWorkspace(buffer) ? sparse : dense).push_back(buffer);
    }
    for (InputOp input : getOperation().getOps<InputOp>())
      sparse.push_back(input);
    const int64_t arenaBytes = planBuffers(sparse, planBuffers(dense, reservedBytes));
    Builder builder(&getContext());
    getOperation()->setAttr(ArenaBytes, builder.getI64IntegerAttr(arenaBytes));
    planCaches(builder);
    planStates(builder);
  }

  /// Places the buffers from `base` on, and returns their end.
  int64_t planBuffers(ArrayRef<Value> buffers, int64_t base) {
    // A buffer that is returned has no last use, and so lives on.
    DenseMap<Value, Operation *> lastUsers;
    for (Stage stage : getOperation().getOps<Stage>())
      for (const Value memory : memoryOf(stage))
        if (llvm::none_of(memory.getUsers(), llvm::IsaPred<func::ReturnOp>))
          lastUsers[memory] = stage;
    const int64_t rows = maxRowsOf(getOperation());
    DenseSet<Value> unplaced(llvm::from_range, buffers);
    DenseMap<Value, int64_t> offsets;
    Arena arena;
    const auto take = [&](Value memory) {
      if (!unplaced.erase(memory))
        return;
      const auto partials = dyn_cast<PartialsType>(memory.getType());
      const int64_t stride = partials ? 0 : rowStride(rowsOf(memory));
      offsets[memory] = arena.take(partials ? PartialsLayout(partials).totalBytes : rows * stride);
      place(memory, {.offset = base + offsets[memory], .stride = stride});
    };
    // Inputs are there before the first stage, and stay.
    for (InputOp input : getOperation().getOps<InputOp>()) {
      take(input);
      lastUsers.erase(input);
    }
    for (Stage stage : getOperation().getOps<Stage>()) {
      const SmallVector<Value> used = memoryOf(stage);
      llvm::for_each(used, take);
      for (const Value memory : used)
        if (offsets.contains(memory) && lastUsers.lookup(memory) == stage)
          arena.release(offsets[memory]);
    }
    return base + arena.size();
  }

  void planStates(Builder builder) {
    const auto bytesOfState = [](StateOp state) -> int64_t {
      return llvm::alignTo(state.getType().getSize() * sizeof(float), CacheLine);
    };
    const auto states = getOperation().getOps<StateOp>();
    const int64_t total = llvm::sum_of(llvm::map_range(states, bytesOfState));
    int64_t offset = 0;
    for (const StateOp state : states) {
      place(state->getResult(0), {.offset = offset, .stride = total});
      offset += bytesOfState(state);
    }
    getOperation()->setAttr(StateBytes, builder.getI64IntegerAttr(total));
  }

  void planCaches(Builder builder) {
    CachesByWindow groups;
    for (CacheOp cache : getOperation().getOps<CacheOp>())
      groups[static_cast<int64_t>(cache.getWindow())].push_back(cache);
    const int64_t pageBytes = choosePageBytes(groups);
    SmallVector<int64_t> windows;
    for (const auto &[window, caches] : groups)
      for (const SmallVector<CacheOp> &pool : deal(caches, pageBytes)) {
        int64_t offset = 0;
        for (CacheOp cache : pool) {
          place(cache, {.offset = offset, .stride = pageBytes});
          cache.setPool(windows.size());
          offset += bytesOf(cache);
        }
        windows.push_back(window);
      }
    // The runtime counts positions in a pool, even if no layer keeps any.
    if (windows.empty())
      windows.push_back(0);
    getOperation()->setAttr(CacheBlockBytes,
                            builder.getI64IntegerAttr(pageBytes * std::ssize(windows)));
    getOperation()->setAttr(PoolWindows, builder.getDenseI64ArrayAttr(windows));
  }
};

} // namespace
} // namespace ingot::stage
