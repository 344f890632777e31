#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/include/ingot_abi.h"

#include <array>
#include <optional>
#include <string>

namespace ingot {

/// Time and work for each kind of stage, summed over layers and steps.
class Profile {
public:
  struct Row {
    /// A stage's name, less its layer: "qkv" for "layers.3.qkv".
    std::string kind;
    uint64_t calls = 0;
    double seconds = 0;
    /// Of weights and KV cache read.
    double bytes = 0;
    double macs = 0;
  };

  /// `stages` must outlive this object.
  explicit Profile(std::span<const IngotStage> stages);

  /// Comes right after a stage with experts. Without it, the stage counts as reading as many as
  /// its rows could choose.
  void countExperts(size_t stage, const IngotStep &step);
  /// `seconds` has an entry for each stage.
  void add(const Batch &batch, std::span<const double> seconds);

  /// Steps in which every row wants logits count as decode, the others as prefill.
  const std::vector<Row> &prefill() const { return phases[0]; }
  const std::vector<Row> &decode() const { return phases[1]; }

private:
  std::span<const IngotStage> stages;
  std::vector<size_t> rowOfStage;
  std::vector<std::optional<size_t>> expertsRead;
  std::array<std::vector<Row>, 2> phases;
};

} // namespace ingot
