#pragma once

#include "compiler/calibrate/Inputs.h"
#include "compiler/calibrate/SavedSteps.h"
#include "compiler/calibrate/Text.h"
#include "runtime/device/RunnableModel.h"

namespace ingot::calibration {

/// A text, and all that the model's linears were given on it.
struct Recording {
  Text text;
  /// By the label of the op that made it.
  std::map<std::string, std::vector<std::span<const Inputs::Block>>> inputs;
  /// The label of each linear's input.
  std::map<std::string, std::string> inputOfLinear;
};

/// Runs the text on Ingot's own kernels, in a temporary 8-bit export. Where it samples the text,
/// the recording costs nothing more.
class Recorder {
public:
  Recorder(const Checkpoint &checkpoint, std::vector<Start> starts);

  /// Differs if the weights, the kernels or the text do.
  uint64_t identity() const;

  /// It points into `steps`.
  Recording record(SavedSteps &steps, const Notify &notify) const;

private:
  std::vector<Start> starts;
  int64_t longest = 0;
  std::shared_ptr<const RunnableModel> model;
  std::map<std::string, std::string> inputOfLinear;
};

} // namespace ingot::calibration
