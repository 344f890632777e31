// The llm dialect. Llm.td documents it.
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/llm/Llm.dialect.h.inc"
#include "dialects/llm/Llm.enum.h.inc"
#include "dialects/llm/Llm.op-interface.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/llm/Llm.typedef.h.inc"
#define GET_OP_CLASSES
#include "dialects/llm/Llm.op.h.inc"

namespace ingot::llm {

/// The arguments of an entry.
enum StepArgument : uint8_t { Tokens, Positions, WantedRows };

/// The attribute that names a result of an entry.
constexpr llvm::StringLiteral PortName = "llm.port";

/// Empty if the result has no name.
llvm::StringRef portOf(mlir::func::FuncOp entry, unsigned result);
/// What the entry returns at this port; null if it has no such port.
mlir::Value outputAt(mlir::func::FuncOp entry, llvm::StringRef port);
/// Whether each step of the entry must hold every row of its texts.
inline bool takesWholeTexts(mlir::func::FuncOp entry) {
  return !entry.getOps<UncachedAttentionOp>().empty();
}

inline llvm::StringRef labelOf(mlir::Operation *op) {
  return op->getAttrOfType<mlir::StringAttr>("label").getValue();
}

inline std::optional<Role> roleOf(mlir::Operation *op) {
  const auto role = op->getAttrOfType<RoleAttr>("role");
  return role ? std::optional(role.getValue()) : std::nullopt;
}

inline std::optional<int64_t> layerOf(mlir::Operation *op) {
  const auto layer = op->getAttrOfType<mlir::IntegerAttr>("layer");
  return layer ? std::optional(layer.getInt()) : std::nullopt;
}

/// The location of an op of a layer, whose label starts with `prefix`. Passes hand a location on to
/// what they make of the op, so reports know the layer of every op, weight and stage.
mlir::Location locationInLayer(mlir::StringAttr label, llvm::StringRef prefix, int64_t layer);
/// Nothing for an op outside the layers.
std::optional<int64_t> enclosingLayer(mlir::Operation *op);
/// Its label without that prefix, such as "q".
llvm::StringRef nameInLayer(mlir::Operation *op);

/// The last dimension of a tensor.
inline int64_t widthOf(mlir::Value value) {
  return mlir::cast<mlir::ShapedType>(value.getType()).getShape().back();
}

inline mlir::Type elementOf(mlir::Value value) {
  return mlir::cast<mlir::ShapedType>(value.getType()).getElementType();
}

/// Whether it is the result of a cast or of a quantization.
inline bool isRounded(mlir::Value value) {
  return mlir::isa<mlir::Float16Type, mlir::BFloat16Type, Q8Type>(elementOf(value));
}

inline mlir::RankedTensorType rowsType(int64_t width, mlir::Type element) {
  return mlir::RankedTensorType::get({mlir::ShapedType::kDynamic, width}, element);
}

inline int64_t blockOf(QuantizeOp op) { return mlir::cast<Q8Type>(elementOf(op)).getBlock(); }

/// The experts that each row of a route names.
inline int64_t choicesOf(mlir::Value route) { return widthOf(route) / 2; }

/// The parts of a row that belong to different experts start at multiples of this.
constexpr int64_t ExpertAlignment = 32;

/// Checks the sizes of a product with `chosen` of the `experts` in a matrix, and gives the width of
/// its result.
llvm::FailureOr<int64_t> verifyExperts(mlir::Operation *op, mlir::Value matrix, int64_t experts,
                                       int64_t chosen, int64_t inputWidth);

/// What fills a row of `llm.index`: more than the number of any group.
constexpr float NoGroup = 0x1p24F;
/// The positions in each group that attention has been given; 0 if it sees all.
inline int64_t groupLengthOf(AttentionOp op) {
  return op.getChosen() ? op.getChosen().getDefiningOp<IndexOp>().getGroupAttr().getInt() : 0;
}

/// `signed_root` takes any smaller size but 0 as this.
constexpr double LeastRooted = 1e-6;
/// Kernels unroll a convolution.
constexpr int64_t MostTaps = 16;
/// Of `llm.route`, whose kernel has a bit for each.
constexpr int64_t MostGroups = 32;

/// The tensor that a linear or a lookup reads; null for any other op.
WeightOp matrixOf(mlir::Operation *op);

/// What each code of this type takes in a file: 2, 3, 4, 5, 6 or 8 bits.
unsigned heldBitsOf(QuantType type);

/// Whether a matrix with this element type can multiply `!llm.q8` rows.
bool takesInt8Activations(mlir::Type element);

/// Checks that `cuts` rise from 0 to `whole`, and that they give `rank` a width of `part`.
mlir::LogicalResult verifyCuts(mlir::Operation *op, llvm::ArrayRef<int64_t> cuts, uint64_t rank,
                               int64_t part, int64_t whole);

} // namespace ingot::llm
