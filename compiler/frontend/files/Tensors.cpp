#include "compiler/frontend/files/Tensors.h"

#include <algorithm>
#include <utility>

namespace ingot {
namespace {

/// Bounds the scratch memory of a read, however many rows it asks for.
constexpr int64_t SlabRows = 64;

class MappedFloats final : public Tensor {
public:
  MappedFloats(const StoredArray &array, FloatType type)
      : file(array.file), data(array.data), type(type),
        rowStride(array.strides.front() * static_cast<int64_t>(byteWidth(type))),
        columnStride(array.strides.back() * static_cast<int64_t>(byteWidth(type))) {
    rows = array.shape.size() == 1 ? 1 : array.shape.front();
    columns = array.shape.back();
    format = type;
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    const char *first = data + firstRow * rowStride;
    if (std::cmp_equal(columnStride, byteWidth(type))) {
      for (int64_t row = 0; row < count; ++row)
        widen(type, first + row * rowStride, columns, &values[row * columns]);
      return;
    }
    // Of a transposed matrix, a piece of a column is adjacent in the file.
    const int64_t piece = std::cmp_equal(rowStride, byteWidth(type)) ? SlabRows : 1;
    std::array<float, SlabRows> held{};
    for (int64_t row = 0; row < count; row += piece) {
      const int64_t height = std::min(piece, count - row);
      for (int64_t column = 0; column < columns; ++column) {
        widen(type, first + row * rowStride + column * columnStride, height, held.data());
        for (int64_t i = 0; i < height; ++i)
          values[(row + i) * columns + column] = held[i];
      }
    }
  }

private:
  SharedFile file;
  const char *data;
  FloatType type;
  int64_t rowStride; ///< In bytes, like columnStride.
  int64_t columnStride;
};

class HeldFloats final : public Tensor {
public:
  HeldFloats(std::vector<float> held, int64_t height) : held(std::move(held)) {
    rows = height;
    columns = std::ssize(this->held) / height;
    format = FloatType::F32;
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    std::copy_n(held.begin() + firstRow * columns, count * columns, values.begin());
  }

private:
  std::vector<float> held;
};

class SelectedRows final : public Tensor {
public:
  SelectedRows(SharedTensor matrix, std::vector<int64_t> order)
      : Tensor(*matrix), matrix(std::move(matrix)), order(std::move(order)) {
    rows = std::ssize(this->order);
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    forEachRunOf(std::span(order).subspan(firstRow, count), [&](int64_t row, int64_t length) {
      matrix->readFloats(order[firstRow + row], length,
                         values.subspan(row * columns, length * columns));
    });
  }

  QuantizedRows readQuantized(int64_t firstRow, int64_t count) const override {
    QuantizedRows result(std::get<QuantFormat>(format), count, columns);
    forEachRunOf(std::span(order).subspan(firstRow, count), [&](int64_t row, int64_t length) {
      result.copyRows(row, matrix->readQuantized(order[firstRow + row], length), 0, length);
    });
    return result;
  }

private:
  SharedTensor matrix;
  std::vector<int64_t> order;
};

class RowRange final : public Tensor {
public:
  RowRange(SharedTensor matrix, int64_t first, int64_t count)
      : Tensor(*matrix), matrix(std::move(matrix)), first(first) {
    rows = count;
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    matrix->readFloats(first + firstRow, count, values);
  }

  QuantizedRows readQuantized(int64_t firstRow, int64_t count) const override {
    return matrix->readQuantized(first + firstRow, count);
  }

private:
  SharedTensor matrix;
  int64_t first;
};

class SelectedElements final : public Tensor {
public:
  SelectedElements(SharedTensor vector, std::vector<int64_t> order)
      : vector(std::move(vector)), order(std::move(order)) {
    rows = 1;
    columns = std::ssize(this->order);
    format = this->vector->format;
  }

  void readFloats(int64_t /*firstRow*/, int64_t count, std::span<float> values) const override {
    const std::vector<float> all = readAll(*vector);
    for (int64_t i = 0; i < count * columns; ++i)
      values[i] = all[order[i]];
  }

private:
  SharedTensor vector;
  std::vector<int64_t> order;
};

class TransposedBlocks final : public Tensor {
public:
  TransposedBlocks(SharedTensor given, int64_t count) : blocks(std::move(given)) {
    rows = blocks->columns * count;
    columns = blocks->rows / count;
    const bool isQuantized = !std::holds_alternative<FloatType>(blocks->format);
    format = isQuantized ? FloatType::F16 : blocks->format;
    isFinerThanFormat = isQuantized || blocks->isFinerThanFormat;
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    const int64_t height = blocks->columns;
    std::vector<float> block(columns * height);
    for (int64_t row = firstRow; row < firstRow + count; ++row) {
      if (row == firstRow || row % height == 0)
        blocks->readFloats(row / height * columns, columns, block);
      for (int64_t column = 0; column < columns; ++column)
        values[(row - firstRow) * columns + column] = block[column * height + row % height];
    }
  }

private:
  SharedTensor blocks;
};

class Stacked final : public Tensor {
public:
  explicit Stacked(std::vector<SharedTensor> given)
      : Tensor(*given.front()), parts(std::move(given)), height(rows) {
    rows = height * (std::ssize(parts) - 1) + parts.back()->rows;
    isFinerThanFormat = std::ranges::any_of(parts, &Tensor::isFinerThanFormat);
    for (const SharedTensor &part : parts)
      format = commonFormat(format, part->format).value();
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    forEachPart(firstRow, count, [&](const Tensor &part, int64_t own, int64_t row, int64_t length) {
      part.readFloats(own, length, values.subspan(row * columns, length * columns));
    });
  }

  QuantizedRows readQuantized(int64_t firstRow, int64_t count) const override {
    QuantizedRows result(std::get<QuantFormat>(format), count, columns);
    forEachPart(firstRow, count, [&](const Tensor &part, int64_t own, int64_t row, int64_t length) {
      QuantizedRows stretch = part.readQuantized(own, length);
      if (stretch.format.offset != result.format.offset)
        stretch.offsets.assign(stretch.scales.size(),
                               static_cast<float>(1U << (result.format.bits - 1)));
      result.copyRows(row, stretch, 0, length);
    });
    return result;
  }

private:
  /// Visits the stretches of rows in one part, with their start in it and among those asked for.
  void forEachPart(int64_t firstRow, int64_t count, const auto &visit) const {
    for (int64_t row = 0; row < count;) {
      const int64_t own = (firstRow + row) % height;
      const int64_t length = std::min(count - row, height - own);
      visit(*parts[(firstRow + row) / height], own, row, length);
      row += length;
    }
  }

  std::vector<SharedTensor> parts;
  int64_t height;
};

class SideBySide final : public Tensor {
public:
  explicit SideBySide(std::vector<SharedTensor> given)
      : Tensor(*given.front()), parts(std::move(given)) {
    columns *= std::ssize(parts);
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    const int64_t width = parts.front()->columns;
    for (int64_t row = 0; row < count; ++row)
      for (int64_t column = 0; column < columns; column += width)
        parts[column / width]->readFloats(firstRow + row, 1,
                                          values.subspan(row * columns + column, width));
  }

private:
  std::vector<SharedTensor> parts;
};

} // namespace

QuantizedRows Tensor::readQuantized(int64_t /*firstRow*/, int64_t /*count*/) const {
  fail("a tensor of ", describe(format), " has no quantized rows");
}

void QuantizedTensor::readFloats(int64_t firstRow, int64_t count, std::span<float> values) const {
  std::vector<float> sorted;
  for (int64_t row = 0; row < count; row += SlabRows) {
    const int64_t height = std::min(SlabRows, count - row);
    const std::span<float> slab = values.subspan(row * columns, height * columns);
    readQuantized(firstRow + row, height).dequantize(slab);
    if (inputOrder.empty())
      continue;
    sorted.assign(slab.begin(), slab.end());
    for (int64_t start = 0; start < height * columns; start += columns)
      for (int64_t column = 0; column < columns; ++column)
        slab[start + inputOrder[column]] = sorted[start + column];
  }
}

SharedTensor floatTensor(const StoredArray &array) {
  const std::optional<FloatType> type = array.floatType();
  if (!type)
    array.refuse("has the type ", array.type,
                 "; weights must be F32, F16 or BF16, so save the model in one of those");
  if (array.shape.empty() || array.shape.size() > 2 || elementCount(array.shape) == 0)
    array.refuse("has the shape ", describeShape(array.shape), ", not that of a vector or matrix");
  return std::make_shared<MappedFloats>(array, *type);
}

SharedTensor tensorOf(std::vector<float> values, int64_t rows) {
  return std::make_shared<HeldFloats>(std::move(values), rows);
}

SharedTensor selectRows(SharedTensor matrix, std::vector<int64_t> order) {
  return std::make_shared<SelectedRows>(std::move(matrix), std::move(order));
}

SharedTensor rowRange(SharedTensor matrix, int64_t first, int64_t count) {
  return std::make_shared<RowRange>(std::move(matrix), first, count);
}

SharedTensor transposeEach(SharedTensor matrices, int64_t count) {
  return std::make_shared<TransposedBlocks>(std::move(matrices), count);
}

SharedTensor selectElements(SharedTensor vector, std::vector<int64_t> order) {
  return std::make_shared<SelectedElements>(std::move(vector), std::move(order));
}

std::optional<WeightFormat> commonFormat(const WeightFormat &first, const WeightFormat &second) {
  if (first == second)
    return first;
  const auto *left = std::get_if<QuantFormat>(&first);
  const auto *right = std::get_if<QuantFormat>(&second);
  if (left == nullptr || right == nullptr || left->levels || left->subScales)
    return std::nullopt;
  const auto widened = [](QuantFormat format, const QuantFormat &other) {
    if (other.scaleType == FloatType::F32)
      format.scaleType = FloatType::F32;
    if (format.offset == OffsetKind::None && other.offset == OffsetKind::ZeroPoint)
      format.offset = OffsetKind::ZeroPoint;
    return format;
  };
  if (widened(*left, *right) != widened(*right, *left))
    return std::nullopt;
  return widened(*left, *right);
}

SharedTensor join(std::vector<SharedTensor> parts, Axis axis) {
  if (parts.size() == 1)
    return parts.front();
  if (axis == Axis::Rows)
    return std::make_shared<Stacked>(std::move(parts));
  return std::make_shared<SideBySide>(std::move(parts));
}

std::vector<float> readAll(const Tensor &tensor) {
  std::vector<float> values(tensor.rows * tensor.columns);
  tensor.readFloats(0, tensor.rows, values);
  return values;
}

bool areEqual(const Tensor &first, const Tensor &second) {
  if (first.rows != second.rows || first.columns != second.columns || first.format != second.format)
    return false;
  std::vector<float> left(first.columns);
  std::vector<float> right(first.columns);
  for (int64_t row = 0; row < first.rows; ++row) {
    first.readFloats(row, 1, left);
    second.readFloats(row, 1, right);
    if (std::memcmp(left.data(), right.data(), left.size() * sizeof(float)) != 0)
      return false;
  }
  return true;
}

} // namespace ingot
