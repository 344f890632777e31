#include "compiler/export/Pipeline.h"

#include "compiler/codegen/cpu/Passes.h"
#include "compiler/codegen/cpu/ShareKernels.h"
#include "compiler/codegen/cuda/Passes.h"
#include "compiler/frontend/model/Import.h"
#include "compiler/transforms/fuse/Passes.h"
#include "compiler/transforms/recipe/Passes.h"
#include "compiler/transforms/shard/Passes.h"
#include "dialects/llm/Passes.h"
#include "dialects/stage/Passes.h"
#include "runtime/support/Error.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace ingot {
namespace {

/// The verifier runs after every pass: this LLVM has no assertions to catch a misuse.
void addPasses(PassManager &passes, const ExportOptions &options, PipelineForm last,
               uint32_t rank) {
  OpPassManager &step = passes.nest<func::FuncOp>();
  if (last >= PipelineForm::Precision)
    addPrecisionPass(step, options.recipe);
  // After precision, since int8 activations take the place of its casts.
  if (last >= PipelineForm::Quantize)
    addQuantizePass(step, options.recipe);
  // After quantization, since a cut must lie between groups.
  if (last >= PipelineForm::Shard)
    step.addPass(createShard({.rank = rank, .ranks = options.ranks}));
  if (last >= PipelineForm::Stage) {
    // Before fusion, since a stage works on one set of rows.
    step.addPass(llm::createHoistRowSelection());
    step.addPass(createReturnHidden());
    step.addPass(
        createFuse({.contextLength = options.contextLength, .quantizeInEpilogue = !options.gpu}));
    // Before memory is planned, since joined stages use theirs at once.
    if (options.gpu)
      step.addPass(createJoinStages());
  }
  if (last >= PipelineForm::Planned) {
    step.addPass(stage::createPlaceWeights());
    step.addPass(stage::createPlanMemory());
  }
  if (last >= PipelineForm::Vector && options.gpu) {
    passes.addPass(createGenerateGpuKernels());
    passes.nest("gpu.module").addPass(createCSEPass());
  }
}

/// The variants are verified once, since after each pass the verifier would read all of them again.
LogicalResult generateVariants(ModuleOp root, ArrayRef<CpuTarget> targets) {
  PassManager generate(root.getContext());
  generate.enableVerifier(false);
  for (const CpuTarget &target : targets)
    generate.addPass(createGenerateKernels({.variant = target.name}));
  if (failed(generate.run(root)))
    return failure();
  shareKernels(root, targets);

  PassManager simplify(root.getContext());
  simplify.enableVerifier(false);
  simplify.nest<ModuleOp>().addPass(createCSEPass());
  return success(succeeded(verify(root)) && succeeded(simplify.run(root)));
}

} // namespace

Pipeline::Pipeline(const Checkpoint &checkpoint, const ExportOptions &options, PipelineForm last,
                   uint32_t rank)
    : root(importModel(context, checkpoint)) {
  std::string errors;
  const ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    const auto name = dyn_cast<NameLoc>(diagnostic.getLocation());
    const bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
    if (!isError && rank == 0)
      options.notify(diagnostic.str());
    if (isError && errors.empty())
      errors = (name ? name.getName().str() + ": " : "") + diagnostic.str();
  });
  PassManager passes(&context);
  addPasses(passes, options, last, rank);
  if (failed(verify(*root)) || failed(passes.run(*root)))
    fail(errors);
  if (last >= PipelineForm::Vector && !options.gpu &&
      failed(generateVariants(*root, options.targets)))
    fail(errors);
}

} // namespace ingot
