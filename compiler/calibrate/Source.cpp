#include "compiler/calibrate/Source.h"

namespace ingot::calibration {
namespace {

void checkFinite(const Inputs &inputs, const Source &source) {
  if (!inputs.isFinite())
    refuseNotFinite(source.operands.input);
}

} // namespace

void Evidence::addReaders(const Matrix &matrix, const Tensor &tensor, Source &source) const {
  source.columns = tensor.columns;
  source.experts = matrix.experts;
  for (const Reader &reader : matrix.readers) {
    if (reader.isLookup)
      source.table = matrix.name;
    else
      source.operands = recording.operands.at(reader.label);
  }
}

Inputs Evidence::inputsOf(const Source &source) const {
  const Operands &operands = source.operands;
  // Where each expert has columns of its own, the others' inputs say nothing about them.
  const bool isShared = !operands.input.empty() && !operands.hasParts;
  Inputs all(source.columns, isShared ? recording.values.at(operands.input) : Inputs::Runs());
  if (!source.table.empty()) {
    const Sensitivity &lookups = sensitivities.at(source.table);
    all.blend(lookups.lookupEnergies, lookups.lookupShare);
  }
  checkFinite(all, source);
  return all;
}

void Evidence::forEachExpert(const Source &source,
                             llvm::function_ref<void(const Inputs &)> use) const {
  const Inputs all = inputsOf(source);
  if (source.operands.route.empty()) {
    use(all);
    return;
  }
  for (const Recording::Runs &runs :
       recording.inputsOfExperts(source.operands, source.columns, source.experts)) {
    Inputs own(source.columns, runs);
    own.blend(all.energies(), FewInputs / static_cast<float>(FewInputs + own.count()));
    checkFinite(own, source);
    use(own);
  }
}

} // namespace ingot::calibration
