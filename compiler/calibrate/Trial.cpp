#include "compiler/calibrate/Trial.h"

// Unlike plain rounding, calibration need not give the same bytes on every kind of CPU.
#pragma clang fp contract(fast)
#ifdef __x86_64__
#define FOR_EACH_VECTOR_WIDTH [[gnu::target_clones("avx512f", "fma", "default")]]
#else
#define FOR_EACH_VECTOR_WIDTH
#endif

namespace ingot::calibration {
namespace {

/// A Column as one vector. It is passed by reference, which every instruction set does alike.
using Wide [[gnu::vector_size(sizeof(Column)), gnu::aligned(alignof(Column)), gnu::may_alias]] =
    float;

const Wide &wide(const Column &column) { return reinterpret_cast<const Wide &>(column); }
Wide &wide(Column &column) { return reinterpret_cast<Wide &>(column); }

/// Finds the nearest of some levels of a table, with no lookup.
template <size_t First, size_t Count>
[[gnu::always_inline]] inline void findLevel(const std::array<float, 16> &table, const Wide &value,
                                             Wide &level) {
  if constexpr (Count == 1) {
    level = Wide{} + table[First];
  } else {
    constexpr size_t Middle = First + Count / 2;
    Wide upper;
    findLevel<First, Count / 2>(table, value, level);
    findLevel<Middle, Count / 2>(table, value, upper);
    level = value < (table[Middle - 1] + table[Middle]) / 2 ? level : upper;
  }
}

/// NaN becomes `least`.
[[gnu::always_inline]] inline void clamp(Wide &value, const Wide &least, const Wide &most) {
  value = value > least ? value : least;
  value = value < most ? value : most;
}

FOR_EACH_VECTOR_WIDTH
void runWide(const Trial trial, const Grids &grids, Outcome &outcome, std::span<Column> held) {
  const size_t count = trial.weights.size();
  const Wide scale = wide(grids.scale);
  const Wide zero = wide(grids.zero);
  const Wide size = scale < 0 ? -scale : scale;
  const Wide inverse = size >= std::numeric_limits<float>::min() ? 1.0F / scale : Wide{};
  const Wide reach = size * trial.reach;
  const Wide top = Wide{} + static_cast<float>((1U << trial.format.bits) - 1);
  std::array<float, 16> table{};
  if (trial.format.levels)
    std::ranges::copy(*trial.format.levels, table.begin());

  const unsigned tableBits = trial.format.levels ? trial.format.bits : 0;
  Wide cost{};
  Wide squares{};
  std::array<Column, MostTrialColumns> misses; // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (size_t turn = count; turn-- > 0;) {
    const float *factor = &trial.factor[turn * count];
    // Two sums, so that each need not wait for the other.
    Wide passed{};
    Wide more{};
    size_t earlier = count - 1;
    for (; earlier > turn + 1; earlier -= 2) {
      more += factor[earlier] * wide(misses[earlier]);
      passed += factor[earlier - 1] * wide(misses[earlier - 1]);
    }
    if (earlier > turn)
      passed += factor[earlier] * wide(misses[earlier]);
    const Wide &weight = wide(trial.weights[turn]);
    const Wide &aim = wide(trial.aims[turn]);
    const Wide target = aim + (passed + more) * (1 / factor[turn]);

    Wide level = target;
    clamp(level, weight - reach, weight + reach);
    if (tableBits == 4) {
      findLevel<0, 16>(table, level * inverse, level);
    } else if (tableBits == 3) {
      findLevel<0, 8>(table, level * inverse, level);
    } else {
      level = level * inverse + zero;
      clamp(level, Wide{}, top);
      level = ((level + 0x1p23F) - 0x1p23F) - zero;
    }
    const Wide rounded = wide(held[turn]) = level * scale;
    wide(misses[turn]) = aim - rounded;
    const Wide left = (target - rounded) * factor[turn];
    cost += left * left;
    squares += (weight - rounded) * (weight - rounded);
  }
  wide(outcome.cost) += cost;
  wide(outcome.squares) += squares;
}

template <size_t Count>
[[gnu::always_inline]] inline void addToSome(const float *matrix, std::span<const Column> columns,
                                             Column *sums) {
  std::array<Column, Count> own{};
  for (size_t j = 0; j < columns.size(); ++j)
    for (size_t i = 0; i < Count; ++i)
      wide(own[i]) += matrix[i * columns.size() + j] * wide(columns[j]);
  for (size_t i = 0; i < Count; ++i)
    wide(sums[i]) += wide(own[i]);
}

FOR_EACH_VECTOR_WIDTH
void addProductWide(const float *matrix, std::span<const Column> columns, std::span<Column> sums) {
  // Three sums are twelve of AVX's sixteen registers.
  size_t i = 0;
  for (; i + 3 <= sums.size(); i += 3)
    addToSome<3>(matrix + i * columns.size(), columns, &sums[i]);
  for (; i < sums.size(); ++i)
    addToSome<1>(matrix + i * columns.size(), columns, &sums[i]);
}

} // namespace

void addProduct(std::span<const float> matrix, std::span<const Column> columns,
                std::span<Column> sums) {
  addProductWide(matrix.data(), columns, sums);
}

void run(const Trial &trial, const Grids &grids, Outcome &outcome, std::span<Column> held) {
  runWide(trial, grids, outcome, held);
}

} // namespace ingot::calibration
