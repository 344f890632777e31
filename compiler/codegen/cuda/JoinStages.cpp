#include "compiler/codegen/cuda/Passes.h"
#include "dialects/stage/Stage.h"

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_JOINSTAGES
#include "compiler/codegen/cuda/Passes.h.inc"

namespace {

void join(ArrayRef<stage::Stage> stages) {
  OpBuilder builder(stages.back());
  SetVector<Attribute> ops;
  for (stage::Stage each : stages)
    ops.insert_range(each.getOps());
  stage::Stage leader = stages.front();
  auto joined = stage::JoinedOp::create(builder, leader.getLoc(), leader.getLabel(),
                                        builder.getArrayAttr(ops.getArrayRef()));
  Block &body = joined.getBody().emplaceBlock();
  for (stage::Stage each : stages)
    each->moveBefore(&body, body.end());
}

struct JoinStages : impl::JoinStagesBase<JoinStages> {
  void runOnOperation() override {
    const auto stages = llvm::to_vector(getOperation().getOps<stage::Stage>());
    for (const auto [number, leader] : llvm::enumerate(stages)) {
      const size_t count = isa<stage::AttendOp>(leader) ? 3 : 2;
      if (number + count > stages.size())
        continue;
      auto rows = dyn_cast<stage::RowsOp>(*stages[number + count - 1]);
      const SmallVector<Value> results = stage::writesOf(leader);
      if (rows && stage::areJoinable(leader, rows) &&
          llvm::any_of(rows.getInputs(), [&](Value v) { return llvm::is_contained(results, v); }))
        join(ArrayRef(stages).slice(number, count));
    }
  }
};

} // namespace
} // namespace ingot
