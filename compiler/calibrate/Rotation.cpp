#include "compiler/calibrate/Rotation.h"

#include "compiler/calibrate/Balance.h"
#include "compiler/frontend/files/Hadamard.h"
#include "dialects/llm/Llm.h"

#include "llvm/ADT/MapVector.h"

namespace ingot::calibration {
namespace {

/// Tensors that read one input, and so share its scales.
struct Sharers {
  Source source;
  std::vector<std::string> tensors;
};

std::vector<Sharers> findSharers(std::span<const Matrix> matrices, const Checkpoint &checkpoint,
                                 const Evidence &evidence) {
  // A tied matrix may be held twice.
  llvm::MapVector<llvm::StringRef, Source> sources;
  for (const Matrix &matrix : matrices)
    if (matrix.isRotated)
      evidence.addReaders(matrix, *checkpoint.tensors.at(matrix.name), sources[matrix.name]);
  std::map<std::tuple<std::string, std::string, int64_t>, Sharers> byInput;
  for (const auto &[name, source] : sources) {
    Sharers &sharers = byInput[{source.operands.input, source.table, source.columns}];
    sharers.source = source;
    sharers.tensors.push_back(name.str());
  }
  const auto all = llvm::make_second_range(byInput);
  return {all.begin(), all.end()};
}

} // namespace

std::set<std::string> findRotatable(mlir::func::FuncOp function, const Checkpoint &checkpoint) {
  std::set<std::string> names;
  std::set<std::string> kept;
  for (llm::WeightOp weight : function.getOps<llm::WeightOp>()) {
    const std::string name = weight.getLabel().str();
    const bool suits = isa<llm::QuantType>(llm::elementOf(weight)) && !weight.getCarried() &&
                       canBeRotated(*checkpoint.tensors.at(name));
    (suits ? names : kept).insert(name);
  }
  std::erase_if(names, [&](const std::string &name) { return kept.contains(name); });
  return names;
}

int64_t rotateMatrices(std::span<const Matrix> matrices, Checkpoint &checkpoint,
                       const Evidence &evidence, eager::Workers &workers) {
  const std::vector<Sharers> all = findSharers(matrices, checkpoint, evidence);
  std::vector<std::vector<float>> scales(all.size());
  workers.forEach(std::ssize(all), [&](int64_t index) {
    scales[index] =
        balancingScales(evidence.inputsOf(all[index].source), checkpoint, all[index].tensors);
  });
  int64_t bytes = 0;
  for (const auto [sharers, own] : llvm::zip_equal(all, scales)) {
    const Operands &operands = sharers.source.operands;
    const int64_t width = std::ssize(own) * (operands.hasParts ? operands.choices : 1);
    for (const std::string &name : sharers.tensors)
      rotateWithScales(checkpoint.tensors, name, sharers.tensors.front() + ".input_scales", own,
                       width);
    bytes += width * int64_t{sizeof(float)};
  }
  return bytes;
}

} // namespace ingot::calibration
