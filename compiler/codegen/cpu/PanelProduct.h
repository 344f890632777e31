#pragma once

#include "compiler/codegen/cpu/Kernel.h"

namespace ingot::cpu {

/// The sums of one token: an f32 for each row of a panel.
constexpr int64_t PanelSumBytes = stage::PanelLayout::Rows * FloatBytes;
/// A block's activations stay in cache while every panel passes by. A multiple of every tile.
constexpr int64_t BlockRows = 96;
constexpr int64_t BlockSumBytes = BlockRows * PanelSumBytes;

/// The tokens that one tile multiplies; a whole number of tiles is fastest.
int64_t tokensPerTile(const CpuTarget &target, stage::RowsType input);

/// Rows of input, which are stage::rowStride apart.
struct InputRows {
  stage::RowsType type;
  Val first;
  Val count;
};

/// Multiplies one panel of `matrix` by a block of rows, and returns where their sums are.
Val multiplyPanel(Kernel &k, mlir::Value matrix, Val panel, const InputRows &input);

} // namespace ingot::cpu
