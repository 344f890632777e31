// The threads of a warp that are at the same instruction execute it together. Where they part, the
// ones that are furthest behind go first, until they meet again.
#include "test/cuda/double/Grid.h"

#include "runtime/support/Error.h"
#include "test/cuda/double/Fragments.h"
#include "test/cuda/double/Races.h"
#include "test/cuda/double/Tiles.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace ingot::ptx {
namespace {

constexpr Mask WholeWarp = ~Mask{0};

template <typename Use>
void forEachLane(Mask mask, const Use &use) {
  for (; mask != 0; mask &= mask - 1)
    use(static_cast<unsigned>(std::countr_zero(mask)));
}

/// What all warps of a launch share.
struct Grid {
  const Launch &launch;
  GlobalMemory &global;
  SharedMemory shared;
  GlobalRaces races;
  Work work;
};

class Warp {
public:
  Warp(Grid &grid, unsigned number, Lanes *registers)
      : grid(grid), kernel(*grid.launch.kernel), firstThread(number * WarpSize),
        registers(registers) {
    registers[Zero].fill(0);
    std::iota(registers[ThreadX].begin(), registers[ThreadX].end(), firstThread);
    for (const auto &[constant, value] : kernel.constants)
      registers[constant].fill(value);
    for (size_t i = 0; i < kernel.parameters.size(); ++i)
      registers[kernel.parameters[i]].fill(grid.launch.arguments[i]);
  }

  void start(std::array<unsigned, 3> block) {
    for (unsigned axis = 0; axis < block.size(); ++axis)
      registers[BlockX + axis].fill(block[axis]);
    places.fill(0);
    live = WholeWarp;
    waiting = 0;
    early = kernel.startsEarly ? WholeWarp : 0;
    for (auto &groups : copies)
      groups.assign(1, {});
  }

  /// Returns the barrier that the warp has reached, or null if it has ended.
  const Instruction *run() try {
    while (live != 0)
      if (runGroup())
        return current;
    return nullptr;
  } catch (const Error &error) {
    fail("warp ", firstThread / WarpSize, ", at `", current->text, "`: ", error.what());
  }

private:
  void moveTo(Mask mask, size_t place) {
    forEachLane(mask, [&](unsigned lane) { places[lane] = place; });
  }

  /// Runs the hindmost threads until they part, wait or catch up. True if they pass a barrier.
  bool runGroup() {
    if (waiting == live) {
      if (live != WholeWarp || std::ranges::count(places, places[0]) != WarpSize)
        fail("only some threads of the warp get here");
      waiting = 0;
    }
    size_t place = SIZE_MAX;
    size_t next = SIZE_MAX;
    Mask group = 0;
    forEachLane(live & ~waiting, [&](unsigned lane) { place = std::min(place, places[lane]); });
    forEachLane(live & ~waiting, [&](unsigned lane) {
      if (places[lane] == place)
        group |= Mask{1} << lane;
      else
        next = std::min(next, places[lane]);
    });
    while (place < next) {
      current = &kernel.code.at(place);
      const Mask mask = guarded(group);
      if (current->kind >= Kind::Barrier && mask != WholeWarp) {
        waiting |= group;
        break;
      }
      ++place;
      ++grid.work.instructions;
      if (current->kind == Kind::Branch && mask == group) {
        place = current->offset;
      } else if (current->kind == Kind::Branch || current->kind == Kind::Return) {
        if (mask == 0)
          continue;
        moveTo(group, place);
        moveTo(mask, current->offset);
        live &= current->kind == Kind::Return ? ~mask : live;
        return false;
      } else if (current->kind == Kind::Barrier) {
        moveTo(group, place);
        return true;
      } else {
        execute(*current, mask);
      }
    }
    moveTo(group, place);
    return false;
  }

  Mask guarded(Mask group) const {
    if (current->guard == Zero)
      return group;
    Mask mask = 0;
    for (unsigned lane = 0; lane < WarpSize; ++lane)
      mask |= static_cast<Mask>(registers[current->guard][lane] & 1) << lane;
    return group & (current->guardValue ? mask : ~mask);
  }

  static uint64_t aligned(uint64_t address, size_t size) {
    if (address % size != 0)
      fail("misaligned: ", size, " bytes at ", address);
    return address;
  }

  char *memory(uint64_t address, size_t size, unsigned lane) {
    const bool writes = current->kind == Kind::Store;
    return current->isShared
               ? grid.shared.at(aligned(address, size), size, firstThread + lane, writes)
               : globalMemory(address, size, lane, writes);
  }

  char *globalMemory(uint64_t address, size_t size, unsigned lane, bool writes) {
    char *bytes = grid.global.at(aligned(address, size), size);
    const std::vector<uint64_t> &arguments = grid.launch.arguments;
    if (!writes && GlobalMemory::areInOneAllocation(address, arguments[1])) {
      grid.work.weightBytes += size;
    } else if (!current->isReadOnly) {
      if ((early >> lane & 1) != 0)
        fail("race in global memory: the kernel before this one may not have ended");
      grid.races.touch(address, size, writes);
    }
    return bytes;
  }

  void startCopies(const Instruction &in, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      const size_t size = registers[in.inputs[2]][lane];
      const uint64_t target = aligned(registers[in.inputs[0]][lane] + in.offset, size);
      const char *source =
          globalMemory(registers[in.inputs[1]][lane] + in.sourceOffset, size, lane, false);
      grid.shared.startCopy(target, size, firstThread + lane);
      copies[lane].back().push_back({target, source, size});
    });
  }

  /// Copies land as late as they may. The last group is the open one.
  void awaitCopies(size_t pending, unsigned lane) {
    auto &groups = copies[lane];
    for (; groups.size() > pending + 1; groups.erase(groups.begin()))
      for (const auto &[target, source, size] : groups.front())
        std::memcpy(grid.shared.at(target, size, firstThread + lane, /*writes=*/true), source,
                    size);
  }

  void count(const Instruction &in, unsigned lane) {
    const uint64_t address = aligned(registers[in.inputs[0]][lane] + in.offset, sizeof(uint32_t));
    auto &counter = *reinterpret_cast<uint32_t *>(grid.global.at(address, sizeof(uint32_t)));
    const auto last = static_cast<uint32_t>(registers[in.inputs[1]][lane]);
    registers[in.outputs[0]][lane] = counter;
    counter = counter >= last ? 0 : counter + 1;
    grid.races.count(address);
  }

  void prefetch(const Instruction &in, unsigned lane) {
    constexpr size_t Grain = 16;
    const auto size = static_cast<uint32_t>(registers[in.inputs[1]][lane]);
    grid.global.at(aligned(registers[in.inputs[0]][lane], Grain), aligned(size, Grain));
  }

  void vote(const Instruction &in) {
    Mask votes = 0;
    for (unsigned lane = 0; lane < WarpSize; ++lane)
      votes |= static_cast<Mask>(registers[in.inputs[0]][lane] & 1) << lane;
    registers[in.outputs[0]].fill(votes);
  }

  template <size_t Bytes>
  void access(const Instruction &in, Mask mask) {
    const bool stores = in.kind == Kind::Store;
    const std::span values = stores ? std::span(in.inputs).subspan(1) : std::span(in.outputs);
    forEachLane(mask, [&](unsigned lane) {
      char *bytes = memory(registers[in.inputs[0]][lane] + in.offset, values.size() * Bytes, lane);
      for (const Register number : values) {
        if (uint64_t loaded = 0; stores) {
          std::memcpy(bytes, &registers[number][lane], Bytes);
        } else {
          std::memcpy(&loaded, bytes, Bytes);
          registers[number][lane] = in.types.back().read(loaded);
        }
        bytes += Bytes;
      }
    });
  }

  void regroup(const Instruction &in, Mask mask) {
    const unsigned bits = in.types.back().bits;
    const Type part{'b', static_cast<unsigned>(bits / in.inputs.size())};
    forEachLane(mask, [&](unsigned lane) {
      uint64_t whole = 0;
      for (size_t i = 0; i < in.inputs.size(); ++i)
        whole |= part.read(registers[in.inputs[i]][lane]) << (i * part.bits);
      for (size_t i = 0; i < in.outputs.size(); ++i)
        registers[in.outputs[i]][lane] = whole >> (i * bits / in.outputs.size());
    });
  }

  void shuffle(const Instruction &in) {
    const Lanes values = registers[in.inputs[0]];
    for (unsigned lane = 0; lane < WarpSize; ++lane) {
      if (static_cast<Mask>(registers[in.inputs[3]][lane]) != WholeWarp)
        fail("a shuffle in part of a warp is not modelled");
      const uint64_t bounds = registers[in.inputs[2]][lane];
      const uint64_t segment = bounds >> 8 & 31;
      const uint64_t last = (lane & segment) | (bounds & 31 & ~segment);
      const uint64_t source = lane ^ (registers[in.inputs[1]][lane] & 31);
      registers[in.outputs[0]][lane] = values[source <= last ? source : lane];
    }
  }

  void execute(const Instruction &in, Mask mask) {
    switch (in.kind) {
    case Kind::Compute:
      in.compute(in, registers, mask);
      break;
    case Kind::Pack:
    case Kind::Unpack:
      regroup(in, mask);
      break;
    case Kind::Shuffle:
      shuffle(in);
      break;
    case Kind::Vote:
      vote(in);
      break;
    case Kind::MultiplyTiles:
      multiplyTiles(in, registers);
      break;
    case Kind::CopyAsync:
      startCopies(in, mask);
      break;
    case Kind::CommitCopies:
      forEachLane(mask, [&](unsigned lane) { copies[lane].emplace_back(); });
      break;
    case Kind::AwaitCopies:
      forEachLane(mask, [&](unsigned lane) { awaitCopies(registers[in.inputs[0]][lane], lane); });
      break;
    case Kind::Count:
      forEachLane(mask, [&](unsigned lane) { count(in, lane); });
      break;
    case Kind::Prefetch:
      forEachLane(mask, [&](unsigned lane) { prefetch(in, lane); });
      break;
    case Kind::AwaitKernels:
      early &= ~mask;
      break;
    case Kind::Hint:
      break;
    case Kind::LoadFragment:
      loadFragment(in, registers, [&](uint64_t address, size_t size, unsigned lane) {
        return memory(address, size, lane);
      });
      break;
    case Kind::MultiplyFragments:
      multiplyFragments(in, registers);
      break;
    default:
      constexpr std::array ByWidth = {&Warp::access<1>, &Warp::access<2>, &Warp::access<4>,
                                      &Warp::access<8>};
      (this->*ByWidth.at(std::countr_zero(in.types.back().bits / 8)))(in, mask);
    }
  }

  struct Copy {
    uint64_t target;
    const char *source;
    size_t size;
  };

  Grid &grid;
  const Kernel &kernel;
  unsigned firstThread;
  Lanes *registers;
  const Instruction *current = nullptr;
  std::array<size_t, WarpSize> places{};
  Mask live = 0;
  /// At an instruction that needs the whole warp.
  Mask waiting = 0;
  /// Those that have not yet waited for the kernel before this one.
  Mask early = 0;
  /// By lane, and then by group.
  std::array<std::vector<std::vector<Copy>>, WarpSize> copies;
};

void runBlock(std::vector<Warp *> &warps, Grid &grid, std::minstd_rand &random) {
  grid.shared.startBlock();
  grid.races.startBlock();
  for (bool isFirst = true;; isFirst = false) {
    const uint64_t before = grid.work.instructions;
    std::ranges::shuffle(warps, random);
    const Instruction *barrier = warps.front()->run();
    for (Warp *warp : std::span(warps).subspan(1))
      if (warp->run() != barrier)
        fail("only some warps reach a barrier");
    grid.work.afterBarrier += isFirst ? 0 : grid.work.instructions - before;
    if (!barrier)
      return;
    grid.shared.passBarrier();
  }
}

} // namespace

Work run(const Launch &launch, GlobalMemory &memory, std::minstd_rand &random) {
  // Registers start with what earlier kernels left in them.
  static std::vector<Lanes> registers;
  const Kernel &kernel = *launch.kernel;
  const unsigned count = launch.threads / WarpSize;
  registers.resize(std::max<size_t>(registers.size(), size_t{count} * kernel.registerCount));
  std::vector<size_t> sizes = kernel.sharedBytes;
  std::ranges::replace(sizes, size_t{0}, launch.dynamicBytes);
  Grid grid{launch, memory, SharedMemory(sizes)};
  std::vector<Warp> warps;
  std::vector<Warp *> order;
  warps.reserve(count);
  order.reserve(count);
  for (unsigned number = 0; number < count; ++number)
    order.push_back(
        &warps.emplace_back(grid, number, &registers[size_t{number} * kernel.registerCount]));

  const auto [width, height, depth] = launch.blocks;
  std::vector<unsigned> blocks(size_t{width} * height * depth);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::ranges::shuffle(blocks, random);
  for (const unsigned number : blocks) {
    const std::array block = {number % width, number / width % height, number / width / height};
    for (Warp &warp : warps)
      warp.start(block);
    try {
      runBlock(order, grid, random);
    } catch (const Error &error) {
      fail(kernel.name, ", block (", block[0], ", ", block[1], ", ", block[2], "), ", error.what());
    }
  }
  return grid.work;
}

} // namespace ingot::ptx
