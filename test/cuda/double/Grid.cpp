// The threads of a warp that are at the same instruction execute it together. Where they part, the
// ones that are furthest behind go first, until they meet again.
#include "test/cuda/double/Grid.h"

#include "runtime/support/Error.h"
#include "test/cuda/double/Fragments.h"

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

class Warp {
public:
  Warp(const Launch &launch, unsigned number, Lanes *registers, GlobalMemory &global,
       SharedMemory &shared)
      : kernel(*launch.kernel), firstThread(number * WarpSize), registers(registers),
        global(global), shared(shared) {
    registers[Zero].fill(0);
    std::iota(registers[ThreadX].begin(), registers[ThreadX].end(), firstThread);
    for (const auto &[constant, value] : kernel.constants)
      registers[constant].fill(value);
    for (size_t i = 0; i < kernel.parameters.size(); ++i)
      registers[kernel.parameters[i]].fill(launch.arguments[i]);
  }

  void start(std::array<unsigned, 3> block) {
    for (unsigned axis = 0; axis < block.size(); ++axis)
      registers[BlockX + axis].fill(block[axis]);
    places.fill(0);
    live = WholeWarp;
    waiting = 0;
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

  char *memory(uint64_t address, size_t size, unsigned lane) {
    if (address % size != 0)
      fail("misaligned: ", size, " bytes at ", address);
    return current->isShared
               ? shared.at(address, size, firstThread + lane, current->kind == Kind::Store)
               : global.at(address, size);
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

  const Kernel &kernel;
  unsigned firstThread;
  Lanes *registers;
  GlobalMemory &global;
  SharedMemory &shared;
  const Instruction *current = nullptr;
  std::array<size_t, WarpSize> places{};
  Mask live = 0;
  /// At an instruction that needs the whole warp.
  Mask waiting = 0;
};

void runBlock(std::vector<Warp *> &warps, SharedMemory &shared, std::minstd_rand &random) {
  shared.startBlock();
  while (true) {
    std::ranges::shuffle(warps, random);
    const Instruction *barrier = warps.front()->run();
    for (Warp *warp : std::span(warps).subspan(1))
      if (warp->run() != barrier)
        fail("only some warps reach a barrier");
    if (!barrier)
      return;
    shared.passBarrier();
  }
}

} // namespace

void run(const Launch &launch, GlobalMemory &memory, std::minstd_rand &random) {
  // Registers start with what earlier kernels left in them.
  static std::vector<Lanes> registers;
  const Kernel &kernel = *launch.kernel;
  const unsigned count = launch.threads / WarpSize;
  registers.resize(std::max<size_t>(registers.size(), size_t{count} * kernel.registerCount));
  SharedMemory shared(kernel.sharedBytes);
  std::vector<Warp> warps;
  std::vector<Warp *> order;
  warps.reserve(count);
  order.reserve(count);
  for (unsigned number = 0; number < count; ++number)
    order.push_back(&warps.emplace_back(
        launch, number, &registers[size_t{number} * kernel.registerCount], memory, shared));

  const auto [width, height, depth] = launch.blocks;
  std::vector<unsigned> blocks(size_t{width} * height * depth);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::ranges::shuffle(blocks, random);
  for (const unsigned number : blocks) {
    const std::array block = {number % width, number / width % height, number / width / height};
    for (Warp &warp : warps)
      warp.start(block);
    try {
      runBlock(order, shared, random);
    } catch (const Error &error) {
      fail(kernel.name, ", block (", block[0], ", ", block[1], ", ", block[2], "), ", error.what());
    }
  }
}

} // namespace ingot::ptx
