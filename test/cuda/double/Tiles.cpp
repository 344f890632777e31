#include "test/cuda/double/Tiles.h"

#include "runtime/support/Error.h"
#include "runtime/support/Float16.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

namespace ingot::ptx {
namespace {

constexpr unsigned Rows = 16;
constexpr unsigned Columns = 8;
constexpr unsigned MostTerms = 32;
constexpr size_t SumRegisters = 4;
constexpr int LeastExponent = -126;

/// A row of the left factor, or a column of the right one.
template <typename Number>
using Line = std::array<Number, MostTerms>;

struct Float {
  double value;
  /// The power of two that its exponent stands for, or 0 if the value is.
  double unit;
};

Float floatOf(float value, int leastExponent = LeastExponent) {
  constexpr uint32_t ExponentBits = 0x7f800000;
  const double unit = std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ExponentBits);
  return {value, value == 0 ? 0 : std::max(unit, std::ldexp(1.0, leastExponent))};
}

/// The manual leaves the rounding open. Hopper aligns the exact products and the addend to the
/// largest exponent among them, cuts each off 25 bits below that, and cuts off their sum.
uint32_t dot(const Line<Float> &left, const Line<Float> &right, unsigned terms, uint32_t addend) {
  const Float start = floatOf(std::bit_cast<float>(addend));
  double unit = start.unit;
  double sum = start.value;
  for (unsigned n = 0; n < terms; ++n) {
    unit = std::max(unit, left[n].unit * right[n].unit);
    sum += left[n].value * right[n].value;
  }
  if (unit != 0 && std::isfinite(sum)) {
    const double scale = 0x1p25 / unit;
    auto whole = static_cast<int64_t>(start.value * scale);
    for (unsigned n = 0; n < terms; ++n)
      whole += static_cast<int64_t>(left[n].value * right[n].value * scale);
    sum = static_cast<double>(whole) / scale;
  }
  const auto nearest = static_cast<float>(sum);
  const bool isAbove = std::isfinite(nearest) && std::abs(nearest) > std::abs(sum);
  return std::bit_cast<uint32_t>(nearest) - (isAbove ? 1 : 0);
}

uint32_t dot(const Line<int16_t> &left, const Line<int16_t> &right, unsigned terms,
             uint32_t addend) {
  for (unsigned n = 0; n < terms; ++n)
    addend += left[n] * right[n];
  return addend;
}

/// Thread 4g + m has the m-th word of each run of four words, in row or column g. The left factor's
/// odd registers are of row g + 8.
template <typename Decode>
void multiply(const Instruction &instruction, Lanes *registers, unsigned bits, Decode decode) {
  using Number = decltype(decode(0));
  const std::span inputs = instruction.inputs;
  const unsigned runs = (inputs.size() - SumRegisters) / 3;
  const unsigned perWord = 32 / bits;
  std::array<Line<Number>, Rows> left{};
  std::array<Line<Number>, Columns> right{};
  for (unsigned lane = 0; lane < WarpSize; ++lane) {
    for (size_t run = 0; run < runs; ++run) {
      for (unsigned n = 0; n < perWord; ++n) {
        const size_t term = (4 * run + lane % 4) * perWord + n;
        const auto of = [&](size_t input) {
          return decode(registers[inputs[input]][lane] >> (n * bits));
        };
        left[lane / 4][term] = of(2 * run);
        left[lane / 4 + Rows / 2][term] = of(2 * run + 1);
        right[lane / 4][term] = of(size_t{2} * runs + run);
      }
    }
  }
  for (unsigned lane = 0; lane < WarpSize; ++lane) {
    std::array<uint32_t, SumRegisters> sums{};
    for (unsigned n = 0; n < SumRegisters; ++n)
      sums[n] = dot(left[lane / 4 + n / 2 * (Rows / 2)], right[lane % 4 * 2 + n % 2],
                    4 * runs * perWord, registers[inputs.last(SumRegisters)[n]][lane]);
    for (unsigned n = 0; n < SumRegisters; ++n)
      registers[instruction.outputs[n]][lane] = sums[n];
  }
}

} // namespace

void checkTiles(const Instruction &instruction) {
  static const std::set<std::string> Known = {
      "m16n8k32.row.col.s32.s8.s8.s32", "m16n8k16.row.col.s32.s8.s8.s32",
      "m16n8k16.row.col.f32.f16.f16.f32", "m16n8k16.row.col.f32.bf16.bf16.f32",
      "m16n8k8.row.col.f32.tf32.tf32.f32"};
  if (std::ranges::none_of(Known, [&](const std::string &form) {
        return instruction.text.starts_with("mma.sync.aligned." + form);
      }))
    fail("not modelled: ", instruction.text);
}

void multiplyTiles(const Instruction &instruction, Lanes *registers) {
  constexpr int LeastHalfExponent = -14;
  constexpr uint32_t Tf32Bits = 0xffffe000;
  if (instruction.has("s8"))
    multiply(instruction, registers, 8,
             [](uint32_t word) -> int16_t { return Type{'s', 8}.read(word); });
  else if (instruction.has("f16"))
    multiply(instruction, registers, 16,
             [](uint32_t word) { return floatOf(widenF16(word), LeastHalfExponent); });
  else if (instruction.has("bf16"))
    multiply(instruction, registers, 16, [](uint32_t word) { return floatOf(widenBf16(word)); });
  else
    multiply(instruction, registers, 32,
             [](uint32_t word) { return floatOf(std::bit_cast<float>(word & Tf32Bits)); });
}

} // namespace ingot::ptx
