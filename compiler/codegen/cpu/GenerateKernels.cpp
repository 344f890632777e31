#include "compiler/codegen/cpu/Kernel.h"
#include "compiler/codegen/cpu/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "runtime/support/Error.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_GENERATEKERNELS
#include "compiler/codegen/cpu/Passes.h.inc"

std::string kernelSymbol(StringRef variant, StringRef kernel, StringRef entry) {
  return (variant + "." + kernel + "." + entry).str();
}

namespace {

using namespace cpu;

template <typename Op>
void defineKernel(Kernel &k, Op op, StringRef name) {
  const Type pointer = k.type(Pointer);
  k.define(kernelSymbol(k.target.name, name, "count"), {pointer}, [&](ArrayRef<Val> in) {
    k.enter(op, in[0]);
    return countTasks(k, op);
  });
  k.define(kernelSymbol(k.target.name, name, "run"),
           {pointer, pointer, k.type(I64), k.type(I64), pointer}, [&](ArrayRef<Val> in) {
             k.enter(op, in[0], in[1], in[4]);
             emitTasks(k, op, in[2], in[3]);
             return Val();
           });
}

struct GenerateKernels : impl::GenerateKernelsBase<GenerateKernels> {
  using GenerateKernelsBase::GenerateKernelsBase;

  void runOnOperation() override {
    if (failed(generate()))
      signalPassFailure();
  }

  LogicalResult generate() {
    const std::optional<CpuTarget> target = findVariant(variant.getValue());
    if (!target)
      return getOperation().emitError() << "unknown variant '" << variant << "'";
    const auto stages = stage::placedStages(getOperation());
    if (failed(stages))
      return failure();

    auto builder = OpBuilder::atBlockEnd(getOperation().getBody());
    Kernel k(ModuleOp::create(builder, builder.getUnknownLoc(), target->name), *target);
    DenseMap<Attribute, StringAttr> names;
    for (Operation *op : *stages) {
      if (stage::isCollective(op))
        continue;
      if (isa<stage::JoinedOp>(op))
        return op->emitOpError("is only for a GPU");
      StringAttr &name = names[signatureOf(op)];
      if (!name) {
        name = builder.getStringAttr(op->getName().stripDialect() + Twine(names.size() - 1));
        TypeSwitch<Operation *>(op)
            .Case<stage::EmbedOp, stage::RowsOp, stage::MatmulOp, stage::IndexOp, stage::AttendOp,
                  stage::MergeOp, stage::ScanOp>([&](auto typed) { defineKernel(k, typed, name); })
            .Default([](Operation *other) {
              fail("there is no CPU kernel for ", other->getName().getStringRef().str());
            });
      }
      op->setAttr(KernelName, name);
    }
    k.module->setAttr(ScratchBytes, builder.getI64IntegerAttr(k.scratchBytes));
    if (k.hasCommonBits)
      k.module->setAttr(CommonBits, builder.getUnitAttr());
    return success();
  }
};

} // namespace
} // namespace ingot
