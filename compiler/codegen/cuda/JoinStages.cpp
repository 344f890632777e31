#include "compiler/codegen/cuda/Kernel.h"
#include "compiler/codegen/cuda/Passes.h"
#include "compiler/codegen/cuda/Tuning.h"
#include "compiler/codegen/kernels/Epilogue.h"

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_JOINSTAGES
#include "compiler/codegen/cuda/Passes.h.inc"

namespace {

/// Of shared memory: for the sums of one matrix, and for the reductions of the row stage.
constexpr int64_t ProductBytes = 2048;
constexpr int64_t ReductionBytes = 2048;

bool paysToJoin(stage::MatmulOp matmul) {
  const int64_t blocks = kernels::panelsOf(matmul);
  const int64_t bytes = stage::rowStride(stage::rowsOf(matmul.getInput())) + ReductionBytes +
                        ProductBytes * static_cast<int64_t>(matmul.getWeights().size());
  return blocks <= cuda::tuning().joinedBlocks && bytes <= cuda::MostSharedBytes;
}

void join(stage::RowsOp rows, stage::MatmulOp matmul) {
  OpBuilder builder(matmul);
  SmallVector<Attribute> ops(rows.getOps().getValue());
  llvm::append_range(ops, matmul.getOps());
  auto joined = stage::JoinedOp::create(builder, matmul.getLoc(), matmul.getLabel(),
                                        builder.getArrayAttr(ops));
  Block &body = joined.getBody().emplaceBlock();
  rows->moveBefore(&body, body.end());
  matmul->moveBefore(&body, body.end());
}

struct JoinStages : impl::JoinStagesBase<JoinStages> {
  void runOnOperation() override {
    const auto stages = llvm::to_vector(getOperation().getOps<stage::Stage>());
    for (const auto [before, after] : llvm::zip(stages, llvm::drop_begin(stages))) {
      auto rows = dyn_cast<stage::RowsOp>(*before);
      auto matmul = dyn_cast<stage::MatmulOp>(*after);
      if (rows && matmul && stage::areJoinable(rows, matmul) && paysToJoin(matmul))
        join(rows, matmul);
    }
  }
};

} // namespace
} // namespace ingot
