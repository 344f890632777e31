#pragma once

#include "compiler/diff/Report.h"
#include "compiler/diff/Tracer.h"

namespace ingot::diff {

/// What the stages wrote, one by one, for an output of the entry.
struct TracedOutput {
  size_t port;
  bool onlyWanted;
  std::string label;
  Snapshot snapshot;
  /// For logits of only some tokens: the token of each column.
  std::span<const int32_t> ids;
};

/// Keeps the first fault of each stage.
class Verdict {
public:
  explicit Verdict(const Description &description) : description(description) {}

  /// Compares what a stage wrote for the op `label` with what eager made of the same inputs.
  void compare(const std::string &label, const Snapshot &actual, const eager::Rows &expected,
               const eager::Rows &bound);
  /// Runs `sweep` as the runtime does. Its outputs must have the very bits that were traced.
  void compareWholeRun(Backend &backend, const Sweep &sweep, std::span<const TracedOutput> outputs);

  bool hasFaults() const { return !byStage.empty(); }
  /// Stages after a value that is not finite prove nothing, and are left out.
  std::vector<StageFault> faults() const;

private:
  void record(const std::string &label, const Snapshot &snapshot, size_t index, bool nonFinite,
              std::string reason);

  const Description &description;
  std::map<size_t, StageFault> byStage;
};

} // namespace ingot::diff
