#include "compiler/frontend/files/Hadamard.h"

#include "compiler/frontend/files/Tensors.h"
#include "runtime/support/Digest.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ingot {
namespace {

/// With a constant `Half`, the compiler vectorizes this.
template <size_t Half = 1>
void butterflies(std::array<double, HadamardRun> &run) {
  for (size_t first = 0; first < run.size(); first += 2 * Half)
    for (size_t i = first; i < first + Half; ++i)
      std::tie(run[i], run[i + Half]) = std::pair(run[i] + run[i + Half], run[i] - run[i + Half]);
  if constexpr (2 * Half < HadamardRun)
    butterflies<2 * Half>(run);
}

class Rotated final : public Tensor {
public:
  Rotated(SharedTensor base, const std::string &nameOfScales, std::vector<float> scales)
      : Tensor(*base), base(std::move(base)), scales(std::move(scales)) {
    isFinerThanFormat = takesRotatedInput = true;
    inputScales = nameOfScales;
    inputScalesDigest = digestOf({reinterpret_cast<const char *>(this->scales.data()),
                                  std::span(this->scales).size_bytes()});
    if (std::holds_alternative<QuantFormat>(format)) {
      format = FloatType::F32;
      inputOrder.clear();
    }
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    base->readFloats(firstRow, count, values);
    for (int64_t row = 0; row < count; ++row) {
      const std::span own = values.subspan(row * columns, columns);
      std::ranges::transform(own, scales, own.begin(), std::divides());
      rotateRuns(own);
    }
  }

private:
  SharedTensor base;
  /// Empty if there are none.
  std::vector<float> scales;
};

} // namespace

void rotateRuns(std::span<float> values) {
  for (; !values.empty(); values = values.subspan(HadamardRun)) {
    std::array<double, HadamardRun> run{};
    std::ranges::copy(values.first(HadamardRun), run.begin());
    butterflies(run);
    std::ranges::transform(run, values.begin(), [](double sum) {
      return static_cast<float>(sum * (1 / std::sqrt(double{HadamardRun})));
    });
  }
}

bool canBeRotated(const Tensor &matrix) {
  return !matrix.takesRotatedInput && matrix.columns % HadamardRun == 0;
}

SharedTensor forRotatedInput(SharedTensor matrix) {
  if (!std::holds_alternative<FloatType>(matrix->format) || !canBeRotated(*matrix))
    return matrix;
  return std::make_shared<Rotated>(std::move(matrix), "", std::vector<float>());
}

void rotateWithScales(std::map<std::string, SharedTensor, std::less<>> &tensors,
                      const std::string &matrix, const std::string &nameOfScales,
                      std::span<const float> scales, int64_t width) {
  std::vector<float> repeated(width);
  for (int64_t column = 0; column < width; ++column)
    repeated[column] = scales[column % scales.size()];
  tensors[nameOfScales] = tensorOf(std::move(repeated));
  tensors[matrix] = std::make_shared<Rotated>(tensors.at(matrix), nameOfScales,
                                              std::vector(scales.begin(), scales.end()));
}

} // namespace ingot
