#include "compiler/frontend/model/Types.h"

#include "dialects/llm/Llm.h"

using namespace mlir;

namespace ingot {
namespace {

static_assert(static_cast<int>(OffsetKind::ZeroPoint) == static_cast<int>(llm::Offset::ZeroPoint) &&
              static_cast<int>(OffsetKind::Float) == static_cast<int>(llm::Offset::Float));

Type toMlir(MLIRContext *context, FloatType type) {
  if (type == FloatType::F32)
    return Float32Type::get(context);
  return type == FloatType::F16 ? Type(Float16Type::get(context)) : BFloat16Type::get(context);
}

FloatType fromMlir(Type type) {
  if (type.isF32())
    return FloatType::F32;
  return type.isF16() ? FloatType::F16 : FloatType::BF16;
}

} // namespace

Type elementType(MLIRContext *context, const WeightFormat &format) {
  if (const auto *type = std::get_if<FloatType>(&format))
    return toMlir(context, *type);
  const auto &quant = std::get<QuantFormat>(format);
  const SmallVector<int> levels(quant.table().begin(), quant.table().end());
  const SubScales sub = quant.subScales.value_or(SubScales{0, 0});
  const Type scale =
      quant.hasPowerScales ? Float8E8M0FNUType::get(context) : toMlir(context, quant.scaleType);
  return llm::QuantType::get(context, quant.bits, quant.groupSize, scale, sub.blockLength, sub.bits,
                             static_cast<llm::Offset>(quant.offset), levels);
}

WeightFormat formatOf(Type element) {
  const auto quant = dyn_cast<llm::QuantType>(element);
  if (!quant)
    return fromMlir(element);
  const bool hasPowerScales = isa<Float8E8M0FNUType>(quant.getScale());
  QuantFormat format{.bits = quant.getBits(),
                     .groupSize = quant.getGroup(),
                     .scaleType = hasPowerScales ? FloatType::F32 : fromMlir(quant.getScale()),
                     .offset = static_cast<OffsetKind>(quant.getOffset()),
                     .hasPowerScales = hasPowerScales};
  if (!quant.getLevels().empty())
    llvm::copy(quant.getLevels(), format.levels.emplace().begin());
  if (quant.getSubBits() != 0)
    format.subScales = {quant.getSubBits(), quant.getBlock()};
  return format;
}

} // namespace ingot
