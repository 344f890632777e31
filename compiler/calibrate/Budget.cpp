#include "compiler/calibrate/Budget.h"

#include "compiler/calibrate/Mixes.h"
#include "compiler/frontend/model/Types.h"
#include "dialects/stage/Layout.h"
#include "runtime/support/Error.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::calibration {
namespace {

/// A .so pads what comes before its weights to this, and a GGUF file does not.
constexpr int64_t HeaderBytes = int64_t{2} << 20;

/// The same groups and scales, with more bits.
std::vector<QuantFormat> widerThan(const QuantFormat &own, bool isRotated) {
  std::vector<QuantFormat> formats;
  for (const unsigned bits : {3, 4, 5, 6, 8}) {
    if (bits <= own.bits)
      continue;
    QuantFormat &format = formats.emplace_back(own);
    format.bits = bits;
    format.levels.reset();
    if (bits <= 4 && own.offset == OffsetKind::None)
      format.levels = defaultLevels(bits);
    // Scales of few bits would waste what more levels gain, unless all groups are of one size.
    if (format.subScales && bits > 4)
      format.subScales->bits = isRotated && bits < 8 ? std::max(own.subScales->bits, 6U) : 8;
  }
  return formats;
}

/// An override's pattern for one op in several layers.
std::string patternFor(ArrayRef<const Reader *> readers) {
  if (readers.size() == 1)
    return readers.front()->label;
  const auto layers =
      llvm::map_to_vector(readers, [](const Reader *reader) { return concat(*reader->layer); });
  return concat("layers.{", llvm::join(layers, ","), "}.", readers.front()->nameInLayer);
}

Override overrideFor(ArrayRef<const Reader *> readers, const QuantFormat &format) {
  Override override{.match = patternFor(readers)};
  const std::string table = concat("table", format.bits);
  if (readers.front()->isLookup)
    override.rules.embedding = {.key = "embedding:" + (format.levels ? table : "wx"),
                                .format = format};
  else
    override.rules.linear = {.key = "linear:" + (format.levels ? table : "a8wxdq"),
                             .format = format};
  return override;
}

} // namespace

std::vector<Matrix> findMatrices(func::FuncOp function, bool mayWiden,
                                 const std::set<std::string> &rotated) {
  std::vector<Matrix> matrices;
  for (llm::WeightOp weight : function.getOps<llm::WeightOp>()) {
    if (!isa<llm::QuantType>(llm::elementOf(weight)) || weight.getCarried())
      continue;
    Matrix &matrix = matrices.emplace_back(Matrix{.name = weight.getLabel().str()});
    matrix.isRotated = rotated.contains(matrix.name);
    if (auto linear = dyn_cast<llm::LinearOp>(*weight->user_begin()))
      matrix.experts = static_cast<int64_t>(linear.getExperts().value_or(1));
    for (Operation *reader : weight->getUsers())
      matrix.readers.push_back({.label = llm::labelOf(reader).str(),
                                .nameInLayer = llm::nameInLayer(reader).str(),
                                .layer = llm::layerOf(reader),
                                .isLookup = isa<llm::EmbeddingOp>(reader)});
    const auto add = [&](const QuantFormat &format) {
      const Type type =
          cast<ShapedType>(weight.getType()).clone(elementType(weight.getContext(), format));
      matrix.choices.push_back({format, stage::PanelLayout(type).bytes()});
    };
    const auto own = std::get<QuantFormat>(formatOf(llm::elementOf(weight)));
    add(own);
    if (mayWiden)
      llvm::for_each(widerThan(own, matrix.isRotated), add);
  }
  return matrices;
}

int64_t spareBytes(func::FuncOp function, const Checkpoint &checkpoint,
                   const Calibration &calibration) {
  const int64_t needed = stage::matrixBytes(function);
  const auto *given = std::get_if<int64_t>(&*calibration.budget);
  // A GGUF file's own tokenizer is not counted, which leaves room for the rest of our trailer.
  const int64_t overhead = HeaderBytes + std::ssize(checkpoint.tokenizer);
  if (!given)
    return std::max<int64_t>(bytesInMix(std::get<Calibration::Mix>(*calibration.budget), function,
                                        checkpoint.config.layers) -
                                 overhead - needed,
                             0);
  if (*given < needed)
    fail("'calibration.budget' is ", *given, " bytes, but the recipe's matrices take ", needed,
         " before any is widened");
  return *given - needed;
}

std::vector<Override> spend(std::span<const Matrix> matrices, int64_t spare) {
  std::vector<const Choice *> chosen;
  for (const Matrix &matrix : matrices)
    chosen.push_back(&matrix.choices.front());
  while (true) {
    double bestRate = 0;
    std::pair<size_t, const Choice *> best;
    for (const auto [index, matrix] : llvm::enumerate(matrices)) {
      for (const Choice &choice : matrix.choices) {
        const int64_t extra = choice.bytes - chosen[index]->bytes;
        const double rate = (chosen[index]->loss - choice.loss) / std::max<int64_t>(extra, 1);
        if (&choice > chosen[index] && extra <= spare && rate > bestRate)
          std::tie(bestRate, best) = std::pair(rate, std::pair(index, &choice));
      }
    }
    if (!best.second)
      break;
    spare -= best.second->bytes - chosen[best.first]->bytes;
    chosen[best.first] = best.second;
  }

  // One override serves an op in all the layers where it has the same format.
  std::map<std::pair<std::string, std::string>, std::pair<QuantFormat, SmallVector<const Reader *>>>
      widened;
  for (const auto [matrix, choice] : llvm::zip_equal(matrices, chosen)) {
    if (choice == &matrix.choices.front())
      continue;
    for (const Reader &reader : matrix.readers) {
      auto &entry = widened[{reader.nameInLayer, describe(choice->format)}];
      entry.first = choice->format;
      entry.second.push_back(&reader);
    }
  }
  std::vector<Override> overrides;
  overrides.reserve(widened.size());
  for (const auto &[key, entry] : widened)
    overrides.push_back(overrideFor(entry.second, entry.first));
  return overrides;
}

} // namespace ingot::calibration
