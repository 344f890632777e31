// `wmma` on tiles of 16 by 16, which older exports use. The manual leaves open which thread holds
// which element, so here each kind of fragment has an arbitrary order of its own: a kernel that
// assumes any order fails.
#pragma once

#include "test/cuda/double/Program.h"

#include <functional>

namespace ingot::ptx {

/// `memory` gives the bytes at an address to the thread with this lane.
void loadFragment(
    const Instruction &instruction, Lanes *registers,
    const std::function<const char *(uint64_t address, size_t size, unsigned lane)> &memory);

void multiplyFragments(const Instruction &instruction, Lanes *registers);

} // namespace ingot::ptx
