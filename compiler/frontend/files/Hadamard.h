#pragma once

#include "compiler/frontend/files/Tensor.h"

namespace ingot {

/// The matrix that gives the same products once its input has gone through `llm.hadamard`. One that
/// is quantized, or whose width is no multiple of a run, stays as it is.
SharedTensor forRotatedInput(SharedTensor matrix);

} // namespace ingot
