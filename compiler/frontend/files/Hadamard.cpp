#include "compiler/frontend/files/Hadamard.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ingot {
namespace {

constexpr int64_t HadamardRun = 32;

void rotateRuns(std::span<float> values) {
  for (; !values.empty(); values = values.subspan(HadamardRun)) {
    std::array<double, HadamardRun> run{};
    std::ranges::copy(values.first(HadamardRun), run.begin());
    for (size_t half = 1; half < run.size(); half *= 2)
      for (size_t first = 0; first < run.size(); first += 2 * half)
        for (size_t i = first; i < first + half; ++i)
          std::tie(run[i], run[i + half]) =
              std::pair(run[i] + run[i + half], run[i] - run[i + half]);
    std::ranges::transform(run, values.begin(), [](double sum) {
      return static_cast<float>(sum * (1 / std::sqrt(double{HadamardRun})));
    });
  }
}

class Rotated final : public Tensor {
public:
  explicit Rotated(SharedTensor base) : Tensor(*base), base(std::move(base)) {
    isFinerThanFormat = takesRotatedInput = true;
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    base->readFloats(firstRow, count, values);
    rotateRuns(values.first(count * columns));
  }

private:
  SharedTensor base;
};

} // namespace

SharedTensor forRotatedInput(SharedTensor matrix) {
  if (!std::holds_alternative<FloatType>(matrix->format) || matrix->columns % HadamardRun != 0)
    return matrix;
  return std::make_shared<Rotated>(std::move(matrix));
}

} // namespace ingot
