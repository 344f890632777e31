#include "compiler/codegen/cuda/Passes.h"
#include "compiler/codegen/cuda/Stages.h"
#include "compiler/codegen/kernels/Signature.h"
#include "runtime/model/Task.h"
#include "runtime/support/Limits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_GENERATEGPUKERNELS
#include "compiler/codegen/cuda/Passes.h.inc"

namespace {

using namespace cuda;

LogicalResult checkSupported(Operation *op) {
  if (stage::isCollective(op))
    return op->emitError("cuda cannot yet run a model that is split over several ranks");
  int64_t size = 0;
  if (auto attend = dyn_cast<stage::AttendOp>(op)) {
    size = attend.getCache().getType().getHeadDim();
  } else if (auto scan = dyn_cast<stage::ScanOp>(op)) {
    if (auto attention = dyn_cast<llm::UncachedAttentionOp>(scan.getInner()))
      size = attention.getHeadDimAttr().getInt();
    else if (auto rule = dyn_cast<llm::DeltaRuleOp>(scan.getInner()))
      size = rule.getKeyDimAttr().getInt();
    else if (!isa<llm::ConvolveOp, llm::RunningMeanOp>(scan.getInner()))
      return op->emitError() << "there is no cuda kernel for " << scan.getInner()->getName();
  }
  if (size > limits::MaxGpuHeadSize)
    return op->emitError() << "cuda needs a head size of at most " << limits::MaxGpuHeadSize
                           << ", and this model's is " << size;
  return success();
}

LogicalResult checkSharedMemory(Operation *op, const Kernel &k) {
  for (const auto &[needed, most] : {std::pair(k.mostDeclaredBytes, MostDeclaredBytes),
                                     std::pair(k.mostSharedBytes, MostSharedBytes)})
    if (needed > most)
      return op->emitError() << "is too wide for cuda: it needs " << needed
                             << " bytes of shared memory, and a block has " << most;
  return success();
}

void emitStage(Kernel &k, Operation *op) {
  auto joined = dyn_cast<stage::JoinedOp>(op);
  TypeSwitch<Operation *>(stage::leaderOf(op))
      .Case<stage::EmbedOp, stage::RowsOp, stage::IndexOp, stage::ScanOp>(
          [&](auto own) { emitKernels(k, own); })
      .Case<stage::MatmulOp, stage::AttendOp>(
          [&](auto own) { emitKernels(k, own, joined ? joined.getRows() : nullptr); });
}

/// The logits of an entry that generates, if this stage writes them.
Value logitsOf(Operation *op) {
  auto entry = op->getParentOfType<func::FuncOp>();
  const Value logits = llm::outputAt(entry, names::Logits);
  const bool writesThem = logits && !entry->hasAttr(stage::LongestText) &&
                          llvm::is_contained(stage::writesOf(op), logits);
  return writesThem && stage::rowsOf(logits).getSet() == stage::RowSet::Wanted ? logits : nullptr;
}

LogicalResult checkGrids(Operation *op, ArrayAttr launches) {
  for (const auto launch : launches.getAsRange<DictionaryAttr>())
    if (const int64_t blocks = std::max(launch.getAs<IntegerAttr>("blocks_y").getInt(),
                                        launch.getAs<IntegerAttr>("blocks_z").getInt());
        blocks > limits::MaxGpuBlocks)
      return op->emitError() << "is too wide for cuda: it needs " << blocks
                             << " blocks of threads for a row, and a grid has "
                             << limits::MaxGpuBlocks;
  return success();
}

struct GenerateGpuKernels : impl::GenerateGpuKernelsBase<GenerateGpuKernels> {
  void runOnOperation() override {
    if (failed(generate()))
      signalPassFailure();
  }

  LogicalResult generate() {
    const auto stages = stage::placedStages(getOperation());
    if (failed(stages))
      return failure();

    auto builder = OpBuilder::atBlockEnd(getOperation().getBody());
    auto kernels = gpu::GPUModuleOp::create(builder, builder.getUnknownLoc(), GpuModuleName);
    DenseMap<Attribute, ArrayAttr> known;
    int64_t withLogits = 0;
    for (Operation *op : *stages) {
      if (failed(checkSupported(stage::leaderOf(op))))
        return failure();
      ArrayAttr &launches = known[signatureOf(op)];
      if (!launches) {
        Kernel k(getOperation(), *kernels.getBody(), op,
                 (stage::leaderOf(op)->getName().stripDialect() + Twine(known.size() - 1)).str());
        emitStage(k, op);
        if (failed(checkSharedMemory(op, k)))
          return failure();
        launches = k.launches();
      }
      if (failed(checkGrids(op, launches)))
        return failure();
      SmallVector<Attribute> all(launches.getValue());
      if (const Value logits = logitsOf(op)) {
        Kernel k(getOperation(), *kernels.getBody(), op, ("maxima" + Twine(withLogits++)).str());
        emitMaxima(k, logits);
        llvm::append_range(all, k.launches());
      }
      op->setAttr(Launches, builder.getArrayAttr(all));
    }
    for (const func::FuncOp entry : getOperation().getOps<func::FuncOp>())
      entry->setAttr(stage::InvariantRows, builder.getI64IntegerAttr(InvariantRows));
    return success();
  }
};

} // namespace
} // namespace ingot
