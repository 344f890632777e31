#pragma once

#include "compiler/frontend/files/Tensor.h"

#include <map>

namespace ingot {

/// The columns that `llm.hadamard` mixes.
constexpr int64_t HadamardRun = 32;

/// What `llm.hadamard` does, to whole runs.
void rotateRuns(std::span<float> values);

/// Not if it is rotated already, or if its width is no multiple of a run.
bool canBeRotated(const Tensor &matrix);

/// The matrix that gives the same products once its input has gone through `llm.hadamard`. One that
/// is quantized, or cannot be rotated, stays as it is.
SharedTensor forRotatedInput(SharedTensor matrix);

/// Makes `matrix` one whose input is first multiplied by `scales`, and then rotated. The model
/// computes the same afterwards, whatever the scales, as long as none is 0. They become the vector
/// `nameOfScales`, repeated to the input's `width`: each expert may have a part of that to itself.
void rotateWithScales(std::map<std::string, SharedTensor, std::less<>> &tensors,
                      const std::string &matrix, const std::string &nameOfScales,
                      std::span<const float> scales, int64_t width);

} // namespace ingot
