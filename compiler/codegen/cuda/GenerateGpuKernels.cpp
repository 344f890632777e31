#include "compiler/codegen/cuda/Kernel.h"
#include "compiler/codegen/cuda/Passes.h"
#include "compiler/codegen/kernels/Signature.h"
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
  if (auto scan = dyn_cast<stage::ScanOp>(op))
    return op->emitError() << "cuda cannot yet run " << scan.getInner()->getName();
  for (const Value memory : stage::memoryOf(op))
    if (memory.getDefiningOp<stage::InputOp>())
      return op->emitError("cuda cannot yet run an entry with input ports");
  if (auto attend = dyn_cast<stage::AttendOp>(op); attend && attend.getLooksAhead())
    return op->emitError("cuda cannot yet run attention that looks ahead");
  if (auto attend = dyn_cast<stage::AttendOp>(op))
    if (const int64_t size = attend.getCache().getType().getHeadDim();
        size > limits::MaxGpuHeadSize || size % 2 != 0)
      return op->emitError() << "cuda needs an even head size of at most " << limits::MaxGpuHeadSize
                             << ", and this model's is " << size;
  return success();
}

LogicalResult checkGrids(Operation *op, ArrayAttr launches) {
  for (const auto launch : launches.getAsRange<DictionaryAttr>())
    if (const int64_t blocks = launch.getAs<IntegerAttr>("blocks_y").getInt();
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
    for (Operation *op : *stages) {
      if (failed(checkSupported(op)))
        return failure();
      ArrayAttr &launches = known[signatureOf(op)];
      if (!launches) {
        Kernel k(getOperation(), *kernels.getBody(), op,
                 (op->getName().stripDialect() + Twine(known.size() - 1)).str());
        TypeSwitch<Operation *>(op)
            .Case<stage::EmbedOp, stage::RowsOp, stage::MatmulOp, stage::JoinedOp, stage::AttendOp,
                  stage::MergeOp>([&](auto typed) { emitKernels(k, typed); });
        if (k.mostSharedBytes > MostSharedBytes)
          return op->emitError() << "is too wide for cuda: it needs " << k.mostSharedBytes
                                 << " bytes of shared memory, and a block has " << MostSharedBytes;
        launches = k.launches();
      }
      if (failed(checkGrids(op, launches)))
        return failure();
      op->setAttr(Launches, launches);
    }
    return success();
  }
};

} // namespace
} // namespace ingot
