// What the generation loop needs of a model, whether exported or eager.
#pragma once

#include "runtime/model/Entry.h"
#include "runtime/model/Task.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace ingot {

class Profile;

struct Port {
  std::string name;
  uint32_t width = 0;
  /// Unless it is 0, a row is one id below this.
  uint64_t limit = 0;
};

/// Of one entry.
struct ModelShape {
  uint32_t vocabSize = 0;
  uint32_t contextLength = 0;
  /// In one batch.
  uint32_t maxRows = 0;
  uint32_t kvBlockPositions = 0;
  /// Of one block, which is a page of each pool.
  uint64_t kvBlockBytes = 0;
  /// ingot_abi.h describes pools and pages.
  std::vector<IngotPool> pools = {{.size = sizeof(IngotPool), .kind = INGOT_POOL_FULL}};
  /// Of one sequence's recurrent state; 0 if there is none.
  uint64_t stateBytes = 0;
  /// As IngotEntry has these two.
  bool takesWholeTexts = false;
  bool borrowsCache = false;
  std::vector<Port> inputs;
  /// The logits come first, if there are any.
  std::vector<Port> outputs = {{std::string(names::Logits)}};
  Task task;

  std::optional<size_t> findOutput(std::string_view name) const;
  std::optional<size_t> findInput(std::string_view name) const;
  bool hasLogits() const { return outputs.front().name == names::Logits; }
  /// 0 if there is no such output.
  uint32_t widthOf(std::string_view output) const;
  uint32_t blocksFor(size_t positions) const {
    return static_cast<uint32_t>((positions + kvBlockPositions - 1) / kvBlockPositions);
  }
  /// Fails if no memory could be so large.
  uint64_t cacheBytes(uint32_t blocks) const;
};

ModelShape shapeOf(const Entry &entry, const Task &task);

struct MemoryUse {
  /// "host" or "GPU".
  const char *device;
  uint64_t total;
  /// Without the KV cache.
  uint64_t taken;
};

/// A cache that lies in this process's memory.
struct HostCache {
  char *pages;
  char *states;
};

/// Where a row of a port is put if the model does not leave it as floats, or as the logits of the
/// whole vocabulary.
struct RowBuffer {
  std::vector<float> widened;
  std::vector<float> spread;
};

/// A row as it lies at an output port of the entry.
std::span<const float> readRow(const Entry &entry, const IngotPort &port, const void *row,
                               RowBuffer &buffer);

constexpr int32_t NoSlot = -1;

/// The rows of an input port, one after the other. It has ids or floats.
struct PortValues {
  std::vector<int32_t> ids;
  std::vector<float> floats;
};

/// One step's input; IngotStep in ingot_abi.h describes the fields.
struct Batch {
  std::vector<int32_t> tokens;
  std::vector<int32_t> positions;
  std::vector<int32_t> sequences;
  std::vector<int32_t> wanted;
  /// Empty if each row sees up to its own position.
  std::vector<int32_t> lastVisible;
  /// By pool, and then by sequence.
  std::vector<int32_t> blockTables;
  uint32_t blockTableStride = 0;
  uint32_t pools = 1;
  /// Both are empty for a model without a recurrent state.
  std::vector<int32_t> stateSources;
  std::vector<int32_t> stateTargets;
  /// In the order of the shape's.
  std::vector<PortValues> inputs;
  /// For each sequence: the few tokens before its first row, the latest first.
  std::vector<std::vector<int32_t>> earlier;

  /// `tokens` from `firstPosition` on, of a lone sequence that fills the cache from its start.
  /// Every row is wanted. Its recurrent state is in slot 0, and so can only go on or start anew.
  /// A model that hashes n-grams also needs the `earlier` tokens.
  static Batch ofSequence(const ModelShape &shape, std::span<const int32_t> tokens,
                          uint32_t firstPosition, std::span<const int32_t> earlier = {});

  /// Gives each input that has no values those of plain texts: position ids, hashes, or else zeros.
  void completeInputs(const ModelShape &shape);
  /// Copies them to the entry's ports.
  void writeInputs(const Entry &entry, char *arena) const;
  /// Likewise, for the input with this number, whose first row lies at `target`.
  void writeInput(size_t number, const IngotPort &port, char *target) const;

  /// Fails unless a model of `shape` with so many blocks and states can run this batch.
  void verify(const ModelShape &shape, uint32_t cacheBlocks, uint32_t stateSlots = 0) const;

  std::span<const int32_t> tablesOf(size_t pool) const {
    const size_t entries = blockTables.size() / pools;
    return std::span(blockTables).subspan(pool * entries, entries);
  }

  /// For the stages of one pool. It points into this batch.
  IngotStep asStep(size_t pool, const void *weights, void *arena, void *cache, void *states,
                   unsigned workers) const;
};

/// Owns a KV cache and runs batches on it. A batch may go back to positions that an earlier one
/// wrote: it overwrites them, and what lay beyond is forgotten. So a backend that only ever serves
/// one request at a time may ignore sequences and block tables, and index its cache by position.
class Backend {
public:
  virtual ~Backend() = default;

  virtual ModelShape shape() const = 0;
  virtual unsigned threads() const { return 1; }
  /// A row's logits have the same bits in any batch of at most so many rows.
  virtual size_t invariantRows() const { return 0; }
  /// Seconds since some moment, by which steps are timed.
  virtual double now() const;
  /// For another entry of the same model, on the same threads. Null if there is none of that name.
  /// If it borrows a cache, that is this backend's, and it needs no call of `reserveCache`.
  virtual std::unique_ptr<Backend> openEntry(std::string_view /*name*/) { return nullptr; }
  /// Of the device that holds the KV cache.
  virtual MemoryUse memoryUse() const;
  /// The most that a cache should take unasked. Nothing if memory is committed only as it is used.
  virtual std::optional<uint64_t> roomForCache() const { return std::nullopt; }
  /// Times every stage of later calls of `run`. Fails if the model has no stages.
  virtual const Profile &startProfile();

  /// Called once, before any batch. Memory should be committed only as blocks are written.
  virtual void reserveCache(uint32_t blocks) = 0;
  /// Likewise, if the model has a recurrent state. Without a call there is one slot.
  virtual void reserveStates(uint32_t /*slots*/) {}
  /// Nothing unless all of the cache is in this process.
  virtual std::optional<HostCache> hostCache() { return std::nullopt; }

  virtual void run(const Batch &batch) = 0;
  /// Runs a batch in short parts, which are numbered from 0, and between which other entries may
  /// run. Returns whether this was the last.
  virtual bool runPart(const Batch &batch, size_t /*part*/) {
    run(batch);
    return true;
  }

  /// A row of the last batch, at one of the shape's outputs. For most that is the row
  /// `wanted[index]`. It is valid until `buffer` is used again, or the next call of `run`.
  virtual std::span<const float> outputIn(size_t port, size_t index, RowBuffer &buffer) = 0;
  /// Likewise, in a buffer that the backend keeps for that port.
  std::span<const float> output(size_t port, size_t index);
  std::span<const float> logits(size_t index) { return output(0, index); }
  /// The first of the tokens with the largest of those logits, if all are finite and the backend
  /// knows it without reading them.
  virtual std::optional<int32_t> likeliest(size_t /*index*/) { return std::nullopt; }

  /// Calls `task`, which must not throw, with each number below `count`, on this backend's threads.
  /// Tasks may call `outputIn`, each with a buffer of its own.
  virtual void forEach(uint32_t count, const std::function<void(size_t)> &task);

private:
  std::vector<RowBuffer> buffers;
};

} // namespace ingot
