#pragma once

#include "compiler/codegen/kernels/Emitter.h"

namespace ingot::kernels {

/// Rounds activations to a `stage::Q8Block`. As it stands, the block's values are one vector. On a
/// GPU they lie in the threads of a warp, and the steps that look across them are overridden.
class BlockWriter {
public:
  virtual ~BlockWriter() = default;

  /// `column` is that of the first of the `values`, in the `row` of blocks.
  void storeBlock(Emitter &k, Val values, Val row, Val column);

protected:
  virtual Val acrossBlock(Val values, Combine combine) { return values.reduce(combine); }
  /// The sums of the block's first half and of its second. Only `oncePerBlock` may read them.
  virtual std::pair<Val, Val> sumHalves(Val values);
  /// What a block holds of such a sum.
  virtual Val storedSum(Val sum, Val scale);
  virtual void oncePerBlock(llvm::function_ref<void()> body) { body(); }
};

} // namespace ingot::kernels
