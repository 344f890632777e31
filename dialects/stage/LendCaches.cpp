#include "dialects/stage/Passes.h"
#include "dialects/stage/Stage.h"

using namespace mlir;

namespace ingot::stage {
#define GEN_PASS_DEF_LENDCACHES
#include "dialects/stage/Passes.h.inc"

namespace {

struct LendCaches : impl::LendCachesBase<LendCaches> {
  void runOnOperation() override {
    const auto entries = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    for (func::FuncOp entry : entries) {
      const auto caches = llvm::to_vector(entry.getOps<CacheOp>());
      if (llvm::none_of(caches, [](CacheOp cache) { return cache.getLender().has_value(); }))
        continue;
      for (const CacheOp cache : caches)
        if (failed(lend(entries.front(), cache)))
          signalPassFailure();
      for (const StringRef name : {CacheBlockBytes, PoolWindows})
        entry->setAttr(name, entries.front()->getAttr(name));
      entry->setAttr(BorrowsCache, UnitAttr::get(&getContext()));
    }
  }

  static LogicalResult lend(func::FuncOp first, CacheOp borrowed) {
    CacheOp lent;
    first.walk([&](AttendOp attend) {
      if (borrowed.getLender() && llm::enclosingLayer(attend) == borrowed.getLenderAttr().getInt())
        lent = attend.getCache().getDefiningOp<CacheOp>();
    });
    if (!lent || lent.getType() != borrowed.getType() || !placementOf(lent))
      return borrowed.emitOpError("is in an entry that borrows, and has no lender of its type");
    borrowed.setOffsetAttr(lent.getOffsetAttr());
    borrowed.setStrideAttr(lent.getStrideAttr());
    borrowed.setPool(lent.getPool());
    borrowed.setWindow(lent.getWindow());
    return success();
  }
};

} // namespace
} // namespace ingot::stage
