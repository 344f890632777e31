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

#include "compiler/export/Describe.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace ingot {
namespace {

// The verifier runs after every pass: this LLVM has no assertions to catch a misuse.

/// The passes that leave `llm` ops.
void addModelPasses(PassManager &passes, const Recipe &recipe, PipelineForm last,
                    ShardOptions shard) {
  if (last >= PipelineForm::Precision)
    addPrecisionPass(passes, recipe);
  // After precision, since int8 activations take the place of its casts.
  if (last >= PipelineForm::Quantize)
    addQuantizePass(passes, recipe);
  // After quantization, since a cut must lie between groups.
  if (last >= PipelineForm::Shard)
    passes.addNestedPass<func::FuncOp>(createShard(shard));
  // Before fusion, since a stage works on one set of rows.
  if (last >= PipelineForm::Stage)
    passes.addNestedPass<func::FuncOp>(llm::createHoistRowSelection());
}

void addStagePasses(PassManager &passes, int64_t contextLength, bool isForGpu, PipelineForm last) {
  if (last >= PipelineForm::Stage) {
    passes.addNestedPass<func::FuncOp>(createFuse({.contextLength = contextLength}));
    // Before memory is planned, since joined stages use theirs at once.
    if (isForGpu)
      passes.addNestedPass<func::FuncOp>(createJoinStages());
  }
  if (last >= PipelineForm::Planned) {
    passes.addPass(stage::createPlaceWeights({.expertsFirst = isForGpu}));
    passes.addNestedPass<func::FuncOp>(
        stage::createPlanMemory({.reservedBytes = isForGpu ? GpuReservedBytes : 0}));
    passes.addPass(stage::createLendCaches());
  }
}

/// Takes a checkpoint's entries as far as their plan, in a module of their own.
LogicalResult lower(Pipeline::Source &source, ModuleOp module, ShardOptions shard, bool isForGpu,
                    PipelineForm last) {
  PassManager early(module.getContext());
  addModelPasses(early, source.recipe, last, shard);
  if (failed(verify(module)) || failed(early.run(module)))
    return failure();
  for (const func::FuncOp function : module.getOps<func::FuncOp>())
    source.entries.push_back({function, describeOps(function)});
  PassManager late(module.getContext());
  addStagePasses(late, source.contextLength, isForGpu, last);
  return late.run(module);
}

LogicalResult generateForGpu(ModuleOp root) {
  PassManager passes(root.getContext());
  passes.addPass(createGenerateGpuKernels());
  passes.nest("gpu.module").addPass(createCSEPass());
  return passes.run(root);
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
    : root(ModuleOp::create(UnknownLoc::get(&context))),
      towerRecipe(recipeOfTower(options.recipe)) {
  models.push_back({checkpoint, options.recipe, options.contextLength});
  for (const Companion &other : options.companions.first(rank == 0 ? options.companions.size() : 0))
    models.push_back({other.checkpoint, other.recipe,
                      std::min(options.contextLength, other.checkpoint.config.contextLength),
                      other.name + ": "});
  const size_t companions = models.size() - 1;
  if (const Checkpoint *tower = checkpoint.tower.get())
    models.push_back({*tower, towerRecipe, tower->config.contextLength, "tower: "});
  std::string errors;
  std::string prefix;
  llvm::StringSet<> said;
  const ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    const auto name = dyn_cast<NameLoc>(diagnostic.getLocation());
    const bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
    // The entries of a model would each say the same.
    if (!isError && rank == 0 && said.insert(prefix + diagnostic.str()).second)
      options.notify(prefix + diagnostic.str());
    if (isError && errors.empty())
      errors = prefix + (name ? name.getName().str() + ": " : "") + diagnostic.str();
  });
  for (const auto [number, source] : llvm::enumerate(models)) {
    prefix = source.prefix;
    OwningOpRef<ModuleOp> own = importModel(context, source.checkpoint);
    const ShardOptions shard{.rank = rank, .ranks = number == 0 ? options.ranks : 1};
    if (failed(lower(source, *own, shard, options.gpu.has_value(), last)))
      fail(errors);
    if (number != 0 && number <= companions)
      source.entries.front().function.setName(options.companions[number - 1].name);
    root->getBody()->getOperations().splice(root->end(), own->getBody()->getOperations());
  }
  prefix.clear();
  // Equal stages of all entries get one kernel.
  if (last >= PipelineForm::Vector &&
      failed(options.gpu ? generateForGpu(*root) : generateVariants(*root, options.targets)))
    fail(errors);
}

} // namespace ingot
