// The instructions that give each thread one result from its own registers, as the PTX manual
// defines them. An instruction with a modifier that is not listed for it is refused.
#include "runtime/support/Error.h"
#include "runtime/support/Float16.h"
#include "test/cuda/double/Program.h"

#include <algorithm>
#include <cmath>

namespace ingot::ptx {
namespace {

using U = uint64_t;
using S = int64_t;

/// A thread's inputs, each extended from its type, and the width of the first.
struct In {
  U a, b, c, d;
  unsigned bits;
};

template <auto Operation>
void apply(const Instruction &instruction, Lanes *registers, Mask mask) {
  const auto types = instruction.inputTypes;
  const Lanes &a = registers[instruction.inputs[0]];
  const Lanes &b = registers[instruction.inputs[1]];
  const Lanes &c = registers[instruction.inputs[2]];
  const Lanes &d = registers[instruction.inputs[3]];
  Lanes &result = registers[instruction.outputs[0]];
  for (; mask != 0; mask &= mask - 1) {
    const int lane = std::countr_zero(mask);
    result[lane] = Operation(In{types[0].read(a[lane]), types[1].read(b[lane]),
                                types[2].read(c[lane]), types[3].read(d[lane]), types[0].bits});
  }
}

float f32(U bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
double f64(U bits) { return std::bit_cast<double>(bits); }
U bitsOf(float value) { return std::bit_cast<uint32_t>(value); }
U bitsOf(double value) { return std::bit_cast<U>(value); }

U divisor(U value) {
  if (value == 0)
    fail("an integer is divided by zero");
  return value;
}

U permute(In x) {
  const U bytes = x.a | x.b << 32;
  U result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const U selector = x.c >> (4 * i);
    U byte = bytes >> (8 * (selector & 7)) & 0xff;
    if (selector & 8)
      byte = byte & 0x80 ? 0xff : 0;
    result |= byte << (8 * i);
  }
  return result;
}

U dotProduct(In x) {
  for (unsigned shift = 0; shift < 32; shift += 8)
    x.c += static_cast<int8_t>(x.a >> shift) * static_cast<int8_t>(x.b >> shift);
  return x.c;
}

U extractField(In x, char kind) {
  const U position = x.b & 0xff;
  const U length = x.c & 0xff;
  if (length == 0 || position + length > x.bits)
    fail("a bit field that is empty or leaves its register is not modelled");
  return Type{kind, static_cast<unsigned>(length)}.read(x.a >> position);
}

U truncate(float value) {
  return std::isnan(value) ? 0 : static_cast<S>(std::clamp<double>(value, INT32_MIN, INT32_MAX));
}

/// To the nearest, ties away from zero.
U roundToTf32(U bits) { return (std::isfinite(f32(bits)) ? bits + 0x1000 : bits) & 0xffffe000; }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define OP(name, result) {name, apply<[](In x) -> U { return result; }>}
#define FLOAT_OPS(f)                                                                               \
  OP("add.rn." #f, bitsOf(f(x.a) + f(x.b))), OP("sub.rn." #f, bitsOf(f(x.a) - f(x.b))),            \
      OP("mul.rn." #f, bitsOf(f(x.a) * f(x.b))), OP("neg." #f, bitsOf(-f(x.a))),                   \
      OP("fma.rn." #f, bitsOf(std::fma(f(x.a), f(x.b), f(x.c))))
// NOLINTEND(bugprone-macro-parentheses)

/// By name, modifiers and types. An integer type is only its kind, or absent where any will do.
const std::map<std::string, Instruction::Function> &operations() {
  static const std::map<std::string, Instruction::Function> table = {
      OP("mov", x.a),
      OP("ld.param", x.a),
      OP("cvta.to.global", x.a),
      OP("selp", x.c ? x.a : x.b),
      OP("selp.f32", x.c ? x.a : x.b),
      OP("selp.f64", x.c ? x.a : x.b),
      OP("add", x.a + x.b),
      OP("sub", x.a - x.b),
      OP("neg", -x.a),
      OP("mul.lo", x.a * x.b),
      OP("mul.wide", x.a * x.b),
      OP("mad.lo", x.a * x.b + x.c),
      OP("mad.wide", x.a * x.b + x.c),
      OP("mul.hi.u", static_cast<__uint128_t>(x.a) * x.b >> x.bits),
      OP("mul.hi.s", static_cast<__int128_t>(S(x.a)) * S(x.b) >> x.bits),
      OP("div.u", x.a / divisor(x.b)),
      OP("rem.u", x.a % divisor(x.b)),
      OP("min.u", std::min(x.a, x.b)),
      OP("max.u", std::max(x.a, x.b)),
      OP("min.s", std::min<S>(x.a, x.b)),
      OP("max.s", std::max<S>(x.a, x.b)),
      OP("and", x.a & x.b),
      OP("or", x.a | x.b),
      OP("xor", x.a ^ x.b),
      OP("not", ~x.a),
      OP("shl", x.b < x.bits ? x.a << x.b : 0),
      OP("shr.u", x.b < x.bits ? x.a >> x.b : 0),
      OP("shr.s", S(x.a) >> std::min<U>(x.b, 63)),
      OP("shf.l.wrap", (x.b << 32 | x.a) << (x.c & 31) >> 32),
      OP("shf.r.wrap", (x.b << 32 | x.a) >> (x.c & 31) & UINT32_MAX),
      OP("bfe.u", extractField(x, 'u')),
      OP("bfe.s", extractField(x, 's')),
      OP("popc", std::popcount(x.a)),
      OP("clz", std::countl_zero(x.a) - (64 - x.bits)),
      OP("prmt", permute(x)),
      OP("dp4a.s.s", dotProduct(x)),
      OP("setp.eq", x.a == x.b),
      OP("setp.ne", x.a != x.b),
      OP("setp.lt.u", x.a < x.b),
      OP("setp.le.u", x.a <= x.b),
      OP("setp.gt.u", x.a > x.b),
      OP("setp.ge.u", x.a >= x.b),
      OP("setp.lt.s", S(x.a) < S(x.b)),
      OP("setp.le.s", S(x.a) <= S(x.b)),
      OP("setp.gt.s", S(x.a) > S(x.b)),
      OP("setp.ge.s", S(x.a) >= S(x.b)),
      FLOAT_OPS(f32),
      FLOAT_OPS(f64),
      OP("div.rn.f32", bitsOf(f32(x.a) / f32(x.b))),
      OP("rcp.rn.f32", bitsOf(1 / f32(x.a))),
      OP("sqrt.rn.f32", bitsOf(std::sqrt(f32(x.a)))),
      OP("abs.f32", bitsOf(std::abs(f32(x.a)))),
      OP("setp.eq.f32", f32(x.a) == f32(x.b)),
      OP("setp.lt.f32", f32(x.a) < f32(x.b)),
      OP("setp.gt.f32", f32(x.a) > f32(x.b)),
      OP("setp.num.f32", !std::isunordered(f32(x.a), f32(x.b))),
      OP("setp.nan.f32", std::isunordered(f32(x.a), f32(x.b))),
      OP("cvt", x.a),
      OP("cvt.rn.f32.s", bitsOf(static_cast<float>(S(x.a)))),
      OP("cvt.rn.f32.u", bitsOf(static_cast<float>(x.a))),
      OP("cvt.rzi.s32.f32", truncate(f32(x.a))),
      OP("cvt.f32.f16", bitsOf(widenF16(x.a))),
      OP("cvt.rn.f16.f32", narrowToF16(f32(x.a))),
      OP("cvt.rn.f16x2.f32", U{narrowToF16(f32(x.a))} << 16 | narrowToF16(f32(x.b))),
      OP("cvt.rna.tf32.f32", roundToTf32(x.a)),
      OP("cvt.f64.f32", bitsOf(static_cast<double>(f32(x.a)))),
      OP("cvt.rn.f32.f64", bitsOf(static_cast<float>(f64(x.a)))),
  };
  return table;
}

bool isInteger(const std::string &word) {
  return word == "pred" || (word.size() > 1 && std::isdigit(word[1]) && word[0] != 'f');
}

} // namespace

void chooseArithmetic(Instruction &instruction) {
  std::string exact;
  std::string byKind;
  std::string untyped;
  for (const std::string &word : instruction.words) {
    exact += "." + word;
    byKind += "." + (isInteger(word) ? word.substr(0, 1) : word);
    untyped += isInteger(word) ? "" : "." + word;
  }
  for (const std::string &key : {untyped, byKind, exact})
    if (const auto found = operations().find(key.substr(1)); found != operations().end())
      instruction.compute = found->second;
  if (!instruction.compute || instruction.types.empty())
    fail("not modelled: ", instruction.text);

  const std::string &name = instruction.words[0];
  const Type type = instruction.types.back();
  instruction.inputs.resize(instruction.inputTypes.size(), Zero);
  instruction.inputTypes.fill(type);
  if (name == "selp")
    instruction.inputTypes[2] = {'p', 1};
  if (instruction.has("wide"))
    instruction.inputTypes[2].bits *= 2;
  if (name == "shl" || name == "shr")
    instruction.inputTypes[1] = {'u', 32};
  // A narrower result is extended to its register by its own type.
  if (untyped == ".cvt" && instruction.types[0].bits <= type.bits)
    instruction.inputTypes[0] = instruction.types[0];
}

} // namespace ingot::ptx
