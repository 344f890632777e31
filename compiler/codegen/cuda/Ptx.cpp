#include "compiler/codegen/cuda/Ptx.h"

#include "compiler/codegen/cuda/GpuTarget.h"
#include "compiler/codegen/cuda/Passes.h"
#include "compiler/codegen/object/ObjectCode.h"
#include "runtime/support/Error.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

/// ptxas unrolls and schedules. Nothing here changes the result of float arithmetic.
constexpr StringLiteral Pipeline =
    "function(sroa,infer-address-spaces,early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    "simplifycfg,loop-mssa(loop-rotate,licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    "simplifycfg)";

std::unique_ptr<llvm::TargetMachine> createMachine() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  const llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  llvm::TargetOptions options;
  // Every operation then names its rounding, which also keeps ptxas from fusing it.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, concat("sm_", OldestGpu), "+ptx70", options, std::nullopt));
}

/// To store the low byte of a float's bits, LLVM names the float's register in a `st.b8`. ptxas 13
/// then converts the float's value to an integer, and stores that. So each narrow store gets a
/// register of 16 bits, which LLVM cannot see through.
void separateNarrowStores(llvm::Module &module) {
  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type *half = builder.getInt16Ty();
  auto *copy = llvm::InlineAsm::get(llvm::FunctionType::get(half, {half}, /*isVarArg=*/false),
                                    "mov.b16 $0, $1;", "=h,h", /*hasSideEffects=*/false);
  for (llvm::Function &kernel : module) {
    for (llvm::Instruction &instruction : llvm::instructions(kernel)) {
      auto *store = dyn_cast<llvm::StoreInst>(&instruction);
      llvm::Type *type = store ? store->getValueOperand()->getType() : nullptr;
      if (!type || !type->getScalarType()->isIntegerTy() || type->getPrimitiveSizeInBits() > 16)
        continue;
      builder.SetInsertPoint(store);
      llvm::Type *whole = builder.getIntNTy(type->getPrimitiveSizeInBits());
      llvm::Value *bits = builder.CreateBitCast(store->getValueOperand(), whole);
      store->setOperand(
          0, builder.CreateTrunc(builder.CreateCall(copy, builder.CreateZExt(bits, half)), whole));
    }
  }
}

void optimize(llvm::Module &module) {
  const std::unique_ptr<llvm::TargetMachine> machine = createMachine();
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  // A table would be loaded from memory, to choose among four outputs at most.
  for (llvm::Function &kernel : module)
    kernel.addFnAttr("no-jump-tables", "true");
  runPasses(module, *machine, Pipeline);
  separateNarrowStores(module);
}

} // namespace

std::unique_ptr<llvm::Module> lowerToLlvm(ModuleOp root, llvm::LLVMContext &context) {
  registerGPUDialectTranslation(*root.getContext());
  registerLLVMDialectTranslation(*root.getContext());
  registerNVVMDialectTranslation(*root.getContext());
  Operation *kernels = root.lookupSymbol(GpuModuleName);
  PassManager passes(root.getContext());
  OpPassManager &inside = passes.nest(kernels->getName());
  inside.addPass(createConvertVectorToLLVMPass());
  inside.addPass(createSCFToControlFlowPass());
  inside.addPass(createConvertGpuOpsToNVVMOps());
  inside.addPass(createArithToLLVMConversionPass());
  inside.addPass(createUBToLLVMConversionPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
  std::unique_ptr<llvm::Module> module;
  if (succeeded(passes.run(root)))
    module = translateModuleToLLVMIR(kernels, context, GpuModuleName);
  if (!module)
    fail("internal error: the GPU kernels could not be lowered to LLVM");
  optimize(*module);
  return module;
}

std::string generatePtx(llvm::Module &module) {
  return emitCode(module, *createMachine(), CodeForm::Assembly);
}

} // namespace ingot::cuda
