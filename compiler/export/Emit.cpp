// `--emit`: a model as text.
#include "compiler/codegen/cuda/Ptx.h"
#include "compiler/codegen/object/ObjectCode.h"
#include "compiler/export/Pipeline.h"

#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

namespace ingot {
namespace {

std::string emitRank(const Checkpoint &checkpoint, const ExportOptions &options, PipelineForm form,
                     uint32_t rank) {
  const Pipeline pipeline(checkpoint, options, form, rank);
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (form <= PipelineForm::Vector) {
    stream << pipeline.module() << "\n";
    return text;
  }
  if (options.gpu) {
    llvm::LLVMContext context;
    const std::unique_ptr<llvm::Module> module = cuda::lowerToLlvm(pipeline.module(), context);
    if (form == PipelineForm::Asm)
      return cuda::generatePtx(*module);
    stream << *module;
    return text;
  }
  for (const CpuTarget &target : options.targets) {
    llvm::LLVMContext context;
    const std::unique_ptr<llvm::Module> module = lowerToLlvm(pipeline.kernels(target), context);
    optimize(*module, target);
    if (form == PipelineForm::Llvm)
      stream << *module;
    else
      stream << generateCode(*module, target, CodeForm::Assembly);
  }
  return text;
}

} // namespace

std::string emitModel(const Checkpoint &checkpoint, const ExportOptions &options,
                      PipelineForm form) {
  std::string text;
  for (uint32_t rank = 0; rank < (form < PipelineForm::Shard ? 1 : options.ranks); ++rank)
    text += emitRank(checkpoint, options, form, rank);
  return text;
}

} // namespace ingot
