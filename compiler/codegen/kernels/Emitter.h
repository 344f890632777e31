// Writes arith, vector and scf ops in the notation of C++, so that a kernel reads like a loop.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

#include <variant>

namespace ingot::kernels {

class Emitter;
class Val;

enum class Element : uint8_t { Bool, I8, I16, I32, I64, F16, F32, F64, Pointer };
using enum Element;

constexpr int64_t FloatBytes = 4;

/// A value, or a number that takes the type of the value it is combined with.
class Operand;

/// A scalar, a vector or an address. Integers are signed unless a name says otherwise. A scalar is
/// broadcast when it meets a vector, and an address advances by bytes.
class Val {
public:
  Val() = default;
  Val(Emitter &emitter, mlir::Value value) : emitter(&emitter), value(value) {}

  explicit operator bool() const { return static_cast<bool>(value); }
  Element element() const;
  /// 0 for a scalar.
  int64_t lanes() const;

  Val operator+(const Operand &other) const;
  Val operator-(const Operand &other) const;
  Val operator*(const Operand &other) const;
  /// Integers are divided as unsigned.
  Val operator/(const Operand &other) const;
  Val operator%(const Operand &other) const;
  Val operator&(const Operand &other) const;
  Val operator|(const Operand &other) const;
  Val operator^(const Operand &other) const;
  Val operator<<(const Operand &bits) const;
  Val operator>>(const Operand &bits) const;
  Val shiftRightUnsigned(const Operand &bits) const;
  Val operator-() const;
  /// Comparisons of floats are false for NaN.
  Val operator<(const Operand &other) const;
  Val operator>(const Operand &other) const;
  Val equals(const Operand &other) const;
  /// These two give this value if either is NaN.
  Val min(const Operand &other) const;
  Val max(const Operand &other) const;
  Val ceilDiv(const Operand &divisor) const;
  Val squareRoot() const;
  /// Of a condition. One of the two must be a value.
  Val select(const Operand &ifTrue, const Operand &ifFalse) const;

  /// The same numbers in another type.
  Val to(Element element) const;
  Val zeroExtend(Element element) const;
  /// The same bits as another type, in as many lanes as that takes.
  Val as(Element element) const;

  Val splat(int64_t lanes) const;
  Val operator[](int64_t lane) const;
  /// Lanes of this vector and then of `other`, by number.
  Val shuffle(Val other, llvm::ArrayRef<int64_t> mask) const;
  Val slice(int64_t first, int64_t count) const;
  /// Combines the two halves until one lane is left. Zeros fill the lanes up to a power of two.
  Val reduce(llvm::function_ref<Val(Val, Val)> combine) const;
  Val sum() const;

  /// Of an address.
  Val load(Element element, int64_t lanes = 0) const;
  void store(Val stored) const;
  /// What is read once need not take room in the outer caches.
  void prefetch(bool isReadOnce = false) const;
  Val bytesFrom(Val origin) const;

  Emitter *emitter = nullptr;
  mlir::Value value;
};

class Operand {
public:
  Operand(Val value) : content(value) {}
  Operand(std::integral auto number) : content(static_cast<int64_t>(number)) {}
  Operand(double number) : content(number) {}

  std::variant<Val, int64_t, double> content;
};

/// A variable. LLVM keeps it in a register.
class Var {
public:
  explicit Var(Val initial);

  Val get() const { return slot.load(element, lanes); }
  void set(Val value) const { slot.store(value); }

private:
  Val slot;
  Element element;
  int64_t lanes;
};

using Combine = llvm::function_ref<Val(Val, Val)>;
inline Val add(Val a, Val b) { return a + b; }
inline Val larger(Val a, Val b) { return a.max(b); }

class Emitter {
public:
  /// Emits a function. Its result, if it has none, is a null value.
  using Body = llvm::function_ref<Val(llvm::ArrayRef<Val> arguments)>;

  explicit Emitter(mlir::ModuleOp module) : builder(module.getContext()), module(module) {}
  virtual ~Emitter() = default;

  /// a * b + c, in one rounding if the target can.
  Val fma(Val a, const Operand &b, const Operand &c);

  virtual bool hasFma() const = 0;
  virtual bool convertsF16() const = 0;
  /// What the address of a load or a store of this many bytes is a multiple of.
  virtual unsigned alignmentOf(int64_t /*bytes*/) const { return 1; }
  /// table[code] for each byte, of a table of 8 or 16. Null if the target has no quick way.
  virtual Val lookUp(Val codes, llvm::ArrayRef<int> table) = 0;

  mlir::Type type(Element element, int64_t lanes = 0);
  Val constant(Element element, const Operand &number, int64_t lanes = 0);
  Val index(const Operand &number) { return constant(Element::I64, number); }
  Val integers(Element element, llvm::ArrayRef<int64_t> values);
  /// 0, 1, 2, ... as i32.
  Val laneNumbers(int64_t lanes);

  void loop(const Operand &begin, const Operand &end, int64_t step,
            llvm::function_ref<void(Val)> body);
  void when(Val condition, llvm::function_ref<void()> body,
            llvm::function_ref<void()> otherwise = nullptr);
  /// Specialises `body` to each value of `count` from 1 to `most`.
  void forCount(Val count, int64_t most, llvm::function_ref<void(int64_t)> body);

  /// Defines an exported function.
  void define(llvm::StringRef name, llvm::ArrayRef<mlir::Type> parameters, Body body);
  /// Calls a local function, which `body` defines the first time that its name is seen. A hot loop
  /// in a function of its own has all the registers to itself.
  Val call(const std::string &name, llvm::ArrayRef<Val> arguments, Body body);
  Val intrinsic(llvm::StringRef name, mlir::Type result, llvm::ArrayRef<Val> arguments);
  /// The same value, which LLVM must have in a register of this class here and cannot see through.
  Val opaque(Val value, llvm::StringRef registerClass);

  template <typename Op, typename... Arguments>
  Val make(Arguments &&...arguments) {
    return {*this, Op::create(builder, module.getLoc(), std::forward<Arguments>(arguments)...)};
  }

  mlir::OpBuilder builder;
  mlir::ModuleOp module;
};

} // namespace ingot::kernels
