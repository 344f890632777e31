#include "compiler/eager/Eager.h"

#include "compiler/eager/CheckpointWeight.h"
#include "compiler/eager/Interpreter.h"
#include "compiler/eager/ModelIr.h"
#include "compiler/frontend/model/Types.h"
#include "dialects/llm/SharedCaches.h"
#include "runtime/support/Error.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Limits.h"

#include <deque>

namespace ingot::eager {
namespace {

class EagerBackend final : public Backend {
public:
  EagerBackend(const Checkpoint &checkpoint, Recipe recipe, std::shared_ptr<const ModelIr> ir,
               mlir::func::FuncOp entry, unsigned threads, const EagerBackend *first = nullptr)
      : checkpoint(checkpoint), recipe(std::move(recipe)), ir(std::move(ir)), entry(entry),
        threadCount(threads), workers(threads),
        interpreter(
            entry, [&](llm::WeightOp op) -> const Weight & { return weightOf(op); }, workers,
            first ? &first->interpreter : nullptr),
        cacheBlocks(first && llm::borrowsCache(entry) ? first->cacheBlocks
                                                      : std::make_shared<uint32_t>()) {}

  ModelShape shape() const override { return shapeOf(entry, checkpoint); }

  std::unique_ptr<Backend> openEntry(std::string_view name) override {
    const auto find = [&](const ModelIr &within) {
      return *llvm::find_if(within.entries(), [&](mlir::func::FuncOp each) {
        return each.getName() == llvm::StringRef(name);
      });
    };
    if (std::ranges::count(checkpoint.entries, name, &Model::Entry::name) != 0)
      return std::make_unique<EagerBackend>(checkpoint, recipe, ir, find(*ir), threadCount, this);
    const Checkpoint *tower = checkpoint.tower.get();
    if (!tower || std::ranges::count(tower->entries, name, &Model::Entry::name) == 0)
      return nullptr;
    const auto own = std::make_shared<const ModelIr>(*tower, recipeOfTower(recipe));
    return std::make_unique<EagerBackend>(*tower, Recipe(), own, find(*own), threadCount);
  }

  void reserveCache(uint32_t blocks) override { *cacheBlocks = blocks; }

  void run(const Batch &batch) override {
    batch.verify(shape(), *cacheBlocks);
    if (!shape().takesWholeTexts && !llvm::all_equal(batch.sequences))
      fail("the eager model serves one request at a time");
    results.clear(); // Two batches of logits may not fit.
    results = interpreter.run(batch);
    checkInputs();
  }

  std::span<const float> outputIn(size_t port, size_t index, RowBuffer &) override {
    return results[port][index];
  }

private:
  const Weight &weightOf(llm::WeightOp op) {
    const std::string name = op.getLabel().str();
    return weights.emplace_back(*checkpoint.tensors.at(name), name, formatOf(llm::elementOf(op)),
                                op.getCarried(), spareBytes);
  }

  const Checkpoint &checkpoint;
  Recipe recipe;
  std::shared_ptr<const ModelIr> ir;
  mlir::func::FuncOp entry;
  unsigned threadCount;
  std::atomic<int64_t> spareBytes = limits::MaxEagerWeightBytes;
  std::deque<CheckpointWeight> weights;
  Workers workers;
  Interpreter interpreter;
  std::shared_ptr<uint32_t> cacheBlocks;
  std::vector<Rows> results;
};

} // namespace

HostedModel hostModel(const Checkpoint &checkpoint, const Recipe &recipe, std::string name,
                      std::vector<std::string> &notices) {
  auto ir = std::make_shared<const ModelIr>(checkpoint, recipe);
  llvm::append_range(notices, ir->notices);
  return {.name = std::move(name),
          .shape = shapeOf(ir->function(), checkpoint),
          .makeBackend =
              [&checkpoint, recipe, ir](unsigned threads) {
                return std::make_unique<EagerBackend>(checkpoint, recipe, ir, ir->function(),
                                                      threads);
              },
          .tokenizer = checkpoint.tokenizer,
          .chatTemplate = checkpoint.chatTemplate,
          .stopIds = checkpoint.stopIds,
          .sampling = checkpoint.sampling,
          .toolTemplate = checkpoint.toolTemplate};
}

} // namespace ingot::eager
