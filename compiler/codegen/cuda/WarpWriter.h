#pragma once

#include "compiler/codegen/cuda/Kernel.h"
#include "compiler/codegen/kernels/BlockWriter.h"

namespace ingot::cuda {

/// A BlockWriter for a block of values that lies in several threads of a warp, with a scalar or a
/// vector in each. Their lanes are `spacing` apart. The whole warp takes part.
template <typename Base>
class WarpWriter : public Base {
public:
  template <typename... Arguments>
  WarpWriter(Kernel &kernel, int64_t spacing, Arguments &&...arguments)
      : Base(std::forward<Arguments>(arguments)...), kernel(kernel), spacing(spacing) {}

protected:
  Val acrossBlock(Val values, Combine combine) override {
    end = spacing * stage::Q8Block::Length / std::max<int64_t>(values.lanes(), 1);
    return kernel.acrossWarp(values.lanes() ? values.reduce(combine) : values, combine, spacing,
                             end);
  }

  std::pair<Val, Val> sumHalves(Val values) override {
    const Val half =
        kernel.acrossWarp(values.lanes() ? values.sum() : values, add, spacing, end / 2);
    return {half, kernel.acrossWarp(half, add, end / 2, end) - half};
  }

  Val storedSum(Val sum, Val scale) override { return sum.to(F32) * scale; }

  void oncePerBlock(llvm::function_ref<void()> body) override {
    kernel.when(kernel.lane() % end < spacing, body);
  }

  Kernel &kernel;

private:
  int64_t spacing;
  /// The threads of the latest block differ in the bits of their lanes from `spacing` up to this.
  int64_t end = 0;
};

} // namespace ingot::cuda
