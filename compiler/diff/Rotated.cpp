#include "compiler/diff/Rotated.h"

#include "compiler/diff/PackedTensor.h"
#include "compiler/frontend/files/Hadamard.h"

#include <algorithm>
#include <cmath>

namespace ingot::diff {
namespace {

/// Passes over what does not fit the checkpoint, which the check of the weights then reports.
void rotateEntry(const Entry &entry, const std::string &fileName, Checkpoint &checkpoint,
                 WeightReport &report) {
  const auto tensors = parseDescription(entry.description, entry.weights.size(), fileName).tensors;
  for (const TensorEntry &matrix : tensors) {
    const auto own = checkpoint.tensors.find(matrix.name);
    const auto vector = std::ranges::find(tensors, matrix.inputScales, &TensorEntry::name);
    if (vector == tensors.end() || own == checkpoint.tensors.end() || !canBeRotated(*own->second))
      continue;
    const PackedTensor packed(*vector, entry.weights);
    if (vector->isMatrix || vector->columns < own->second->columns || !packed.isWellFormed())
      continue;
    std::vector<float> scales(vector->columns);
    packed.read(0, 1, scales);
    scales.resize(own->second->columns);
    const auto addFault = [&](const char *text) {
      report.faults.push_back({matrix.name, std::nullopt, text, matrix.layer});
    };
    if (!std::ranges::all_of(scales, [](float scale) { return std::isnormal(scale); })) {
      addFault("a scale of its input is 0 or not finite");
      continue;
    }
    rotateWithScales(checkpoint.tensors, matrix.name, vector->name, scales, vector->columns);
    // The rotation spreads one wrong scale so thinly that the weights may stay within their bounds.
    if (own->second->inputScalesDigest != matrix.inputScalesDigest)
      addFault("the scales of its input are not those that it was rotated with");
  }
}

} // namespace

Checkpoint rotatedAs(const ModelFile &file, Checkpoint checkpoint, WeightReport &report) {
  for (const Model::Entry &wanted : checkpoint.entries)
    if (const Entry *entry = file.findEntry(wanted.name))
      rotateEntry(*entry, file.name(), checkpoint, report);
  return checkpoint;
}

} // namespace ingot::diff
