#include "compiler/eager/ModelIr.h"

#include "compiler/frontend/model/Import.h"
#include "compiler/transforms/recipe/Passes.h"
#include "dialects/llm/Passes.h"
#include "dialects/llm/SharedCaches.h"
#include "runtime/support/Error.h"

using namespace mlir;

namespace ingot::eager {

ModelIr::ModelIr(const Checkpoint &checkpoint, const Recipe &recipe)
    : module(importModel(context, checkpoint)) {
  PassManager passes(&context);
  addPrecisionPass(passes, recipe);
  addQuantizePass(passes, recipe);
  passes.addNestedPass<func::FuncOp>(llm::createHoistRowSelection());
  const ScopedDiagnosticHandler handler(
      &context, [&](Diagnostic &diagnostic) { notices.push_back(diagnostic.str()); });
  if (failed(passes.run(*module)))
    fail("cannot apply the recipe: ", notices.back());
}

ModelShape shapeOf(func::FuncOp entry, const Checkpoint &checkpoint) {
  constexpr uint32_t BlockPositions = 32;
  constexpr uint32_t UsualRows = 512;
  const ModelConfig &config = checkpoint.config;
  const auto context = static_cast<uint32_t>(config.contextLength);
  const bool takesWholeTexts = llm::takesWholeTexts(entry);
  ModelShape shape{.vocabSize = static_cast<uint32_t>(config.vocabSize),
                   .contextLength = context,
                   .maxRows = std::max(UsualRows, takesWholeTexts ? context : 0),
                   .kvBlockPositions = BlockPositions,
                   .kvBlockBytes =
                       sizeof(float) * 2 * BlockPositions * config.layers * config.keyDim(),
                   .takesWholeTexts = takesWholeTexts,
                   .borrowsCache = llm::borrowsCache(entry),
                   .outputs = {},
                   .task = checkpoint.task};
  for (llm::InputOp input : entry.getOps<llm::InputOp>())
    shape.inputs.push_back({input.getLabel().str(),
                            static_cast<uint32_t>(input.getLimit() ? 1 : llm::widthOf(input)),
                            input.getLimit().value_or(0)});
  for (OpOperand &result : entry.front().getTerminator()->getOpOperands())
    shape.outputs.push_back({llm::portOf(entry, result.getOperandNumber()).str(),
                             static_cast<uint32_t>(llm::widthOf(result.get()))});
  return shape;
}

} // namespace ingot::eager
