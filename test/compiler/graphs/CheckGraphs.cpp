// Usage: check-graphs OUT.so TARGET FIRST_SEED COUNT
// Exports random graphs with random recipes, for a CPU target or for `ptx`, and compares each with
// eager as `ingot diff` does. Prints how often each op occurred.
#include "compiler/diff/Diff.h"
#include "compiler/eager/ModelIr.h"
#include "compiler/export/Export.h"
#include "dialects/llm/Llm.h"
#include "runtime/support/Error.h"
#include "test/compiler/graphs/RandomGraph.h"

#include "llvm/ADT/StringExtras.h"

#include <iostream>
#include <random>

namespace ingot {
namespace {

constexpr std::array Rules = {
    R"("precision": {"dtype": "fp32"})", R"("precision": {"dtype": "bf16"})",
    R"("precision": {"dtype": "fp16"})",
    R"("precision": {"dtype": "fp32"}, "linear:int4": {"groupsize": 32})",
    R"("precision": {"dtype": "bf16", "kv_cache": "int8"}, "linear:int8": {"groupsize": 16})"};

/// Some linears differ from the rest, so that one value is rounded in several ways.
std::string drawRecipe(const Checkpoint &checkpoint, uint64_t seed) {
  const char *general = Rules.at(seed % Rules.size());
  std::mt19937_64 random(seed);
  std::vector<std::string> overrides;
  const eager::ModelIr ir(checkpoint, exactRecipe());
  for (llm::LinearOp op : ir.function().getOps<llm::LinearOp>())
    if (general != Rules.front() && random() % 4 == 0)
      overrides.push_back(concat(R"({"match": ")", op.getLabel().str(), R"(", )",
                                 Rules.at(random() % Rules.size()), "}"));
  return concat("{", general, R"(, "overrides": [)", llvm::join(overrides, ", "), "]}");
}

bool check(const std::string &path, const std::string &target, uint64_t seed,
           std::map<std::string, int> &counts) {
  const bool isGpu = target == "ptx";
  ExportOptions options{.contextLength = !isGpu && seed % 4 == 0 ? 340 : 40,
                        .notify = [](std::string_view) {}};
  options.targets = resolveTargets({isGpu ? "native" : target});
  if (isGpu)
    options.gpu = {.capabilities = {}};
  Checkpoint checkpoint;
  makeRandomModel(checkpoint, seed, options.contextLength);
  options.recipe = parseRecipeJson(drawRecipe(checkpoint, seed), "a random recipe");
  const eager::ModelIr ir(checkpoint, options.recipe);
  for (mlir::func::FuncOp entry : ir.entries())
    for (mlir::Operation &op : entry.front().without_terminator())
      ++counts[op.getName().getStringRef().str()];

  exportModel(checkpoint, options, path);
  const diff::Report report =
      diff::compare(checkpoint, {.exportPath = path, .ranksOps = false, .threads = 1});
  // Without a recipe's roundings, the logits of the whole must agree too.
  const bool isExact = seed % Rules.size() == 0;
  if (report.passed() && report.variants.front().steps > 0 &&
      (!isExact || report.cost->maxKl < 1e-7))
    return true;
  std::cout << emitModel(checkpoint, options, PipelineForm::Stage) << diff::toText(report);
  return false;
}

} // namespace
} // namespace ingot

int main(int argc, char **argv) {
  if (argc != 5)
    return 2;
  const uint64_t first = std::stoull(argv[3]);
  std::map<std::string, int> counts;
  for (uint64_t seed = first; seed < first + std::stoull(argv[4]); ++seed) {
    try {
      if (!ingot::check(argv[1], argv[2], seed, counts))
        ingot::fail("the export does not agree with eager");
    } catch (const ingot::Error &error) {
      std::cerr << "seed " << seed << ": " << error.what() << "\n";
      return 1;
    }
  }
  for (const auto &[op, count] : counts)
    std::cout << op << " " << count << "\n";
}
