#include "compiler/diff/Tracer.h"

#include "runtime/support/Bytes.h"
#include "runtime/support/Error.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Terminal.h"

#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstring>
#include <unistd.h>

namespace ingot::diff {
namespace {

/// While it lives, a crash ends the process as a mismatch, with this message.
class CrashReport {
public:
  explicit CrashReport(std::string_view text) {
    message = printable(text);
    struct sigaction action = {};
    action.sa_handler = [](int) { exit(); };
    for (size_t i = 0; i < Signals.size(); ++i)
      sigaction(Signals[i], &action, &previous[i]);
  }
  ~CrashReport() {
    for (size_t i = 0; i < Signals.size(); ++i)
      sigaction(Signals[i], &previous[i], nullptr);
  }

  [[noreturn]] static void exit() {
    exitIfInputChanged();
    static std::atomic_flag reported;
    while (reported.test_and_set()) // Another thread crashed first, and is about to exit.
      pause();
    std::ignore = write(STDERR_FILENO, message.data(), message.size());
    _exit(1);
  }

private:
  static constexpr std::array Signals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
  static inline std::string message;
  std::array<struct sigaction, Signals.size()> previous = {};
};

/// As dialects/stage/Layout.h describes it.
struct Int8Block {
  static constexpr size_t Length = 32;

  /// An export that does not say which variants agree may have either form in each.
  bool hasRightSums(size_t length, bool mayBeScaled, bool mayBeInteger) const {
    std::array<int32_t, 2> halves = {};
    for (size_t i = 0; i < length; ++i)
      halves[i / (Length / 2)] += codes[i];
    const std::array exact = {halves[0] + halves[1], halves[0], halves[1]};
    const double slack = 0x1p-22 * (std::abs(halves[0]) + std::abs(halves[1])) * scale + 1e-36;
    const auto isScaled = [&](float held, double sum) {
      return std::abs(held - sum * scale) <= slack;
    };
    const auto isInteger = [](float held, int32_t sum) {
      return std::bit_cast<int32_t>(held) == -128 * sum;
    };
    return (mayBeScaled && std::ranges::equal(sums, exact, isScaled)) ||
           (mayBeInteger && std::ranges::equal(sums, exact, isInteger));
  }

  std::array<int8_t, Length> codes;
  float scale;
  /// Of all the codes, and of each half.
  std::array<float, 3> sums;
};

FloatType floatTypeOf(const ResultEntry &result) {
  if (result.type == "fp32")
    return FloatType::F32;
  return result.type == "fp16" ? FloatType::F16 : FloatType::BF16;
}

} // namespace

Tracer::Tracer(const RunnableModel &model, const LoadedEntry &loaded,
               const Description &description, uint32_t cacheBlocks, unsigned threads,
               const Tracer *lender)
    : model(model), loaded(loaded), description(description),
      device(openDevice(model, loaded, threads)) {
  if (description.stages.size() != loaded.stages.size())
    fail(model.file().name(), " is damaged: it describes ", description.stages.size(),
         " stages and has ", loaded.stages.size());
  for (size_t stage = 0; stage < description.stages.size(); ++stage)
    for (const ResultEntry &result : description.stages[stage].results)
      writers[result.label] = stage;
  // NaN in every type, which a kernel that reads an unwritten slot must survive.
  cache = lender ? lender->cache
                 : device->allocate(cacheBlocks * loaded.entry.header.kv_block_bytes, 0xff,
                                    "the KV cache");
  if (const uint64_t bytes = loaded.entry.header.state_bytes)
    states = device->allocate(StateSlots * bytes, 0xff, "the recurrent states");
}

void Tracer::start(const Sweep &steps) {
  sweep = &steps;
  nextStage = 0;
  arenas.clear();
  while (arenas.size() < steps.size())
    arenas.push_back(
        device->allocate(loaded.entry.header.arena_bytes, 0, "the model's activations"));
}

std::optional<Snapshot> Tracer::take(const std::string &label) {
  const auto writer = writers.find(label);
  if (writer == writers.end())
    return std::nullopt;
  while (nextStage <= writer->second)
    runNextStage();
  auto taken = waiting.extract(label);
  return taken ? std::optional(std::move(taken.mapped())) : std::nullopt;
}

void Tracer::finish() {
  while (nextStage < loaded.stages.size())
    runNextStage();
  if (!waiting.empty())
    fail(model.file().name(), " computes '", waiting.begin()->first,
         "', which this checkpoint's model does not have");
}

void Tracer::runNextStage() {
  const IngotStage &stage = loaded.stages[nextStage];
  for (size_t index = 0; index < sweep->size(); ++index) {
    const Batch &step = (*sweep)[index];
    const CrashReport report(concat("ingot: the stage ", stage.name, " of ", model.variant().name,
                                    " crashed at position ", step.positions.front(),
                                    "; its ops: ", stage.ops, "\n"));
    try {
      device->run(nextStage, step, *arenas[index], *cache, states.get());
    } catch (const KernelFault &fault) {
      tell(concat("ingot: ", fault.what()));
      CrashReport::exit();
    }
  }
  for (const ResultEntry &result : description.stages[nextStage].results)
    if (writers.at(result.label) == nextStage)
      waiting.emplace(result.label, result.place == "state" ? readState(result) : read(result));
  ++nextStage;
}

const char *Tracer::bytesAt(Device::Memory &memory, uint64_t offset, uint64_t size) const {
  if (!fits(offset, size, memory.size()))
    fail(model.file().name(), " is damaged: a result of the stage ",
         description.stages[nextStage].name, " lies outside its memory");
  return memory.read(offset, size);
}

void Tracer::readCached(const ResultEntry &result, const Batch &step, int64_t position,
                        std::span<float> row) const {
  const bool hasScales = result.type == "q8";
  const int64_t elementBytes = hasScales ? 1 : byteWidth(floatTypeOf(result));
  const int64_t slots = loaded.entry.header.kv_block_positions;
  const int64_t slot = position % slots;
  const int64_t length = std::max<int64_t>(result.headDim, 1);
  const int32_t page = step.tablesOf(loaded.stages[nextStage].pool)[position / slots];
  const uint64_t layer = page * result.stride + result.offset;
  const int64_t parts = result.place == "latents" ? 1 : 2;
  const int64_t scalesOffset = parts * slots * length * elementBytes;
  const int64_t headBytes = scalesOffset + (hasScales ? parts * slots * int64_t{sizeof(float)} : 0);
  const char *heads = bytesAt(*cache, layer, result.width / length * headBytes);
  const bool isKey = result.place != "values";
  for (int64_t head = 0; head < result.width / length; ++head) {
    const char *own = heads + head * headBytes;
    float scale = 0;
    if (hasScales)
      std::memcpy(&scale, own + scalesOffset + (isKey ? slot : slots + slot) * sizeof scale,
                  sizeof scale);
    for (int64_t i = 0; i < length; ++i) {
      const char *stored =
          own + (isKey ? i * slots + slot : (slots + slot) * length + i) * elementBytes;
      if (hasScales)
        row[head * length + i] = scale * static_cast<float>(static_cast<int8_t>(*stored));
      else
        widen(floatTypeOf(result), stored, 1, &row[head * length + i]);
    }
  }
}

Snapshot Tracer::readState(const ResultEntry &result) const {
  const Batch &step = sweep->back();
  if (!states)
    fail(model.file().name(), " is damaged: it describes a recurrent state, and has none");
  const size_t bytes = result.width * sizeof(float);
  const char *stored =
      bytesAt(*states, step.stateTargets.back() * result.stride + result.offset, bytes);
  Snapshot snapshot{.stage = nextStage,
                    .rows = {1, result.width},
                    .origins = {{step.positions.back(), std::ssize(step.tokens)}}};
  std::memcpy(snapshot.rows.values.data(), stored, bytes);
  return snapshot;
}

Snapshot Tracer::read(const ResultEntry &result) const {
  Snapshot snapshot{.stage = nextStage, .rows = {0, result.width}};
  const bool onlyWanted = result.place == "wanted";
  const size_t width = result.width;
  for (size_t index = 0; index < sweep->size(); ++index) {
    const Batch &step = (*sweep)[index];
    for (size_t row = 0; row < (onlyWanted ? step.wanted : step.tokens).size(); ++row) {
      const int64_t position = step.positions[onlyWanted ? step.wanted[row] : row];
      snapshot.origins.push_back({position, std::ssize(step.tokens)});
      const size_t start = snapshot.rows.values.size();
      snapshot.rows.values.resize(start + width);
      const std::span target = snapshot.rows[snapshot.rows.count++];
      const uint64_t offset = result.offset + row * result.stride;
      if (result.place == "keys" || result.place == "values" || result.place == "latents") {
        readCached(result, step, position, target);
      } else if (result.type == "q8") {
        const size_t count = (width + Int8Block::Length - 1) / Int8Block::Length;
        const char *blocks = bytesAt(*arenas[index], offset, count * sizeof(Int8Block));
        for (size_t first = 0; first < width; first += Int8Block::Length) {
          Int8Block block{};
          std::memcpy(&block, blocks + first / Int8Block::Length * sizeof block, sizeof block);
          const size_t length = std::min(Int8Block::Length, width - first);
          for (size_t i = 0; i < length; ++i)
            target[first + i] = block.scale * static_cast<float>(block.codes[i]);
          if (!snapshot.wrongSums &&
              !block.hasRightSums(length, !description.sameBits, !model.isForGpu()))
            snapshot.wrongSums = start + first;
        }
      } else {
        const FloatType type = floatTypeOf(result);
        widen(type, bytesAt(*arenas[index], offset, width * byteWidth(type)), width, target.data());
      }
    }
  }
  return snapshot;
}

} // namespace ingot::diff
