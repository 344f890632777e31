// Finds in a recording what a matrix was multiplied by.
#pragma once

#include "compiler/calibrate/Budget.h"
#include "compiler/calibrate/Recorder.h"
#include "compiler/calibrate/Sensitivity.h"

namespace ingot::calibration {

/// Where a matrix gets its inputs from.
struct Source {
  /// Of a linear; empty for a table that is only looked up.
  Operands operands;
  /// The tensor, if it is looked up.
  std::string table;
  int64_t columns = 0;
  int64_t experts = 1;

  auto operator<=>(const Source &) const = default;
};

/// An expert's own inputs count for half once it has so many, and what stands in for them for the
/// rest.
constexpr int64_t FewInputs = 16;

/// All that the text has shown.
struct Evidence {
  /// Adds what this copy of a tensor reads to `source`.
  void addReaders(const Matrix &matrix, const Tensor &tensor, Source &source) const;
  /// The inputs of all experts together.
  Inputs inputsOf(const Source &source) const;
  /// Those of each expert in turn, or those of a plain matrix.
  void forEachExpert(const Source &source, llvm::function_ref<void(const Inputs &)> use) const;

  const Recording &recording;
  /// By tensor. Every table has one.
  std::map<std::string, Sensitivity> sensitivities;
};

} // namespace ingot::calibration
