#include "test/cuda/double/Fragments.h"

#include "runtime/support/Error.h"
#include "runtime/support/Float16.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

namespace ingot::ptx {
namespace {

constexpr unsigned Side = 16;
constexpr unsigned Elements = Side * Side;
constexpr size_t AccumulatorRegisters = 8;
constexpr uint64_t TileAlignment = 32;

struct Fragment {
  /// Calls `use` with each element's register, the lane, its first bit there, and its index in the
  /// tile, by row and then by column. An f16 fragment holds every element twice.
  template <typename Use>
  void forEach(const Use &use) const {
    const unsigned multiplier = 2 * (role + 7 * type.kind) + 1;
    unsigned slot = 0;
    for (const Register number : registers)
      for (unsigned lane = 0; lane < WarpSize; ++lane)
        for (unsigned bit = 0; bit < 32; bit += type.bits, ++slot)
          use(number, lane, bit, ((slot ^ slot % Elements >> 3) * multiplier + role) % Elements);
  }

  std::array<double, Elements> values(const Lanes *file) const {
    std::array<double, Elements> tile{};
    forEach([&](Register number, unsigned lane, unsigned bit, unsigned index) {
      const uint64_t bits = type.read(file[number][lane] >> bit);
      if (type.kind == 's')
        tile[index] = static_cast<double>(static_cast<int64_t>(bits));
      else if (type.bits == 32)
        tile[index] = std::bit_cast<float>(static_cast<uint32_t>(bits));
      else
        tile[index] = type.kind == 'h' ? widenBf16(bits) : widenF16(bits);
    });
    return tile;
  }

  /// 'a', 'b' or 'c'.
  char role;
  Type type;
  std::span<const Register> registers;
};

/// Tensor cores may truncate their sums, which is the worst that the manual allows.
uint32_t truncated(double value) {
  auto narrow = static_cast<float>(value);
  if (std::abs(narrow) > std::abs(value))
    narrow = std::nextafter(narrow, 0.0F);
  return std::bit_cast<uint32_t>(narrow);
}

uint64_t uniform(const Lanes &lanes) {
  if (std::ranges::count(lanes, lanes[0]) != WarpSize)
    fail("the threads of a warp disagree on a tile's address or stride");
  return lanes[0];
}

} // namespace

void loadFragment(const Instruction &instruction, Lanes *registers,
                  const std::function<const char *(uint64_t, size_t, unsigned)> &memory) {
  const Fragment fragment{instruction.words[2][0], instruction.types.back(), instruction.outputs};
  const bool isByRow = instruction.has("row");
  if (isByRow == (fragment.role == 'b'))
    fail("only a.row, b.col and c.row are modelled");
  const size_t bytes = fragment.type.bits / 8;
  const uint64_t address = uniform(registers[instruction.inputs[0]]) + instruction.offset;
  const uint64_t stride =
      static_cast<uint32_t>(uniform(registers[instruction.inputs.at(1)])) * bytes;
  if (address % TileAlignment != 0 || stride % std::max<size_t>(16, 4 * fragment.registers.size()))
    fail("a tile is misaligned");
  fragment.forEach([&](Register number, unsigned lane, unsigned bit, unsigned index) {
    const unsigned major = isByRow ? index / Side : index % Side;
    const unsigned minor = isByRow ? index % Side : index / Side;
    uint64_t element = 0;
    std::memcpy(&element, memory(address + major * stride + minor * bytes, bytes, lane), bytes);
    registers[number][lane] = (bit ? registers[number][lane] : 0) | element << bit;
  });
}

void multiplyFragments(const Instruction &instruction, Lanes *registers) {
  if (instruction.words[4] != "row" || instruction.words[5] != "col" ||
      instruction.has("satfinite"))
    fail("only row.col is modelled");
  // The types are those of d, a, b and c; for f16 inputs, only those of d and c.
  const Type sum = instruction.types[0];
  const Type factor = instruction.types.size() == 4 ? instruction.types[1] : Type{'f', 16};
  const std::span inputs = instruction.inputs;
  const size_t count = (inputs.size() - AccumulatorRegisters) / 2;
  const auto a = Fragment{'a', factor, inputs.first(count)}.values(registers);
  const auto b = Fragment{'b', factor, inputs.subspan(count, count)}.values(registers);
  auto c = Fragment{'c', sum, inputs.last(AccumulatorRegisters)}.values(registers);
  for (unsigned row = 0; row < Side; ++row)
    for (unsigned n = 0; n < Side; ++n)
      for (unsigned column = 0; column < Side; ++column)
        c[row * Side + column] += a[row * Side + n] * b[n * Side + column];
  Fragment{'c', sum, instruction.outputs}.forEach(
      [&](Register number, unsigned lane, unsigned, unsigned index) {
        registers[number][lane] =
            sum.kind == 's' ? static_cast<int64_t>(c[index]) : truncated(c[index]);
      });
}

} // namespace ingot::ptx
