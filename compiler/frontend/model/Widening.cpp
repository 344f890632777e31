#include "compiler/frontend/model/Widening.h"

#include "runtime/support/Text.h"

#include <iomanip>

namespace ingot {
namespace {

/// Less growth than this, as from a zero point that takes a byte, is not worth a word.
constexpr double LeastGrowth = 1.03;
constexpr double PanelRows = 32;

struct Sums {
  double weights = 0;
  double storedBits = 0;
  double heldBits = 0;
};

} // namespace

std::optional<std::string> describeWidening(std::span<const TensorEntry> entries,
                                            const Model &model) {
  std::map<std::string, Sums> byKind;
  int64_t count = 0;
  bool hasFloats = false;
  for (const TensorEntry &entry : entries) {
    const Tensor &tensor = *model.tensors.at(entry.name);
    const bool isFloat = std::holds_alternative<FloatType>(entry.format) &&
                         std::holds_alternative<FloatType>(tensor.format);
    const double held = 8.0 * entry.panelBytes / PanelRows / entry.columns;
    if (tensor.storage.name.empty() || !entry.isMatrix || !(entry.carried || isFloat) ||
        held <= LeastGrowth * tensor.storage.bitsPerWeight)
      continue;
    const auto weights = static_cast<double>(tensor.rows * tensor.columns);
    Sums &sums = byKind[concat(tensor.storage.name, " as ", describe(entry.format))];
    sums.weights += weights;
    sums.storedBits += weights * tensor.storage.bitsPerWeight;
    sums.heldBits += weights * held;
    ++count;
    hasFloats |= isFloat;
  }
  if (count == 0)
    return std::nullopt;

  std::string kinds;
  double extraBits = 0;
  for (const auto &[kind, sums] : byKind) {
    kinds += concat(std::setprecision(3), kinds.empty() ? "" : "; ", kind, ", from ",
                    sums.storedBits / sums.weights, " to ", sums.heldBits / sums.weights,
                    " bits a weight");
    extraBits += sums.heldBits - sums.storedBits;
  }
  return concat("widening ", count, count == 1 ? " matrix" : " matrices",
                " whose values no smaller panel holds, which adds ", std::fixed,
                std::setprecision(1), extraBits / 8e6, " MB: ", kinds,
                hasFloats ? ". `--quantize int8` is smaller and faster, and loses little" : "");
}

} // namespace ingot
