#include "compiler/frontend/files/ReplacedRows.h"

#include <map>

namespace ingot {
namespace {

class WithReplacedRows final : public Tensor {
public:
  WithReplacedRows(SharedTensor matrix, std::span<const int64_t> places, SharedTensor others,
                   FloatType type)
      : Tensor(*matrix), matrix(std::move(matrix)), others(std::move(others)) {
    format = type;
    isFinerThanFormat = true;
    inputOrder.clear();
    for (int64_t index = 0; index < std::ssize(places); ++index)
      sources[places[index]] = index;
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    matrix->readFloats(firstRow, count, values);
    for (auto row = sources.lower_bound(firstRow); row != sources.lower_bound(firstRow + count);
         ++row)
      others->readFloats(row->second, 1,
                         values.subspan((row->first - firstRow) * columns, columns));
  }

private:
  SharedTensor matrix;
  SharedTensor others;
  /// For each row that is replaced, that of `others`.
  std::map<int64_t, int64_t> sources;
};

} // namespace

SharedTensor replaceRows(SharedTensor matrix, std::span<const int64_t> places, SharedTensor others,
                         FloatType type) {
  return std::make_shared<WithReplacedRows>(std::move(matrix), places, std::move(others), type);
}

} // namespace ingot
