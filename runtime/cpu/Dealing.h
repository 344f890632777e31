// How a stage's tasks are dealt to threads. The pool does so, and its projection onto more cores.
#pragma once

#include <algorithm>
#include <cstdint>

namespace ingot::dealing {

// Each must fit its bits in the pool's atomic words.
constexpr uint32_t MaxUnits = 0xffff;
constexpr uint32_t MaxUnitsInRun = 0xff;

/// A unit is a task, or a few of them if there are very many.
inline uint32_t unitsFor(int64_t tasks, unsigned threads) {
  return std::min<int64_t>({tasks, int64_t{threads} * MaxUnitsInRun, MaxUnits});
}

inline int64_t firstTaskOf(uint32_t unit, uint32_t units, int64_t tasks) {
  return tasks * unit / units;
}

/// Where a thread's own run starts, and that of the thread before it ends.
inline uint32_t firstUnitOf(unsigned thread, unsigned threads, uint32_t units) {
  return units * thread / threads;
}

/// What a thread takes at once of a run that has so many units left.
inline uint32_t share(uint32_t left) { return (left + 1) / 2; }

} // namespace ingot::dealing
