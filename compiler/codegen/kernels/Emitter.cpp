#include "compiler/codegen/kernels/Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;

namespace ingot::kernels {
namespace {

bool isFloat(Element element) { return element >= Element::F16 && element <= Element::F64; }

int64_t bitsOf(Element element) {
  constexpr std::array Bits = {1, 8, 16, 32, 64, 16, 32, 64, 64};
  return Bits.at(static_cast<size_t>(element));
}

unsigned alignmentOf(const Emitter &emitter, Element element, int64_t lanes) {
  return emitter.alignmentOf(
      llvm::divideCeilSigned(bitsOf(element) * std::max<int64_t>(lanes, 1), 8));
}

/// Two operands in one type.
std::pair<Value, Value> unify(const Operand &first, const Operand &second, int64_t lanes = 0) {
  const Val *model = std::get_if<Val>(&first.content);
  if (const Val *other = std::get_if<Val>(&second.content); !model || (other && other->lanes()))
    model = other;
  lanes = std::max(lanes, model->lanes());
  return {model->emitter->constant(model->element(), first, lanes).value,
          model->emitter->constant(model->element(), second, lanes).value};
}

template <typename IntegerOp, typename FloatOp = IntegerOp>
Val binary(Val first, const Operand &second) {
  const auto [lhs, rhs] = unify(first, second);
  return isFloat(first.element()) ? first.emitter->make<FloatOp>(lhs, rhs)
                                  : first.emitter->make<IntegerOp>(lhs, rhs);
}

Val compare(Val first, const Operand &second, arith::CmpIPredicate integers,
            arith::CmpFPredicate floats) {
  const auto [lhs, rhs] = unify(first, second);
  return isFloat(first.element()) ? first.emitter->make<arith::CmpFOp>(floats, lhs, rhs)
                                  : first.emitter->make<arith::CmpIOp>(integers, lhs, rhs);
}

} // namespace

Element Val::element() const {
  auto element = Element::Bool;
  while (emitter->type(element) != getElementTypeOrSelf(value))
    element = static_cast<Element>(static_cast<int>(element) + 1);
  return element;
}

int64_t Val::lanes() const {
  const auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 0;
}

Val Val::operator+(const Operand &other) const {
  if (element() != Element::Pointer)
    return binary<arith::AddIOp, arith::AddFOp>(*this, other);
  return emitter->make<LLVM::GEPOp>(value.getType(), emitter->type(Element::I8), value,
                                    emitter->index(other).value);
}

Val Val::operator-(const Operand &other) const {
  return binary<arith::SubIOp, arith::SubFOp>(*this, other);
}
Val Val::operator*(const Operand &other) const {
  return binary<arith::MulIOp, arith::MulFOp>(*this, other);
}
Val Val::operator/(const Operand &other) const {
  return binary<arith::DivUIOp, arith::DivFOp>(*this, other);
}
Val Val::operator%(const Operand &other) const { return binary<arith::RemUIOp>(*this, other); }
Val Val::operator&(const Operand &other) const { return binary<arith::AndIOp>(*this, other); }
Val Val::operator|(const Operand &other) const { return binary<arith::OrIOp>(*this, other); }
Val Val::operator^(const Operand &other) const { return binary<arith::XOrIOp>(*this, other); }
Val Val::operator<<(const Operand &bits) const { return binary<arith::ShLIOp>(*this, bits); }
Val Val::operator>>(const Operand &bits) const { return binary<arith::ShRSIOp>(*this, bits); }
Val Val::shiftRightUnsigned(const Operand &bits) const {
  return binary<arith::ShRUIOp>(*this, bits);
}
Val Val::operator-() const {
  return isFloat(element()) ? emitter->make<arith::NegFOp>(value)
                            : emitter->constant(element(), 0) - *this;
}
Val Val::operator<(const Operand &other) const {
  return compare(*this, other, arith::CmpIPredicate::slt, arith::CmpFPredicate::OLT);
}
Val Val::operator>(const Operand &other) const {
  return compare(*this, other, arith::CmpIPredicate::sgt, arith::CmpFPredicate::OGT);
}
Val Val::equals(const Operand &other) const {
  return compare(*this, other, arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ);
}
Val Val::min(const Operand &other) const { return (*this > other).select(other, *this); }
Val Val::max(const Operand &other) const { return (*this < other).select(other, *this); }
Val Val::ceilDiv(const Operand &divisor) const { return (*this + divisor - 1) / divisor; }
// By name, since the conversion to NVVM refuses LLVM::SqrtOp.
Val Val::squareRoot() const { return emitter->intrinsic("sqrt", value.getType(), {*this}); }

Val Val::select(const Operand &ifTrue, const Operand &ifFalse) const {
  const auto [first, second] = unify(ifTrue, ifFalse, lanes());
  return emitter->make<arith::SelectOp>(value, first, second);
}

Val Val::to(Element element) const {
  const Element from = this->element();
  const Type type = emitter->type(element, lanes());
  const bool widens = bitsOf(element) > bitsOf(from);
  if (from == element)
    return *this;
  if (isFloat(from) != isFloat(element))
    return isFloat(from) ? emitter->make<arith::FPToSIOp>(type, value)
                         : emitter->make<arith::SIToFPOp>(type, value);
  if (isFloat(from))
    return widens ? emitter->make<arith::ExtFOp>(type, value)
                  : emitter->make<arith::TruncFOp>(type, value);
  return widens ? emitter->make<arith::ExtSIOp>(type, value)
                : emitter->make<arith::TruncIOp>(type, value);
}

Val Val::zeroExtend(Element element) const {
  return emitter->make<arith::ExtUIOp>(emitter->type(element, lanes()), value);
}

Val Val::as(Element element) const {
  const Type type = emitter->type(element, lanes() * bitsOf(this->element()) / bitsOf(element));
  return lanes() ? emitter->make<vector::BitCastOp>(type, value)
                 : emitter->make<arith::BitcastOp>(type, value);
}

Val Val::splat(int64_t lanes) const {
  if (lanes == this->lanes())
    return *this;
  return emitter->make<vector::BroadcastOp>(emitter->type(element(), lanes), value);
}

Val Val::operator[](int64_t lane) const { return emitter->make<vector::ExtractOp>(value, lane); }

Val Val::shuffle(Val other, ArrayRef<int64_t> mask) const {
  return emitter->make<vector::ShuffleOp>(value, other.value, mask);
}

Val Val::slice(int64_t first, int64_t count) const {
  return shuffle(*this, llvm::to_vector(llvm::seq(first, first + count)));
}

Val Val::reduce(function_ref<Val(Val, Val)> combine) const {
  auto count = static_cast<int64_t>(llvm::PowerOf2Ceil(lanes()));
  Val rest =
      shuffle(emitter->constant(element(), 0, lanes()), llvm::to_vector(llvm::seq<int64_t>(count)));
  while ((count /= 2) > 0)
    rest = combine(rest.slice(0, count), rest.slice(count, count));
  return rest[0];
}

Val Val::sum() const {
  return reduce([](Val lhs, Val rhs) { return lhs + rhs; });
}

Val Val::load(Element element, int64_t lanes) const {
  return emitter->make<LLVM::LoadOp>(emitter->type(element, lanes), value,
                                     alignmentOf(*emitter, element, lanes));
}

void Val::store(Val stored) const {
  LLVM::StoreOp::create(emitter->builder, value.getLoc(), stored.value, value,
                        alignmentOf(*emitter, stored.element(), stored.lanes()));
}

void Val::prefetch(bool isReadOnce) const {
  LLVM::Prefetch::create(emitter->builder, value.getLoc(), value, /*rw=*/0,
                         /*hint=*/isReadOnce ? 0 : 3,
                         /*cache=*/1);
}

Val Val::bytesFrom(Val origin) const {
  const Type integer = emitter->type(Element::I64);
  return emitter->make<LLVM::PtrToIntOp>(integer, value) -
         emitter->make<LLVM::PtrToIntOp>(integer, origin.value);
}

Var::Var(Val initial) : element(initial.element()), lanes(initial.lanes()) {
  Emitter &e = *initial.emitter;
  {
    const OpBuilder::InsertionGuard guard(e.builder);
    e.builder.setInsertionPointToStart(
        &e.builder.getBlock()->getParent()->getParentOfType<FunctionOpInterface>().front());
    slot =
        e.make<LLVM::AllocaOp>(e.type(Element::Pointer), initial.value.getType(), e.index(1).value);
  }
  set(initial);
}

Val Emitter::fma(Val a, const Operand &b, const Operand &c) {
  // Without the instruction, LLVM would call libm, and a model imports nothing.
  if (!hasFma())
    return a * b + c;
  const Val factor = constant(a.element(), b, a.lanes());
  const Val addend = constant(a.element(), c, a.lanes());
  return intrinsic("fma", a.value.getType(), {a, factor, addend});
}

Type Emitter::type(Element element, int64_t lanes) {
  Type scalar = builder.getIntegerType(bitsOf(element));
  if (element == Element::Pointer)
    scalar = LLVM::LLVMPointerType::get(builder.getContext());
  else if (element == Element::F16)
    scalar = builder.getF16Type();
  else if (isFloat(element))
    scalar = element == Element::F32 ? builder.getF32Type() : builder.getF64Type();
  return lanes ? VectorType::get({lanes}, scalar) : scalar;
}

Val Emitter::constant(Element element, const Operand &number, int64_t lanes) {
  if (const Val *value = std::get_if<Val>(&number.content))
    return value->splat(lanes);
  const auto *integer = std::get_if<int64_t>(&number.content);
  TypedAttr value;
  if (isFloat(element))
    value = builder.getFloatAttr(type(element), integer ? static_cast<double>(*integer)
                                                        : std::get<double>(number.content));
  else
    value = builder.getIntegerAttr(type(element), APInt(64, *integer).trunc(bitsOf(element)));
  if (lanes)
    value = DenseElementsAttr::get(cast<ShapedType>(type(element, lanes)), Attribute(value));
  return make<arith::ConstantOp>(value);
}

Val Emitter::integers(Element element, ArrayRef<int64_t> values) {
  const auto elements = llvm::map_to_vector(
      values, [&](int64_t value) { return APInt(64, value).trunc(bitsOf(element)); });
  const auto shape = cast<ShapedType>(type(element, static_cast<int64_t>(values.size())));
  return make<arith::ConstantOp>(DenseElementsAttr::get(shape, elements));
}

Val Emitter::laneNumbers(int64_t lanes) {
  return integers(Element::I32, llvm::to_vector(llvm::seq(lanes)));
}

void Emitter::loop(const Operand &begin, const Operand &end, int64_t step,
                   function_ref<void(Val)> body) {
  const Value first = index(begin).value;
  const Value last = index(end).value;
  auto op = scf::ForOp::create(builder, module.getLoc(), first, last, index(step).value);
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.getBody());
  body({*this, op.getInductionVar()});
}

void Emitter::when(Val condition, function_ref<void()> body, function_ref<void()> otherwise) {
  auto op =
      scf::IfOp::create(builder, module.getLoc(), condition.value, static_cast<bool>(otherwise));
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.thenBlock());
  body();
  if (otherwise) {
    builder.setInsertionPointToStart(op.elseBlock());
    otherwise();
  }
}

void Emitter::forCount(Val count, int64_t most, function_ref<void(int64_t)> body) {
  if (most == 1)
    body(1);
  else
    when(count.equals(most), [&] { body(most); }, [&] { forCount(count, most - 1, body); });
}

void Emitter::define(StringRef name, ArrayRef<Type> parameters, Body body) {
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(module.getBody());
  auto function =
      func::FuncOp::create(builder, module.getLoc(), name, builder.getFunctionType(parameters, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  const Val result = body(llvm::map_to_vector(
      function.getArguments(), [&](Value argument) { return Val(*this, argument); }));
  auto exit = func::ReturnOp::create(builder, module.getLoc(),
                                     result ? ValueRange(result.value) : ValueRange());
  function.setFunctionType(builder.getFunctionType(parameters, exit.getOperandTypes()));
}

Val Emitter::call(const std::string &name, ArrayRef<Val> arguments, Body body) {
  const auto values = llvm::map_to_vector(arguments, [](Val argument) { return argument.value; });
  if (!module.lookupSymbol(name)) {
    define(name, llvm::to_vector(ValueRange(values).getTypes()), body);
    module.lookupSymbol(name)->setAttr(
        "llvm.linkage", LLVM::LinkageAttr::get(builder.getContext(), LLVM::Linkage::Internal));
  }
  auto op = func::CallOp::create(builder, module.getLoc(), module.lookupSymbol<func::FuncOp>(name),
                                 values);
  return op.getNumResults() ? Val(*this, op.getResult(0)) : Val();
}

Val Emitter::intrinsic(StringRef name, Type result, ArrayRef<Val> arguments) {
  auto op = LLVM::CallIntrinsicOp::create(
      builder, module.getLoc(), result, builder.getStringAttr("llvm." + name),
      llvm::map_to_vector(arguments, [](Val argument) { return argument.value; }));
  return {*this, op->getResult(0)};
}

Val Emitter::opaque(Val value, StringRef registerClass) {
  auto op = LLVM::InlineAsmOp::create(builder, module.getLoc(), value.value.getType(), value.value,
                                      /*asm_string=*/"", ("=" + registerClass + ",0").str(),
                                      /*has_side_effects=*/true, /*is_align_stack=*/false,
                                      LLVM::TailCallKind::None, nullptr, nullptr);
  return {*this, op->getResult(0)};
}

} // namespace ingot::kernels
